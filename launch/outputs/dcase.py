"""Tables in the formats of DCASE's task on sound event localization and detection.

Azimuths are from the nose. What two ears do not give (distance, onscreen, and a session's elevations) is 0.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from casa.conventions import fold, wrap
from casa.launch.outputs.spreadsheets import write_rows
from casa.messages import tell
from casa.models.evaluation.annotations import Place, frames_between
from casa.records import Scene


def places_in(scenes: Iterable[Scene]) -> Iterator[Place]:
    """Each active source that has a label, in each frame."""
    for scene in scenes:
        for frame, source in itertools.product(frames_between(scene.start, scene.end), scene.sources):
            if source.active and source.label:
                yield Place(frame, source.label, source.id, source.azimuth)


def write_2024(places: Iterable[Place], path: Path, numbers: Mapping[str, int]) -> None:
    """Rows of `frame,class,source,azimuth,elevation,distance`, with no header."""
    rows = (
        [frame, numbers[name], source, wrap(round(azimuth)), round(elevation), 0]
        for frame, name, source, azimuth, elevation in _numbered(places, numbers)
    )
    write_rows(path, rows)


def write_2025(places: Iterable[Place], path: Path, numbers: Mapping[str, int]) -> None:
    """A header, then rows whose azimuths are folded to the front."""
    header = ["frame", "class", "source", "azimuth", "distance", "onscreen"]
    rows = (
        [frame, numbers[name], source, round(fold(azimuth)), 0, 0]
        for frame, name, source, azimuth, _ in _numbered(places, numbers)
    )
    write_rows(path, itertools.chain([header], rows))


def _numbered(places: Iterable[Place], numbers: Mapping[str, int]) -> Iterator[Place]:
    left_out = set()
    for place in places:
        if place.name in numbers:
            yield place
        else:
            left_out.add(place.name)
    if left_out:
        tell(f"left out, since they have no class number (see --class-map): {', '.join(sorted(left_out))}")

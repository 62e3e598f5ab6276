"""A session in the formats of DCASE's task on sound event localization and detection.

Azimuths are from the nose. What two ears do not give (elevation, distance, onscreen) is 0.
"""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

from casa.config import read_toml
from casa.conventions import fold, wrap
from casa.errors import CasaError
from casa.launch.outputs.spreadsheets import write_rows
from casa.messages import tell
from casa.storage.sessions import StoredSession

CLASS_NUMBERS = {"female_speech": 0, "male_speech": 1, "phone": 3, "footsteps": 6, "piano": 9, "knock": 12}
FRAME_SECONDS = 0.1


def class_numbers(class_map: Path | None) -> dict[str, int]:
    """The numbers in a TOML file of lines like `dog = 3`; without one, DCASE's own."""
    if class_map is None:
        return CLASS_NUMBERS
    numbers = {name.lower(): number for name, number in read_toml(class_map).items()}
    for name, number in numbers.items():
        if type(number) is not int or number < 0:
            raise CasaError(f"{class_map}: {name}: must be a class number from 0, as in `dog = 3`")
    return numbers


def write_2024(session: StoredSession, path: Path, numbers: Mapping[str, int]) -> None:
    """Rows of `frame,class,source,azimuth,elevation,distance`, with no header."""
    write_rows(path, ([*sound, wrap(round(azimuth)), 0, 0] for *sound, azimuth in _sounds(session, numbers)))


def write_2025(session: StoredSession, path: Path, numbers: Mapping[str, int]) -> None:
    """A header, then rows whose azimuths are folded to the front."""
    header = ["frame", "class", "source", "azimuth", "distance", "onscreen"]
    rows = ([*sound, round(fold(azimuth)), 0, 0] for *sound, azimuth in _sounds(session, numbers))
    write_rows(path, itertools.chain([header], rows))


def _sounds(session: StoredSession, numbers: Mapping[str, int]) -> Iterator[tuple[int, int, int, float]]:
    """The frame, class number, id and azimuth of each active source in each frame."""
    left_out = set()
    for scene in session.scenes():
        frames = range(round(scene.start / FRAME_SECONDS), round(scene.end / FRAME_SECONDS))
        for frame, source in itertools.product(frames, scene.sources):
            if not source.active or not source.label:
                continue
            if source.label in numbers:
                yield frame, numbers[source.label], source.id, source.azimuth
            else:
                left_out.add(source.label)
    if left_out:
        tell(f"left out, since they have no class number (see --class-map): {', '.join(sorted(left_out))}")

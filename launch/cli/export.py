"""`casa export`."""

import csv
from collections.abc import Iterator
from pathlib import Path

from casa.config import check, read_toml
from casa.conventions import BLOCK_SECONDS, fold, wrap
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.knowledge_sources.identification.events import EventFinder
from casa.messages import tell
from casa.records import Event, Scene
from casa.storage.outputs import require_absent
from casa.storage.sessions import StoredSession

FORMATS = ("csv", "audacity", "dcase2024", "dcase2025", "rosbag")
DCASE_CLASSES = {"female_speech": 0, "male_speech": 1, "phone": 3, "footsteps": 6, "piano": 9, "knock": 12}
DCASE_FRAMES = round(BLOCK_SECONDS / 0.1)


def export(folder: Path, kind: str, out: Path, class_map: Path | None) -> None:
    if kind not in FORMATS:
        raise CasaError(f"--format must be one of {', '.join(FORMATS)}")
    session = StoredSession(folder)
    require_absent(out)
    if kind == "rosbag":
        from casa.launch.outputs.rosbag import write_bag

        write_bag(session, out)
        return
    if kind.startswith("dcase"):
        rows = _dcase(session, _class_map(class_map) if class_map else DCASE_CLASSES, kind == "dcase2025")
    else:
        rows = _events(session, kind == "audacity")
    try:
        with out.open("x", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t" if kind == "audacity" else ",", lineterminator="\n").writerows(rows)
    except CasaError:
        out.unlink()
        raise


def _events(session: StoredSession, as_labels: bool) -> Iterator[list[object]]:
    if not as_labels:
        yield ["label", "onset", "offset", "world_azimuth", "source", "score"]
    for event in sorted(all_events(session), key=lambda event: event.onset):
        label = " ".join((event.label or "unknown").split())
        if as_labels:
            yield [event.onset, event.offset, label]
        else:
            inert = f"'{label}" if label.startswith(("=", "+", "-", "@")) else label  # or a spreadsheet would run it
            yield [inert, event.onset, event.offset, event.world_azimuth, event.source, event.score]


def all_events(session: StoredSession) -> Iterator[Event]:
    """Found again from the scenes, so that those which a kill left open are there too."""
    options = session.description.preset.get("events", {})
    finder = EventFinder(
        Setup(), check(EventFinder.Options, {k: v for k, v in options.items() if k == "pause"}, session.folder)
    )
    for record in session.records():
        if isinstance(record, Scene):
            yield from finder.hear(record)
    yield from finder.finish()


def _class_map(path: Path) -> dict[str, int]:
    numbers = {name.lower(): number for name, number in read_toml(path).items()}
    for name, number in numbers.items():
        if type(number) is not int or number < 0:
            raise CasaError(f"{path}: {name}: must be a class number from 0, as in `dog = 3`")
    return numbers


def _dcase(session: StoredSession, numbers: dict[str, int], is_2025: bool) -> Iterator[list[object]]:
    """Azimuths are from the nose. What two ears do not give (elevation, distance, onscreen) is 0."""
    left_out = set()
    if is_2025:
        yield ["frame", "class", "source", "azimuth", "distance", "onscreen"]
    for scene in (record for record in session.records() if isinstance(record, Scene)):
        labelled = [source for source in scene.sources if source.active and source.label]
        left_out |= {str(source.label) for source in labelled} - set(numbers)
        for frame in range(scene.block * DCASE_FRAMES, (scene.block + 1) * DCASE_FRAMES):
            for source in labelled:
                if source.label in numbers:
                    place = [round(fold(source.azimuth)), 0, 0] if is_2025 else [wrap(round(source.azimuth)), 0]
                    yield [frame, numbers[source.label], source.id, *place]
    if left_out:
        tell(f"left out, since they have no class number (see --class-map): {', '.join(sorted(left_out))}")

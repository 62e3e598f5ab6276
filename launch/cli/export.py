"""`casa export`."""

from pathlib import Path

from casa.errors import CasaError
from casa.launch.outputs import dcase, event_lists
from casa.launch.outputs.ros.bag import write_bag
from casa.storage.outputs import whole_file
from casa.storage.sessions import StoredSession

FORMATS = ("csv", "audacity", "dcase2024", "dcase2025", "rosbag")


def export(folder: Path, kind: str, out: Path, class_map: Path | None) -> None:
    """Write the session in `folder` to the new path `out`. `class_map` numbers the classes for DCASE."""
    if kind not in FORMATS:
        raise CasaError(f"--format must be one of {', '.join(FORMATS)}")
    session = StoredSession(folder)
    with whole_file(out) as partial:
        match kind:
            case "csv":
                event_lists.write_csv(session, partial)
            case "audacity":
                event_lists.write_audacity_labels(session, partial)
            case "dcase2024":
                dcase.write_2024(session, partial, dcase.class_numbers(class_map))
            case "dcase2025":
                dcase.write_2025(session, partial, dcase.class_numbers(class_map))
            case "rosbag":
                write_bag(session, partial)

"""`casa export`."""

from pathlib import Path

from casa.errors import CasaError
from casa.launch.outputs import dcase, event_lists
from casa.launch.outputs.ros.bag import write_bag
from casa.launch.outputs.truth import has_truth, true_events, true_places
from casa.messages import tell
from casa.models.evaluation.class_maps import DEFAULT, load_class_map
from casa.storage.outputs import whole_file
from casa.storage.sessions import StoredSession

FORMATS = ("csv", "audacity", "dcase2024", "dcase2025", "rosbag")


def export(folder: Path, kind: str, out: Path, class_map: str | None, truth: bool = False) -> None:
    """Write the session in `folder` to the new path `out`: what casa heard, or the simulation's `truth`.

    `class_map` numbers the classes for DCASE.
    """
    if kind not in FORMATS:
        raise CasaError(f"--format must be one of {', '.join(FORMATS)}")
    if truth and kind == "rosbag":
        raise CasaError("--truth goes with every format but rosbag")
    session = StoredSession(folder)
    events = true_events if truth else event_lists.all_events
    places = true_places(session) if truth else dcase.places_in(session.scenes())
    with whole_file(out) as partial:
        match kind:
            case "csv":
                event_lists.write_csv(events(session), partial)
            case "audacity":
                event_lists.write_audacity_labels(events(session), partial)
            case "dcase2024":
                dcase.write_2024(places, partial, load_class_map(class_map or DEFAULT).numbers)
            case "dcase2025":
                dcase.write_2025(places, partial, load_class_map(class_map or DEFAULT).numbers)
            case "rosbag":
                write_bag(session, partial)
    if has_truth(session) and not truth and kind != "rosbag":
        tell(f"{out} holds what casa heard; --truth exports what the simulator played")

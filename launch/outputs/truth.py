"""A simulation's truth as the scenes and events of a listener who makes no mistakes."""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterator

from casa.conventions import ACTIVE_WITHIN_DB, wrap
from casa.errors import CasaError
from casa.launch.outputs.event_lists import event_options
from casa.models.evaluation.annotations import Place, frames_between
from casa.records import Event, TrueSource, Truth
from casa.storage.sessions import TRUTH, StoredSession

Block = tuple[Truth, TrueSource]


def has_truth(session: StoredSession) -> bool:
    """Whether it was simulated."""
    return (session.folder / TRUTH).is_file()


def true_places(session: StoredSession) -> Iterator[Place]:
    """Each active source that has a label, in each frame."""
    for truth, active in _active_sources(session):
        for frame in frames_between(truth.start, truth.end):
            yield from (Place(frame, each.label, number, each.azimuth) for number, each in active if each.label)


def true_events(session: StoredSession) -> list[Event]:
    """By onset. A source's blocks are joined through the same pauses as the session's own events."""
    pause = event_options(session).pause
    runs: dict[int, list[list[Block]]] = defaultdict(list)
    for truth, active in _active_sources(session):
        for number, source in active:
            own = runs[number]
            if not own or truth.start - own[-1][-1][0].end > pause:
                own.append([])
            own[-1].append((truth, source))
    events = [_event(number, run) for number, own in runs.items() for run in own]
    return sorted(events, key=lambda event: event.onset)


def _active_sources(session: StoredSession) -> Iterator[tuple[Truth, list[tuple[int, TrueSource]]]]:
    """Each block's, with their numbers. These count from 1 in the order of the scene."""
    if not has_truth(session):
        raise CasaError(f"{session.folder}: has no truth, since it is not a simulation")
    numbers: dict[tuple[str, str | None], int] = {}
    for truth in session.records(TRUTH):
        if isinstance(truth, Truth):
            numbered = [(numbers.setdefault((each.name, each.label), len(numbers) + 1), each) for each in truth.sources]
            yield truth, [(number, each) for number, each in numbered if each.activity_db >= -ACTIVE_WITHIN_DB]


def _event(number: int, run: list[Block]) -> Event:
    (first, source), (last, _) = run[0], run[-1]
    mean_direction = sum(cmath.rect(1, math.radians(each.world_azimuth)) for _, each in run)
    return Event(
        label=source.label,
        onset=first.start,
        offset=last.end,
        source=number,
        world_azimuth=round(wrap(math.degrees(cmath.phase(mean_direction))), 1),
        mirror_probability=0,
        score=1,
    )

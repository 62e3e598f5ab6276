"""What the events and alerts said of a clip that was played once, alone."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from casa.conventions import fold
from casa.knowledge_sources.identification.names import answers_to
from casa.models.evaluation.scoring import NEAR, Tally
from casa.records import Alert, Event
from casa.sim.library import UNKNOWN

URGENT = frozenset({"alarm", "baby", "crash", "fire", "scream"})
"""The classes for which a robot would drop what it is doing."""


@dataclass(frozen=True)
class Clip:
    """The truth of one trial."""

    label: str
    tag: str | None
    world_azimuth: float
    seconds: float
    """How much of it was played."""


def score_alerts(clip: Clip, said: Sequence[Event | Alert], classes: Collection[str]) -> Tally:
    """A right name counts only at the right lateral angle, and a false one wherever it is.

    A class that is said of a clip several times counts once. A clip whose class is neither among `classes` nor
    `general` counts only for its tag.
    """
    placed = [record for record in said if _is_near(record.world_azimuth, clip.world_azimuth)]
    tally: Tally = Counter()
    if clip.label in classes:
        found = any(record.label == clip.label for record in placed)
        tally.update({("clips", clip.label): 1, ("clips_found", clip.label): found})
    elif clip.label == UNKNOWN:
        false = {record.label for record in said if record.label}
        tally.update(unknown_clips=1, misnamed=bool(false), false_urgent=len(false & URGENT))
        tally["unknown_seconds"] += clip.seconds  # type: ignore[assignment]
    if clip.tag:
        tagged = any(answers_to([clip.tag], None, record.tag) for record in placed)
        tally.update({("tag_clips", clip.tag): 1, ("tag_clips_right", clip.tag): tagged})
    return tally


def _is_near(said: float | None, true: float) -> bool:
    return said is not None and abs(fold(said) - fold(true)) <= NEAR

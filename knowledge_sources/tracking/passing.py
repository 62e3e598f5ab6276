"""Sources that pass each other. The localizer drags their peaks together, and for a second or two merges them."""

import itertools

from casa.conventions import angle_between, fold
from casa.knowledge_sources.tracking.belief import CLEARLY_MOVING, COASTING_SECONDS, Belief
from casa.knowledge_sources.tracking.sounds import Moment, Sound

PASSING = 19.0
"""Degrees within which the localizer pulls two peaks together. Set by hand."""


def note_passing(beliefs: list[Belief], taken: dict[Belief, Sound]) -> None:
    """Tell each source whether it is passing another, unless the sounds that the two have `taken` lie well apart."""
    passing: set[Belief] = set()
    for pair in itertools.combinations(beliefs, 2):
        angles = [fold(taken[each].peak.azimuth) for each in pair if each in taken]
        resolved = len(angles) == 2 and abs(angles[0] - angles[1]) > PASSING
        if not resolved and _are_passing(*pair):
            passing.update(pair)
    for belief in beliefs:
        belief.note_passing(belief in passing)


def share_merged_peaks(beliefs: list[Belief], now: Moment) -> None:
    """A source that has no peak only because it has merged with another's goes on sounding in that one."""
    for hidden, other in itertools.permutations(beliefs, 2):
        if hidden.is_passing and hidden.heard != now and other.heard == now and _are_passing(hidden, other):
            hidden.update(Sound(other.latest.peak, is_measured=False), now)


def _are_passing(first: Belief, second: Belief) -> bool:
    """Whether two established sources are close, and one is overtaking or meeting the other."""
    if any(not each.is_established or each.missed_seconds >= COASTING_SECONDS for each in (first, second)):
        return False
    if max(first.gait.usual_speed, second.gait.usual_speed) < CLEARLY_MOVING:
        return False
    near = angle_between(first.motion.azimuth, second.motion.azimuth) <= PASSING
    return near and abs(first.motion.speed - second.motion.speed) > CLEARLY_MOVING

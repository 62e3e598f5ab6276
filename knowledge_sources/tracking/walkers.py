"""Finds a walker who is not where she is expected, because she has turned round or her speed was misjudged."""

from casa.conventions import BLOCK_SECONDS, angle_between
from casa.knowledge_sources.tracking.belief import Belief
from casa.knowledge_sources.tracking.matching import ALIKE, NARROWEST_GATE
from casa.knowledge_sources.tracking.sides import nearer_side
from casa.knowledge_sources.tracking.sounds import Moment, Sound

LONGEST_SEARCH = 4.0
"""Seconds of silence."""
HASTE = 1.5
"""How many times her usual speed she may have had. Both numbers were set by hand."""


def find_lost_walker(sound: Sound, beliefs: list[Belief], now: Moment) -> Belief | None:
    """Of the unheard walkers who could have come to this sound's place, the one who sounds most like it."""
    lost = [each for each in beliefs if each.heard != now and each.walks and each.silence(now) <= LONGEST_SEARCH]
    possible = [each for each in lost if each.similarity(sound) >= ALIKE and _is_within_reach(each, sound, now)]
    return max(possible, key=lambda each: each.similarity(sound), default=None)


def _is_within_reach(walker: Belief, sound: Sound, now: Moment) -> bool:
    """Her last peak is older than its block, since the localizer follows a walker late."""
    seconds = now.time - walker.gait.last_time + BLOCK_SECONDS
    last_place = walker.gait.last_place - now.yaw
    way = angle_between(nearer_side(sound.peak.azimuth, last_place), last_place)
    return way <= NARROWEST_GATE + HASTE * walker.gait.usual_speed * min(seconds, LONGEST_SEARCH)

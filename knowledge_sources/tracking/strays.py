"""Peaks that seem to be sources of their own, but belong to another. The numbers were set by hand."""

from casa.conventions import BLOCK_SECONDS, angle_between, fold, mirror, wrap
from casa.knowledge_sources.tracking.belief import STRAY_EVIDENCE, Belief
from casa.knowledge_sources.tracking.sounds import CLEAR_MASS, Moment, Sound

SAME_PLACE = 10.0
"""Degrees."""
TRAIL_BEHIND = 1.3
"""Blocks of a fast source's path on which further peaks lie. The localizer's memory keeps them behind it."""
TRAIL_AHEAD = 0.7
WAKE = 25.0
"""Degrees of lateral angle."""


def is_trail(sound: Sound, source: Belief, now: Moment) -> bool:
    """Whether a further peak is the source once more, because it has moved far within the block."""
    return source.is_fast and source.heard == now and not sound.tone_bands and _has_swept(source, sound, now)


def is_wake(sound: Sound, source: Belief, now: Moment) -> bool:
    """Whether a weak further peak is a walker once more: the localizer still holds on to where she has been."""
    if sound.peak.mass >= CLEAR_MASS or sound.tone_bands or source.heard != now or not source.walks:
        return False
    return abs(source.lateral(source.motion.azimuth - now.yaw) - fold(sound.peak.azimuth)) <= WAKE


def was_stray(belief: Belief, source: Belief, now: Moment) -> bool:
    """Whether `belief` was hardly ever heard, and lies where the source now is."""
    if source.heard != now or belief.evidence >= min(STRAY_EVIDENCE, source.evidence / 2):
        return False
    if source.is_fast:
        return _has_swept(source, belief.latest, belief.heard)
    near = angle_between(source.motion.azimuth, belief.motion.azimuth) <= SAME_PLACE
    return near and belief.heard != now and not source.sounds_unlike(belief.latest)


def _has_swept(source: Belief, sound: Sound, heard: Moment) -> bool:
    """Whether the sound, or its mirror, lies on the path of the source's latest block."""
    step = source.motion.speed * BLOCK_SECONDS
    sides = (sound.peak.azimuth, mirror(sound.peak.azimuth))
    steps_behind = [wrap(source.motion.azimuth - heard.yaw - side) / step for side in sides]
    return any(-TRAIL_AHEAD < steps < TRAIL_BEHIND for steps in steps_behind) and not source.sounds_unlike(sound)

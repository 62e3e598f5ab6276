"""Finds a source that moves too fast for any gate, by the even steps between its last three directions."""

import itertools
import math
from dataclasses import dataclass

from casa.conventions import BLOCK_SECONDS, mirror, wrap
from casa.hypotheses import Peak
from casa.knowledge_sources.tracking.belief import STRAY_EVIDENCE, Belief
from casa.knowledge_sources.tracking.motion import FASTEST
from casa.knowledge_sources.tracking.sounds import Moment, Sound

SHORTEST_STEP = 15.0
"""Degrees a block. What is slower stays within its gate."""
UNEVENNESS = 0.4
"""The standard deviation of two steps' difference, as a share of a step: a block's sound is seldom at its middle."""
LEAST_DOUBT = 0.2
"""The localizer often puts a fast source on the wrong side of the ears."""
LEAST_PROBABILITY = 0.08
"""Of a path: its sides' probabilities times its evenness. An even path with one peak on the wrong side has 0.13."""


@dataclass(frozen=True)
class Leap:
    """The `source` was taken for a new one, `passed`, a block ago. It is now at this world azimuth and speed."""

    source: Belief
    passed: Belief
    azimuth: float
    speed: float


def find_leap(sound: Sound, beliefs: list[Belief], now: Moment) -> Leap | None:
    """The likeliest even path to the sound from a source of two blocks ago, through a stray one of the last block."""
    alike = [each for each in beliefs if not each.sounds_unlike(sound)]
    firsts = [each for each in alike if each.silence(now) == BLOCK_SECONDS]
    seconds = [each for each in alike if each.silence(now) == 0 and each.evidence < STRAY_EVIDENCE]
    best = None
    highest = LEAST_PROBABILITY
    for first, second in itertools.product(firsts, seconds):
        sides = (
            _sides(first.latest.peak, first.heard),
            _sides(second.latest.peak, second.heard),
            _sides(sound.peak, now),
        )
        for path in itertools.product(*sides):
            (start, middle, end), probabilities = zip(*path, strict=True)
            earlier = wrap(middle - start)
            later = wrap(end - middle)
            step = (earlier + later) / 2
            if SHORTEST_STEP <= abs(step) <= FASTEST * BLOCK_SECONDS:
                probability = math.prod(probabilities) * math.exp(-0.5 * ((later - earlier) / step / UNEVENNESS) ** 2)
                if probability > highest:
                    highest = probability
                    best = Leap(first, second, end, step / BLOCK_SECONDS)
    return best


def _sides(peak: Peak, heard: Moment) -> list[tuple[float, float]]:
    """The world azimuths of a peak and its mirror, each with its probability."""
    doubt = max(peak.mirror_probability, LEAST_DOUBT)
    return [(peak.azimuth + heard.yaw, 1 - doubt), (mirror(peak.azimuth) + heard.yaw, doubt)]

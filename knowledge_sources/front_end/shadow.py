"""Whether a head stands between the microphones.

A sound from the side reaches one microphone later. Behind a head it is also weaker there, and more so in the treble
than in the bass. Between bare microphones its level difference is the same at all frequencies: that of their gains.
"""

from dataclasses import dataclass, field

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array
from casa.heads import Head
from casa.knowledge_sources.front_end.bands import head_templates
from casa.knowledge_sources.front_end.interaural import REGIONS, Interaural

LEAST_DELAY = 45e-6
"""Seconds. Nearer to the median plane, a head casts no shadow that could be missed."""
LEAST_FIT = 0.05
"""Below this mean fit, a block's best delay may be chance."""
ENOUGH_FIT = 0.07
"""Blocks are pooled until their fits add up to this times √blocks, which is more than chance, in every region."""
CLEAR_FIT = 0.2
CLEAR_DELAY = 95e-6
"""A sound that fits so well, from so far to the side, is judged even if it lacks the top region, as vowels do."""
POOLED_SECONDS = 10.0
"""A pool that holds so much sound and is still not enough is dropped."""
FLAT_DB = 0.8
FLAT_DB_A_SECOND = 3500.0
"""No measured head's level differences lie within FLAT_DB + FLAT_DB_A_SECOND · delay of each other."""
FULL_DELAY = 400e-6
"""Seconds, from which that limit grows no more."""
GAINS_WITHIN_DB = 3.0
"""An even lead of the near microphone that is greater may be a shadow after all: of two sounds, for example."""
CLEARLY_FLAT = 0.85
"""A spread of this share of that limit settles the question alone."""
UNEVEN = (1.6, 2.6)
"""Over these multiples of the limit, a spread goes from what a room can cause to what only a head can."""
SHADOW_DB = 4.0
"""A far microphone that loses so much more in the treble than in the bass is shadowed."""
SHADOW_EVIDENCE = 0.5
"""It must be heard twice, because the robot's own motors reach bare microphones unevenly too."""
_MOST_BALANCE = 0.99
_PROBED_AZIMUTHS = [45, 135, 225, 315]


@dataclass
class _Pool:
    """Sums over the blocks whose strongest sound came from one side."""

    fit: Array = field(default_factory=lambda: np.zeros(len(REGIONS) - 1))
    balance: Array = field(default_factory=lambda: np.zeros(len(REGIONS) - 1))
    delays: float = 0.0
    blocks: int = 0

    @property
    def delay(self) -> float:
        return self.delays / self.blocks

    def readable_regions(self) -> int:
        """How many regions, from the lowest up, can be judged: all, all but the top one, or none yet."""
        fits = self.fit.tolist()
        chance = self.blocks**0.5
        if min(fits) >= ENOUGH_FIT * chance:
            return len(fits)
        if min(fits[:-1]) >= CLEAR_FIT * chance and abs(self.delay) >= CLEAR_DELAY:
            return len(fits) - 1
        return 0

    def level_db(self, regions: int) -> list[float]:
        """[regions]: left over right, 10 log10((1 + b) / (1 - b)) of the direct sound's balance b."""
        balance = np.clip(self.balance[:regions] / self.fit[:regions], -_MOST_BALANCE, _MOST_BALANCE)
        return (10 * np.log10((1 + balance) / (1 - balance))).tolist()


def _ramp(value: float, zero_at: float, one_at: float) -> float:
    return min(max((value - zero_at) / (one_at - zero_at), 0), 1)


def _has_clear_shadow(head: Head) -> bool:
    """False for a body so small that it might pass for none."""
    level_db = 10 * head_templates(head)[_PROBED_AZIMUTHS, : REGIONS[-1], 2]
    by_region = np.add.reduceat(level_db, REGIONS[:-1], axis=1) / np.diff(REGIONS)
    return bool(np.ptp(by_region, axis=1).min() > SHADOW_DB)


class ShadowTest:
    """Compares the shadow that is heard with that of the head which casa was told of."""

    def __init__(self, head: Head) -> None:
        self._expects_none = not head.casts_a_shadow
        self._expects_shadow = _has_clear_shadow(head)
        self._pools: dict[bool, _Pool] = {}

    def misfit(self, heard: Interaural) -> float:
        """Evidence from -1 (they fit) to 1 (they do not). It is 0 until enough has been heard from one side."""
        fits = heard.fit.tolist()
        if abs(heard.delay) < LEAST_DELAY or sum(fits) < LEAST_FIT * len(fits):
            return 0.0
        from_left = heard.delay > 0
        pool = self._pools.pop(from_left, None) or _Pool()
        pool.fit += heard.fit
        pool.balance += heard.balance
        pool.delays += heard.delay
        pool.blocks += 1
        regions = pool.readable_regions()
        if regions:
            return self._judge(pool.level_db(regions), pool.delay)
        if pool.blocks * BLOCK_SECONDS < POOLED_SECONDS:
            self._pools[from_left] = pool
        return 0.0

    def _judge(self, level_db: list[float], delay: float) -> float:
        near_over_far = level_db if delay > 0 else [-level for level in level_db]
        spread = max(near_over_far) - min(near_over_far)
        limit = FLAT_DB + FLAT_DB_A_SECOND * min(abs(delay), FULL_DELAY)
        flatness = _ramp(spread / limit, 1, CLEARLY_FLAT)
        if self._expects_shadow:
            unevenness = _ramp(spread / limit, *UNEVEN)
            return -unevenness if unevenness or min(near_over_far) > GAINS_WITHIN_DB else flatness
        treble_over_bass = (near_over_far[-2] + near_over_far[-1]) / 2 - near_over_far[0]
        if self._expects_none and treble_over_bass > SHADOW_DB:
            return SHADOW_EVIDENCE
        return -flatness

"""The neck's motor, measured anew in each turn: the steady noise that sets in just when the head begins to move."""

from dataclasses import dataclass

import numpy as np

from casa.conventions import BLOCK_SECONDS, HOP, RATE, Array
from casa.hypotheses import Hypothesis

MOVING = 5.0 * HOP / RATE
"""Degrees a hop. Slower motion may be a sensor's jitter."""
LEAST_FRAMES = 3
MOST_FRAMES = 16
"""Of 15.6 ms, from which a level is taken."""
RISE = 3.0
"""How many times its power at rest a band must have in the turn."""
LEAST_BANDS = 0.3
"""The share of the bands that must rise. A talker's syllables raise fewer for so long."""
MEAN_OVER_QUARTILE = 2.0
"""About the ratio of steady noise's mean power in a unit to its lower quartile."""
EARLY_SECONDS = 1.5
"""How long a turn must last until the localizer has let go of the motor, which is fixed to the head."""


@dataclass(frozen=True, eq=False)
class MotorIntrudes(Hypothesis):
    """A turn has just begun, and the localizer may take its motor for a weak source."""


def steady_power(power: Array) -> Array:
    """[BANDS]: the mean of steady noise in [frames, BANDS], from a low quantile that other sounds miss."""
    quartile = len(power) // 4
    return MEAN_OVER_QUARTILE * np.partition(power, quartile, axis=0)[quartile]


def _moving_hops(yaw: Array) -> Array | list[int]:
    """Their indices. The head mostly rests, which a list shows sooner than numpy does."""
    angles = yaw.tolist()
    return np.flatnonzero(np.abs(np.diff(yaw)) > MOVING) if max(angles) - min(angles) > MOVING else []


class MotorNoise:
    """It needs no earlier turn, so that even the first, short turn of a quick neck gives no phantom source."""

    def __init__(self) -> None:
        self._at_rest: Array | None = None
        """[frames, BANDS]: the last frames before a turn, until that has been measured."""
        self._motor: Array | None = None
        """[BANDS], during a turn in which it was heard."""
        self._is_audible: bool | None = None
        """Whether it was heard in any turn. None until one has been measured."""
        self._turning_seconds = 0.0

    @property
    def intrudes(self) -> bool:
        """Whether the last block lay early in a turn, with a motor that is audible or has yet to be measured."""
        is_unmeasured = self._is_audible is None and self._at_rest is not None
        return 0 < self._turning_seconds <= EARLY_SECONDS and (is_unmeasured or bool(self._is_audible))

    def process(self, power: Array, yaw: Array) -> Array | None:
        """[BANDS]: the motor's power in a block of [FRAMES, BANDS], if it is heard there."""
        moving = _moving_hops(yaw)
        if not len(moving):
            self._turning_seconds = 0.0
            self._at_rest = power[-MOST_FRAMES:]
            self._motor = None
            return None
        # A frame spans two hops, so the first and the one after the last hold both rest and motion.
        before, during, after = power[: moving[0]], power[moving[1:]], power[moving[-1] + 2 :]
        if len(before) >= LEAST_FRAMES:
            self._at_rest = before[-MOST_FRAMES:]
        self._turning_seconds = BLOCK_SECONDS + (self._turning_seconds if self._at_rest is None else 0)
        if len(during) >= LEAST_FRAMES:
            self._measure(during, after)
        motor = self._motor
        if len(after) >= LEAST_FRAMES:
            self._at_rest = after[-MOST_FRAMES:]
        return motor

    def _measure(self, during: Array, after: Array) -> None:
        if self._at_rest is None:
            if self._motor is not None:
                self._motor = np.minimum(self._motor, RISE * steady_power(during))
            return
        rests = [self._at_rest, after[:MOST_FRAMES]] if len(after) >= LEAST_FRAMES else [self._at_rest]
        level = steady_power(during[:MOST_FRAMES])
        has_risen = level > RISE * np.max([steady_power(each) for each in rests], axis=0)
        self._motor = np.where(has_risen, level, 0) if has_risen.mean() >= LEAST_BANDS else None
        self._is_audible = self._is_audible or self._motor is not None
        self._at_rest = None

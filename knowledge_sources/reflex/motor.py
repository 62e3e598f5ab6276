"""Tells from the yaw when the neck's motor starts, so that its noise is not taken for a new sound."""

from collections import deque
from itertools import pairwise

import numpy as np

from casa.conventions import TICK_SECONDS, Array

START_TICKS = round(0.125 / TICK_SECONDS)
"""For so long after the neck speeds up, a rise is its motor's. From then on, that noise is part of the peaks."""
MEMORY_TICKS = round(0.1 / TICK_SECONDS)
SPEEDING_UP = 1.5
"""How many times its speed within that memory the head must reach."""
CREEPING = 10.0 * TICK_SECONDS
"""Degrees a tick. Slower motion may be a sensor's jitter."""


class MotorStarts:
    """Its output ignores how many ticks come at a time."""

    def __init__(self) -> None:
        self._steps = deque([0.0], maxlen=MEMORY_TICKS)
        self._ticks_left = 0

    def starting(self, yaws: list[float], frames_in_a_tick: int) -> Array:
        """A bool for each frame, from the yaw at the [ticks + 1] edges of the next ticks."""
        starting = np.zeros((len(yaws) - 1) * frames_in_a_tick, bool)
        if min(yaws) == max(yaws) and not self._ticks_left and not any(self._steps):
            return starting
        for tick, (before, after) in enumerate(pairwise(yaws)):
            step = abs(after - before)
            is_faster = step > CREEPING and step > SPEEDING_UP * max(self._steps)
            self._ticks_left = START_TICKS if is_faster else max(0, self._ticks_left - 1)
            self._steps.append(step)
            starting[tick * frames_in_a_tick : (tick + 1) * frames_in_a_tick] = self._ticks_left > 0
        return starting

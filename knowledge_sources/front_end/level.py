"""The level control of the Two!Ears front end."""

import numpy as np

from casa.conventions import BLOCK, RATE, Array
from casa.engine.compiled import compiled

LEVEL_SECONDS = 4
"""The time constant of the mean square."""
_DECAY = np.exp(-1 / (LEVEL_SECONDS * RATE))
_LEAST_POWER = 1e-40
"""Added at each sample, so that the power never becomes denormal, which is slow."""
_LEAST_RMS = 1e-8


@compiled
def _divide_by_level(samples: Array, power: Array) -> Array:
    out = np.empty(samples.shape, np.float32)
    for time in range(samples.shape[1]):
        for ear in range(2):
            power[ear] = _DECAY * power[ear] + (1 - _DECAY) * samples[ear, time] ** 2 + _LEAST_POWER
        gain = 1 / (np.sqrt(max(power[0], power[1])) + _LEAST_RMS)
        for ear in range(2):
            out[ear, time] = gain * samples[ear, time]
    return out


class LevelControl:
    """Divides both ears by the louder one's RMS over the last 4 s, which keeps their level difference."""

    def __init__(self) -> None:
        self._power: Array | None = None
        self._held = np.zeros((2, 0))

    def process(self, samples: Array) -> Array:
        """[2, n] samples. It starts from the first block's level, and holds samples back until it has a block."""
        samples = np.concatenate([self._held, samples], axis=1)
        if self._power is None and samples.shape[1] >= BLOCK:
            self._power = (np.ascontiguousarray(samples[:, :BLOCK]) ** 2).mean(axis=1)
        if self._power is None:
            self._held = samples
            return np.zeros((2, 0), np.float32)
        self._held = samples[:, :0]
        return _divide_by_level(np.ascontiguousarray(samples), self._power)

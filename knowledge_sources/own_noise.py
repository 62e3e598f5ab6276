"""The robot's own steady noise: from a calibration, or learned from what stays put while the head turns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from casa.blackboard import View
from casa.conventions import FRAMES, Array
from casa.hypotheses import Block, Masks, OwnNoise, Spectra
from casa.knowledge import KnowledgeSource, Setup

TURNING = 5.0
"""Degrees in a block from which the localizer can tell a source from noise that turns with the head."""
RISE = 1.05
"""How much the estimate may grow in a turning block."""


def steady_power(power: Array) -> Array:
    """[BANDS]: the mean of steady noise in [FRAMES, BANDS], from a low quantile that other sounds miss."""
    return 2 * np.partition(power, FRAMES // 4, axis=0)[FRAMES // 4]


class OwnNoiseSource(KnowledgeSource):
    """What no source accounts for during a turn is fixed to the head or diffuse; either way it is no source."""

    feedback = (Spectra, Masks)
    gives = (OwnNoise,)
    on_demand = True

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._power = setup.own_noise
        self._turning_blocks = 0

    def run(self, board: View) -> Iterator[OwnNoise]:
        block, spectra, masks = board.earlier(Block), board.earlier(Spectra), board.earlier(Masks)
        if self.setup.own_noise is None and block and spectra and masks:
            self._learn(block, spectra, masks)
        if self._power is not None:
            yield OwnNoise(self._power)

    def _learn(self, block: Block, spectra: Spectra, masks: Masks) -> None:
        turning = abs(block.yaw[-1] - block.yaw[0]) >= TURNING
        self._turning_blocks = self._turning_blocks + 1 if turning else 0
        if self._turning_blocks >= 2:
            unexplained = steady_power(spectra.power * masks.rest.mean(axis=0))
            ceiling = np.inf if self._power is None else np.maximum(self._power * RISE, 0.1 * unexplained)
            self._power = np.minimum(unexplained, ceiling).astype(np.float32)
        elif self._power is not None:
            # The motor has stopped, or the fan: the estimate may not stay above all that there is.
            self._power = np.minimum(self._power, 1.5 * spectra.power.mean(axis=0))

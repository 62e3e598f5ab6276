"""The robot's own steady noise: from a calibration, or learned from what stays put while the head turns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array
from casa.engine.blackboard import View
from casa.hypotheses import Block, Masks, OwnNoise, Spectra
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end.motor_noise import MotorIntrudes, MotorNoise, steady_power
from casa.knowledge_sources.localization.geometry import TURNING

HEADROOM = 2.0
"""How far an estimate may lie above all the power of a block."""
MOTOR_RUNS = 1.0
"""Degrees of turn in a block from which the neck's motor is expected to be heard."""
FAST_TURN = 3 * TURNING
"""Degrees of turn in a block during which the motor is surely at its loudest."""
SETTLED_SECONDS = 1.0
"""How long a turn must last until the masks have let go of what is fixed to the head."""


class OwnNoiseSource(KnowledgeSource):
    """What no source accounts for during a turn is fixed to the head or diffuse; either way it is no source."""

    wants = (Spectra,)
    feedback = (Spectra, Masks)
    gives = (OwnNoise, MotorIntrudes)
    on_demand = True

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._at_rest: Array | None = None
        self._in_motion: Array | None = None
        """With the neck's motor."""
        self._turning_seconds = 0.0

    def restart(self) -> None:
        self._motor = MotorNoise()

    def run(self, board: View) -> Iterator[OwnNoise | MotorIntrudes]:
        block = board.earlier(Block)
        spectra = board.earlier(Spectra)
        masks = board.earlier(Masks)
        if block and spectra and masks:
            self._learn(block, spectra, masks)
        motor_runs = self._at_rest is not None and np.ptp(board.block.yaw) >= MOTOR_RUNS
        learned = self._in_motion if motor_runs else self._at_rest
        now = board.get(Spectra)
        motor = self._motor.process(now.power, board.block.yaw) if now else None
        known = [each for each in (self.setup.own_noise, motor, learned) if each is not None]
        if known:
            yield OwnNoise(np.maximum.reduce(known))
        if now and self._motor.intrudes:
            yield MotorIntrudes()

    def _learn(self, block: Block, spectra: Spectra, masks: Masks) -> None:
        turn = abs(block.yaw.item(-1) - block.yaw.item(0))
        self._turning_seconds = self._turning_seconds + BLOCK_SECONDS if turn >= TURNING else 0
        if self._turning_seconds >= SETTLED_SECONDS and (self._in_motion is None or not len(masks.ids)):
            # A pause shows the noise whole. Beside a source, some of it hides in that source's mask.
            unexplained = steady_power(spectra.power * masks.rest.mean(axis=0))
            before = unexplained if self._in_motion is None else self._in_motion
            self._at_rest = self._in_motion = np.maximum(before, (before + unexplained) / 2)
        if self._at_rest is not None and self._in_motion is not None:
            ceiling = HEADROOM * spectra.power.mean(axis=0)
            self._at_rest = np.minimum(self._at_rest, ceiling)
            if turn >= FAST_TURN:
                self._in_motion = np.minimum(self._in_motion, ceiling)

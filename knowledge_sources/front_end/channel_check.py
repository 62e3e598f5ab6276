"""Keeps directions from being made up out of two channels that are not two ears."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from casa.conventions import Array
from casa.engine.blackboard import View
from casa.engine.compiled import compiled
from casa.hypotheses import Block, Spectra, TwoEars
from casa.knowledge import KnowledgeSource, Setup, Unavailable
from casa.knowledge_sources.front_end.wiring import DEAD, WiringMonitor
from casa.records import Notice

SILENT = ("the left channel is silent", "the right channel is silent")
DEAD_BELOW = 1e-5
"""50 dB, which is more than any head's shadow."""
SAME_ABOVE = 1 - 1e-5
"""The squared correlation of a channel with a scaled copy of itself, allowing for rounding."""
SAME_LEVEL = 1.1
"""The ratio of energies, 0.4 dB, within which a copy counts as identical."""
CONSTANT_BELOW = 1e-9
"""Energy below this share of the squared offset is the rounding error of a constant."""
STILL = 2.0
"""Degrees in a block. Less motion may be a sensor's jitter."""


@compiled
def _energies(left: Array, right: Array) -> tuple[float, float, float]:
    """The sums of left², right² and left·right, each channel without its mean."""
    left_sum = right_sum = left_energy = right_energy = cross = 0.0
    for index in range(len(left)):
        # Measuring from the first sample keeps a large offset from drowning a faint signal in rounding.
        one = np.float64(left[index] - left[0])
        other = np.float64(right[index] - right[0])
        left_sum += one
        right_sum += other
        left_energy += one * one
        right_energy += other * other
        cross += one * other
    count = len(left)
    return left_energy - left_sum**2 / count, right_energy - right_sum**2 / count, cross - left_sum * right_sum / count


def channel_fault(samples: Array) -> str | None:
    """Whether one channel of [2, n] samples is silent or a copy of the other. Silence in both is no fault."""
    left_energy, right_energy, cross = _energies(samples[0], samples[1])
    weaker, stronger = sorted((left_energy, right_energy))
    if stronger <= CONSTANT_BELOW * (samples.item(0, 0) ** 2 + samples.item(1, 0) ** 2):
        return None
    if weaker < DEAD_BELOW * stronger:
        return SILENT[0] if left_energy < right_energy else SILENT[1]
    if cross**2 <= SAME_ABOVE * left_energy * right_energy:
        return None
    if cross < 0:
        return "one channel is an inverted copy of the other, as from one balanced microphone"
    if stronger > SAME_LEVEL * weaker:
        return "the two channels differ only in level, as in panned mono"
    return "the two channels are identical"


def _is_undisturbed(block: Block) -> bool:
    """The robot's motor and the rest of its voice reach even bare microphones unevenly."""
    has_spoken = block.own_voice is not None and block.own_voice.any()
    return not has_spoken and abs(block.yaw.item(-1) - block.yaw.item(0)) < STILL


class ChannelCheck(KnowledgeSource):
    """Gives `TwoEars`, which the localizers need, unless the channels show a fault."""

    wants = (Spectra,)
    gives = (TwoEars, Notice)
    on_demand = True

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        # Not in `restart`: a gap mends no wire, and the scheduler restarts a stage after each `Unavailable`.
        self._monitor = WiringMonitor(setup.head)
        self._fault: str | None = None
        self._has_warned = False

    def run(self, board: View) -> Iterator[TwoEars | Notice]:
        block = board.block
        is_live = block.stamp is not None
        if is_live and (block.samples == block.samples[:, :1]).all():
            raise Unavailable("the input holds only digital zeros; is the microphone muted?")
        if not self.setup.trust_channels:
            self._fault = self._present_fault(board)
        if self._fault:
            self._has_warned |= self._monitor.warning is not None  # the verdict says it all
            raise Unavailable(f"{self._fault}, so there are no directions (--trust-channels overrides this)")
        warning = self._monitor.warning
        if warning and not self._has_warned:
            self._has_warned = True
            yield Notice(time=block.start, kind="input", origin="channel_check", message=warning)
        yield TwoEars()

    def _present_fault(self, board: View) -> str | None:
        fault = channel_fault(board.block.samples)
        if fault in SILENT and self._fault in DEAD.values():
            return self._fault  # not told anew whenever a loud sound makes the dead microphone's hiss count as silence
        spectra = board.get(Spectra)
        if fault or not spectra:
            return fault
        return self._monitor.process(spectra.covariance, _is_undisturbed(board.block))

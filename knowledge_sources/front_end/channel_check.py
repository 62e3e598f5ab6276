"""Keeps directions from being made up out of two channels that are not two ears."""

from collections.abc import Iterator

import numpy as np

from casa.conventions import Array
from casa.engine.blackboard import View
from casa.engine.compiled import compiled
from casa.hypotheses import TwoEars
from casa.knowledge import KnowledgeSource, Unavailable

DEAD_BELOW = 1e-5
"""50 dB, which is more than any head's shadow."""
SAME_ABOVE = 1 - 1e-5
"""The squared correlation of a channel with a scaled copy of itself, allowing for rounding."""


@compiled
def _energies(left: Array, right: Array) -> tuple[float, float, float]:
    """Of each channel without its mean, and of their product."""
    left_sum = right_sum = left_energy = right_energy = cross = 0.0
    for index in range(len(left)):
        one, other = np.float64(left[index] - left[0]), np.float64(right[index] - right[0])
        left_sum, right_sum = left_sum + one, right_sum + other
        left_energy, right_energy, cross = left_energy + one * one, right_energy + other * other, cross + one * other
    count = len(left)
    return left_energy - left_sum**2 / count, right_energy - right_sum**2 / count, cross - left_sum * right_sum / count


def channel_fault(samples: Array) -> str | None:
    """What is wrong with [2, n] samples, if anything. Silence in both channels is no fault."""
    left_energy, right_energy, cross = _energies(samples[0], samples[1])
    if max(left_energy, right_energy) <= 1e-9 * (samples.item(0, 0) ** 2 + samples.item(1, 0) ** 2):
        return None
    if min(left_energy, right_energy) < DEAD_BELOW * max(left_energy, right_energy):
        return f"the {'left' if left_energy < right_energy else 'right'} channel is silent"
    return "the two channels are identical" if cross**2 > SAME_ABOVE * left_energy * right_energy else None


class ChannelCheck(KnowledgeSource):
    gives = (TwoEars,)
    on_demand = True

    def run(self, board: View) -> Iterator[TwoEars]:
        if not self.setup.trust_channels and (fault := channel_fault(board.block.samples)):
            raise Unavailable(f"{fault}, so there are no directions (--trust-channels overrides this)")
        yield TwoEars()

"""Keeps directions from being made up out of two channels that are not two ears."""

from collections.abc import Iterator

from casa.blackboard import View
from casa.conventions import Array
from casa.hypotheses import TwoEars
from casa.knowledge import KnowledgeSource, Unavailable

DEAD_BELOW = 1e-5
"""50 dB, which is more than any head's shadow."""
SAME_ABOVE = 1 - 1e-5
"""The squared correlation of a channel with a scaled copy of itself, allowing for rounding."""


def channel_fault(samples: Array) -> str | None:
    """What is wrong with [2, n] samples, if anything. Silence in both channels is no fault."""
    left, right = samples - samples.mean(axis=1, keepdims=True)
    left_energy, right_energy, cross = float(left @ left), float(right @ right), float(left @ right)
    if max(left_energy, right_energy) <= 1e-9 * float(samples[:, 0] @ samples[:, 0]):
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

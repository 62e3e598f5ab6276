"""Joins the mixture's and the streams' logits into calibrated scores, with weights that all classes share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.conventions import Array

FADE = 0.7
"""What a block's logits still count one block later."""
MIXTURE = 0
"""The mixture's place among the source ids."""
_FORGOTTEN_BLOCKS = 20


@dataclass(frozen=True)
class Terms:
    """What is weighed in one block."""

    mixture: Array
    """[classes, 2]: the logits now, and their recent mean."""
    streams: Array
    """[streams, classes, 5]: the same of each stream and of the mixture, and how far a rival is ahead."""

    def class_terms(self, stream_logits: Array) -> tuple[str, Array]:
        """Which weights apply to the block's classes, and the terms that they weigh."""
        if not len(stream_logits):
            return "mixture", self.mixture
        return "classes", np.column_stack([self.mixture, stream_logits.max(axis=0)])


class Recollection:
    """Recent means of the logits. The network has a memory too, but trusts one block more than new sounds deserve."""

    def __init__(self) -> None:
        self._past: dict[int, tuple[int, float, Array]] = {}

    def terms(self, block: int, ids: Sequence[int], logits: Array) -> Terms:
        """`logits` is [1 + streams, classes], the mixture first."""
        self._past = {each: past for each, past in self._past.items() if block - past[0] < _FORGOTTEN_BLOCKS}
        terms = np.empty((*logits.shape, 5))
        terms[..., 0] = logits
        for row, each in enumerate([MIXTURE, *ids]):
            then, weight, mean = self._past.get(each, (block, 0.0, logits[row]))
            weight = 1 + weight * FADE ** (block - then)
            terms[row, :, 1] = mean = mean + (logits[row] - mean) / weight
            self._past[each] = block, weight, mean
        # A class that is stronger in another stream may only have leaked into this one.
        belief = np.maximum(terms[1:, :, 0] + terms[1:, :, 1], 0) / 2
        terms[1:, :, 2:4], terms[1:, :, 4] = terms[0, :, :2], belief.max(axis=0, initial=0) - belief
        return Terms(terms[0, :, :2], terms[1:])


def weigh(terms: Array, weights: list[float]) -> Array:
    """Logits; the last weight is the bias."""
    return terms @ weights[:-1] + weights[-1]


def probability(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)

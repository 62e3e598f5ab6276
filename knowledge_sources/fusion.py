"""Joins the mixture's and the streams' logits into calibrated scores, with weights that all classes share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.compiled import compiled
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
        return "classes", np.concatenate([self.mixture, stream_logits.max(axis=0)[:, None]], axis=1)


@compiled
def _terms(logits: Array, earlier_means: Array, weights: Array) -> Array:
    """[1 + streams, classes, 5], of which the mixture's row has the first two."""
    terms = np.zeros((*logits.shape, 5))
    for kind in range(logits.shape[1]):
        strongest = 0.0
        for row in range(len(logits)):
            now, own = logits[row, kind], terms[row, kind]
            own[0], own[1] = now, earlier_means[row, kind] + (now - earlier_means[row, kind]) / weights[row]
            own[2], own[3], own[4] = terms[0, kind, 0], terms[0, kind, 1], -max(own[0] + own[1], 0) / 2
            strongest = max(strongest, -own[4]) if row else 0.0
        for row in range(len(logits)):  # a class that is stronger in another stream may only have leaked into this one
            terms[row, kind, 4] += strongest
    return terms


class Recollection:
    """Recent means of the logits. The network has a memory too, but trusts one block more than new sounds deserve."""

    def __init__(self) -> None:
        self._past: dict[int, tuple[int, float, Array]] = {}

    def terms(self, block: int, ids: Sequence[int], logits: Array) -> Terms:
        """`logits` is [1 + streams, classes], the mixture first."""
        self._past = {each: past for each, past in self._past.items() if block - past[0] < _FORGOTTEN_BLOCKS}
        pasts = [self._past.get(each) or (block, 0.0, logits[row]) for row, each in enumerate([MIXTURE, *ids])]
        weights = [1 + weight * FADE ** (block - then) for then, weight, _ in pasts]
        terms = _terms(np.asarray(logits, float), np.array([mean for *_, mean in pasts], float), np.array(weights))
        for row, each in enumerate([MIXTURE, *ids]):
            self._past[each] = block, weights[row], terms[row, :, 1]
        return Terms(terms[0, :, :2], terms[1:])


def weigh(terms: Array, weights: list[float]) -> Array:
    """Logits; the last weight is the bias."""
    return terms @ weights[:-1] + weights[-1]


def probability(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)

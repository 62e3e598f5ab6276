"""Joins the mixture's and the streams' logits into calibrated scores, with weights that all classes share."""

from collections.abc import Sequence

import numpy as np

from casa.conventions import Array
from casa.engine.compiled import compiled

FADE = 0.7
"""What a block's logits still count one block later."""
MIXTURE = 0
"""The mixture's place among the source ids."""
RULES = {"mixture": 2, "classes": 3, "streams": 5}
"""How many terms each set of weights takes: for a block without streams, for one with them, and for a stream."""
_FORGOTTEN_BLOCKS = 20


@compiled
def _terms(logits: Array, earlier_means: Array, weights: Array) -> Array:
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

    def terms(self, block: int, ids: Sequence[int], logits: Array) -> Array:
        """What is weighed, [1 + streams, classes, 5], from `logits` [1 + streams, classes] with the mixture first.

        The terms are a row's logit and its recent mean, the same of the mixture, and how far a rival stream is ahead.
        """
        self._past = {each: past for each, past in self._past.items() if block - past[0] < _FORGOTTEN_BLOCKS}
        pasts = [self._past.get(each) or (block, 0.0, logits[row]) for row, each in enumerate([MIXTURE, *ids])]
        weights = [1 + weight * FADE ** (block - then) for then, weight, _ in pasts]
        terms = _terms(np.asarray(logits, float), np.array([mean for *_, mean in pasts], float), np.array(weights))
        for row, each in enumerate([MIXTURE, *ids]):
            self._past[each] = block, weights[row], terms[row, :, 1]
        return terms


@compiled
def weigh(terms: Array, weights: Array) -> Array:
    """Logits [rows, classes]. The last weight is the bias, and terms without a weight are left out."""
    logits = np.full(terms.shape[:2], weights[-1])
    for row, kind, term in np.ndindex(len(terms), terms.shape[1], len(weights) - 1):
        logits[row, kind] += terms[row, kind, term] * weights[term]
    return logits


@compiled
def class_terms(terms: Array, stream_logits: Array) -> Array:
    """[1, classes, 5] for the block's classes: the mixture's two terms, and then the highest of any streams' logits."""
    joined = terms[:1].copy()
    for row, kind in np.ndindex(stream_logits.shape):
        if not row or stream_logits[row, kind] > joined[0, kind, 2]:
            joined[0, kind, 2] = stream_logits[row, kind]
    return joined


@compiled
def probability(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)


@compiled
def fused_scores(terms: Array, stream_weights: Array, class_weights: Array) -> Array:
    """[1 + streams, classes]: the block's scores, and then each stream's."""
    logits = weigh(terms, stream_weights)
    for kind, logit in enumerate(weigh(class_terms(terms, logits[1:]), class_weights)[0]):
        logits[0, kind] = logit
    return probability(logits)


def class_rule(terms: Array) -> str:
    """The name of the weights that give the block's scores."""
    return "classes" if len(terms) > 1 else "mixture"

"""Joins the mixture's and the streams' logits into calibrated scores, with weights that all classes share."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from casa.conventions import Array
from casa.engine.blackboard import Page, View
from casa.engine.compiled import compiled
from casa.hypotheses import MIXTURE, Kind, MixtureScores, StreamScores

FADE = 0.7
"""What a block's logits still count one block later."""
RULES = {"mixture": 2, "classes": 3, "streams": 5}
"""How many terms each set of weights takes: for a block without streams, for one with them, and for a stream."""
_TERMS = 5
_NOW, _MEAN, _MIXTURE_NOW, _MIXTURE_MEAN, _RIVAL_LEAD = range(_TERMS)
_FORGOTTEN_BLOCKS = 20
_NOTHING_HEARD = -30


@compiled
def _terms(logits: Array, earlier_means: Array, weights: Array) -> Array:
    terms = np.zeros((*logits.shape, _TERMS))
    for column in range(logits.shape[1]):
        own = terms[:, column]
        own[:, _NOW] = logits[:, column]
        own[:, _MEAN] = earlier_means[:, column] + (logits[:, column] - earlier_means[:, column]) / weights
        own[:, _MIXTURE_NOW] = own[0, _NOW]
        own[:, _MIXTURE_MEAN] = own[0, _MEAN]
        # A class that is stronger in another stream may only have leaked into this one.
        strength = np.maximum(own[:, _NOW] + own[:, _MEAN], 0) / 2
        own[:, _RIVAL_LEAD] = (strength[1:].max() if len(logits) > 1 else 0.0) - strength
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
            self._past[each] = block, weights[row], terms[row, :, _MEAN]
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


def probability(logits: Array) -> Array:
    """1 / (1 + exp(-logits))."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def logit(probabilities: Any) -> Any:
    """log(p / (1 - p)), finite even at 0 and 1."""
    return np.log((probabilities + 1e-12) / (1 - probabilities + 1e-12))


@compiled
def fused_logits(terms: Array, stream_weights: Array, class_weights: Array) -> Array:
    """[1 + streams, classes]: the block's logits, and then each stream's."""
    logits = weigh(terms, stream_weights)
    for kind, joined in enumerate(weigh(class_terms(terms, logits[1:]), class_weights)[0]):
        logits[0, kind] = joined
    return logits


def class_rule(terms: Array) -> str:
    """The name of the weights that give the block's scores."""
    return "classes" if len(terms) > 1 else "mixture"


@dataclass(frozen=True)
class BlockScores:
    """What the detectors make of one block. The first row is the mixture's, and the others are the streams'."""

    ids: list[int]
    classes: tuple[str, ...]
    logits: Array
    """[rows, classes]."""
    class_thresholds: Array
    """[classes] logits, for the first row."""
    label_thresholds: Array
    """[classes] logits, for the others."""
    kinds: tuple[Kind, ...]
    kind_logits: Array | None
    """[rows, kinds]."""

    def detected(self, shifts: Array) -> list[str]:
        """The classes that reach their thresholds in the block, if `shifts` [classes] are added to those."""
        return list(itertools.compress(self.classes, self.logits[0] >= self.class_thresholds + shifts))


def scores_by_name(classes: tuple[str, ...], logits: Array) -> dict[str, float]:
    """Probabilities, rounded as a record gives them."""
    return dict(zip(classes, probability(logits).round(4).tolist(), strict=True))


class BlockFusion:
    """Joins whichever of the two detectors have run."""

    def __init__(self) -> None:
        self._recollection = Recollection()

    def fuse(self, board: View | Page) -> BlockScores | None:
        """None if neither has."""
        mixture, streams = board.get(MixtureScores), board.get(StreamScores)
        if not (either := mixture or streams):
            return None
        of_mixture, of_streams = either.outputs, (streams or either).outputs
        if of_mixture.classes != of_streams.classes:
            raise ValueError("the mixture and stream detectors must have the same classes")
        ids = streams.ids.tolist() if streams else []
        stream_logits = streams.logits if streams else np.zeros((0, len(of_mixture.classes)))
        mixture_logits = mixture.logits if mixture else stream_logits.max(axis=0, initial=_NOTHING_HEARD)
        terms = self._recollection.terms(board.block.index, ids, np.concatenate([mixture_logits[None], stream_logits]))
        return BlockScores(
            [MIXTURE, *ids],
            of_mixture.classes,
            fused_logits(terms, of_streams.fusion["streams"], of_mixture.fusion[class_rule(terms)]),
            _as_logits(of_mixture.class_thresholds),
            _as_logits(of_streams.label_thresholds),
            of_mixture.kinds if of_mixture.kinds == of_streams.kinds else (),
            _kind_logits(mixture, streams, len(of_mixture.kinds)) if of_mixture.kinds == of_streams.kinds else None,
        )


@lru_cache(maxsize=8)
def _as_logits(thresholds: tuple[float, ...]) -> Array:
    return logit(np.array(thresholds))


def _kind_logits(mixture: MixtureScores | None, streams: StreamScores | None, kinds: int) -> Array | None:
    if not kinds:
        return None
    first = mixture.kind_logits if mixture and mixture.kind_logits is not None else np.zeros(kinds, np.float32)
    return np.vstack([first, streams.kind_logits]) if streams and streams.kind_logits is not None else first[None]

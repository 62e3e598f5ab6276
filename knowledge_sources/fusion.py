"""Joins the mixture's and the streams' logits into calibrated scores, with weights that all classes share."""

import numpy as np

from casa.conventions import Array

FLOOR = -7.0
"""Below this, a logit says no more than "no"."""


def class_terms(mixture: Array, streams: Array) -> tuple[str, Array]:
    """Which fusion weights apply to a block, and the [classes, terms] that they weigh."""
    if not len(streams):
        return "mixture", mixture[:, None]
    return "classes", np.stack([mixture, streams.max(axis=0)], axis=-1)


def stream_terms(mixture: Array, streams: Array) -> Array:
    """[streams, classes, terms]. A class that is stronger in another stream may only have leaked here."""
    best = np.maximum(streams.max(axis=0), FLOOR)
    outdone = np.maximum(best, 0) - np.maximum(streams, 0)
    return np.stack([streams, np.broadcast_to(mixture, streams.shape), outdone], axis=-1)


def weigh(terms: Array, weights: list[float]) -> Array:
    """Probabilities; the last weight is the bias."""
    return 1 / (1 + np.exp(-np.clip(terms @ weights[:-1] + weights[-1], -30, 30)))

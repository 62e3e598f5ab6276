"""Measures of ranking and of decisions, for one class at a time."""

import numpy as np

from casa.conventions import Array


def _sweep(scores: Array, truth: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Each distinct score as a threshold, falling, with the weight of its hits and false alarms."""
    order = np.argsort(-scores, kind="stable")
    scores, truth, counts = scores[order], truth[order].astype(bool), 1 if weights is None else weights[order]
    last_of_tie = np.r_[scores[1:] != scores[:-1], True]
    return scores[last_of_tie], (counts * truth).cumsum()[last_of_tie], (counts * ~truth).cumsum()[last_of_tie]


def average_precision(scores: Array, truth: Array, weights: Array | None = None) -> float:
    """NaN without a positive."""
    if not truth.any():
        return float("nan")
    _, hits, false = _sweep(scores, truth, weights)
    return float((np.diff(hits, prepend=0) * hits / (hits + false)).sum() / hits[-1])


def f_at(scores: Array, truth: Array, thresholds: Array) -> Array:
    """F of `scores >= threshold`, for each threshold."""
    said = scores >= thresholds[:, None]
    return 2 * (said & truth.astype(bool)).sum(axis=1) / np.maximum(said.sum(axis=1) + truth.sum(), 1)


def balanced_threshold(scores: Array, truth: Array, weights: Array | None = None) -> float:
    """The threshold with the best BAC2: sensitivity and specificity together nearest to 1."""
    if not truth.any():
        return 0.5
    thresholds, hits, false = _sweep(scores, truth, weights)
    return float(thresholds[np.hypot(1 - hits / hits[-1], false / max(false[-1], 1e-12)).argmin()])

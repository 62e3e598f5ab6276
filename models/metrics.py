"""Measures of ranking and of decisions, for one class at a time."""

import numpy as np

from casa.conventions import Array


def _sweep(scores: Array, truth: Array) -> tuple[Array, Array, Array]:
    """Each distinct score as a threshold, falling, with its hits and false alarms."""
    order = np.argsort(-scores, kind="stable")
    scores, truth = scores[order], truth[order].astype(bool)
    last_of_tie = np.r_[scores[1:] != scores[:-1], True]
    return scores[last_of_tie], truth.cumsum()[last_of_tie], (~truth).cumsum()[last_of_tie]


def average_precision(scores: Array, truth: Array) -> float:
    """NaN without a positive."""
    if not truth.any():
        return float("nan")
    _, hits, false = _sweep(scores, truth)
    return float((np.diff(hits, prepend=0) * hits / (hits + false)).sum() / hits[-1])


def f_at(scores: Array, truth: Array, thresholds: Array) -> Array:
    """F of `scores >= threshold`, for each threshold."""
    said = scores >= thresholds[:, None]
    return 2 * (said & truth.astype(bool)).sum(axis=1) / np.maximum(said.sum(axis=1) + truth.sum(), 1)


def balanced_threshold(scores: Array, truth: Array, weights: Array | None = None) -> float:
    """The threshold with the best BAC2: sensitivity and specificity together nearest to 1."""
    order = np.argsort(-scores, kind="stable")
    weights, truth = (np.ones(len(scores)) if weights is None else weights)[order], truth[order].astype(bool)
    hits, false = (weights * truth).cumsum(), (weights * ~truth).cumsum()
    distance = np.hypot(1 - hits / max(hits[-1], 1e-12), false / max(false[-1], 1e-12))
    return float(scores[order][distance.argmin()])

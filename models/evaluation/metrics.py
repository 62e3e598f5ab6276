"""Measures of ranking and of decisions, for one class at a time. Each argument has one value for each example."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_curve

from casa.conventions import Array

UNINFORMED_THRESHOLD = 0.5


def average_precision(scores: Array, truth: Array, weights: Array | None = None) -> float:
    """The precision at each threshold, weighted by the recall that it adds. NaN without a positive."""
    if not truth.any():
        return float("nan")
    return float(average_precision_score(truth.astype(bool), scores, sample_weight=weights))


def f_at(scores: Array, truth: Array, thresholds: Array) -> Array:
    """[thresholds]: F = 2 hits / (said + true) of `scores >= threshold`."""
    said = scores >= thresholds[:, None]
    hits = (said & truth.astype(bool)).sum(axis=1)
    return 2 * hits / np.maximum(said.sum(axis=1) + truth.sum(), 1)


def balanced_threshold(scores: Array, truth: Array, weights: Array | None = None) -> float:
    """The score with the best BAC2 as a threshold: the least √(miss rate² + false alarm rate²)."""
    if not truth.any():
        return UNINFORMED_THRESHOLD
    if truth.all():
        return float(scores.min())
    curve = roc_curve(truth.astype(bool), scores, sample_weight=weights, drop_intermediate=False)
    false_rate, hit_rate, thresholds = (values[1:] for values in curve)  # the first threshold is infinite
    return float(thresholds[np.hypot(1 - hit_rate, false_rate).argmin()])

"""Fusion weights, thresholds and scores of a detector, all from validation data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from casa.conventions import Array
from casa.knowledge_sources.fusion import class_terms, stream_terms, weigh
from casa.models.metrics import average_precision, balanced_threshold, f_at

_THRESHOLDS = np.linspace(0.1, 0.9, 33)


@dataclass(frozen=True)
class Outcome:
    """Logits and targets of one block; row 0 is the mixture. A target of NaN is not judged."""

    logits: Array
    """[1 + streams, classes]."""
    targets: Array


def calibrate(outcomes: list[Outcome], classes: list[str]) -> dict[str, Any]:
    terms = [class_terms(each.logits[0], each.logits[1:]) for each in outcomes]
    truth = np.array([each.targets[0] for each in outcomes])
    with_streams = [each for each in outcomes if len(each.logits) > 1]
    by_stream = np.concatenate([stream_terms(each.logits[0], each.logits[1:]) for each in with_streams])
    stream_truth = np.concatenate([each.targets[1:] for each in with_streams])
    both = np.array([each for rule, each in terms if rule == "classes"])
    alone = np.array([each.logits[0, :, None] for each in outcomes])
    fusion = {
        "classes": _logistic(both, np.array([each.targets[0] for each in with_streams])),
        "mixture": _logistic(alone, truth),
        "streams": _logistic(by_stream, stream_truth),
    }
    scores = np.array([weigh(each, fusion[rule]) for rule, each in terms])
    stream_scores = weigh(by_stream, fusion["streams"])
    precisions = {
        "mixture_map": _precisions(alone[..., 0], truth),
        "stream_map": _precisions(stream_scores, stream_truth),
        "map": _precisions(scores, truth),
    }
    return {
        "classes": classes,
        "fusion": fusion,
        "class_thresholds": _thresholds(scores, truth),
        "label_thresholds": _thresholds(stream_scores, stream_truth),
        "balanced_thresholds": [balanced_threshold(*pair) for pair in _by_class(stream_scores, stream_truth)],
        "scores": {name: round(float(np.nanmean(values)), 4) for name, values in precisions.items()}
        | {"ap": dict(zip(classes, np.nan_to_num(precisions["map"]).round(2).tolist(), strict=True))},
    }


def _by_class(scores: Array, truth: Array) -> list[tuple[Array, Array]]:
    return [(each[~np.isnan(true)], true[~np.isnan(true)]) for each, true in zip(scores.T, truth.T, strict=True)]


def _precisions(scores: Array, truth: Array) -> list[float]:
    return [average_precision(*pair) for pair in _by_class(scores, truth)]


def _logistic(terms: Array, truth: Array) -> list[float]:
    """Weights, and last the bias, for terms [..., n] and targets [...]."""
    judged = ~np.isnan(truth)
    inputs, targets = np.c_[terms[judged], np.ones(judged.sum())], truth[judged]

    def loss(weights: Array) -> tuple[float, Array]:
        logits = inputs @ weights
        errors = np.exp(-np.logaddexp(0, -logits)) - targets
        return (np.logaddexp(0, logits) - targets * logits).sum() + weights @ weights, errors @ inputs + 2 * weights

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x.round(4).tolist()


def _thresholds(scores: Array, truth: Array) -> list[float]:
    """Each class's best for F, held near the best for all: a class has only a few validation clips."""
    curves = np.array([f_at(*pair, _THRESHOLDS) for pair in _by_class(scores, truth)])
    shared = _THRESHOLDS[curves.mean(axis=0).argmax()]
    return _THRESHOLDS[(curves - 2 * (_THRESHOLDS - shared) ** 2).argmax(axis=1)].round(3).tolist()

"""Fusion weights, thresholds and scores of a detector, all from validation data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from casa.conventions import Array
from casa.knowledge_sources.identification.fusion import (
    RULES,
    class_rule,
    class_terms,
    fused_logits,
    probability,
    weigh,
)
from casa.models.evaluation.metrics import average_precision, balanced_threshold, f_at

_THRESHOLDS = np.linspace(0.1, 0.9, 33)


@dataclass(frozen=True)
class Outcome:
    """One block's terms, and its targets [1 + streams, classes], the mixture first. NaN is not judged."""

    terms: Array
    targets: Array


def calibrate(outcomes: list[Outcome], classes: list[str]) -> dict[str, Any]:
    truth = np.array([each.targets[0] for each in outcomes])
    alone = np.array([each.terms[0, :, :2] for each in outcomes])
    by_stream = np.concatenate([each.terms[1:] for each in outcomes])
    stream_truth = np.concatenate([each.targets[1:] for each in outcomes])
    fusion = {"mixture": fit_logistic(alone, truth), "streams": fit_logistic(by_stream, stream_truth)}
    stream_weights, with_streams = np.array(fusion["streams"]), [len(each.terms) > 1 for each in outcomes]
    joined = np.concatenate([class_terms(each.terms, weigh(each.terms[1:], stream_weights)) for each in outcomes])
    fusion["classes"] = fit_logistic(joined[with_streams, :, :3], truth[with_streams])
    fused = [
        probability(fused_logits(each.terms, stream_weights, np.array(fusion[class_rule(each.terms)])))
        for each in outcomes
    ]
    scores, stream_scores = np.array([each[0] for each in fused]), np.concatenate([each[1:] for each in fused])
    present = np.concatenate([np.broadcast_to(each.targets[:1], each.targets[1:].shape) for each in outcomes]) != 0
    label_thresholds = _thresholds(stream_scores, stream_truth)
    precisions = {
        "mixture_map": _precisions(alone[..., 0], truth),
        "stream_map": _precisions(stream_scores, stream_truth),
        "map": _precisions(scores, truth),
    }
    return {
        "classes": classes,
        "fusion": fusion,
        "class_thresholds": _thresholds(scores, truth),
        "label_thresholds": label_thresholds,
        "balanced_thresholds": list(map(_balanced, stream_scores.T, stream_truth.T, present.T)),
        "balanced_class_thresholds": _balanced_alone(scores, truth),
        "confusion": _confusion(stream_scores, stream_truth, label_thresholds),
        "scores": {name: round(float(np.nanmean(values)), 4) for name, values in precisions.items()}
        | {"ap": _named(precisions["map"], classes)},
    }


def calibrate_alone(logits: Array, truth: Array, elsewhere: Array, classes: list[str]) -> dict[str, Any]:
    """For a detector whose logits [n, classes] are only rescaled. `elsewhere` marks the class in another stream."""
    slope, bias = fit_logistic(logits[..., None], truth)
    scores = probability(slope * logits + bias)
    thresholds, precisions, judged = _thresholds(scores, truth), _precisions(scores, truth), ~np.isnan(truth)
    columns = zip(scores.T, truth.T, elsewhere.T, judged.T, strict=True)
    balanced = [_balanced(each[rows], true[rows], (near | (true == 1))[rows]) for each, true, near, rows in columns]
    return {
        "classes": classes,
        "fusion": {rule: [slope, *[0] * (terms - 1), bias] for rule, terms in RULES.items()},
        "class_thresholds": thresholds,
        "label_thresholds": thresholds,
        "balanced_thresholds": balanced,
        "balanced_class_thresholds": balanced,
        "scores": {"map": round(float(np.nanmean(precisions)), 4), "ap": _named(precisions, classes)},
    }


def _named(precisions: list[float], classes: list[str]) -> dict[str, float]:
    """Of the classes that validation met."""
    return {name: round(each, 2) for name, each in zip(classes, precisions, strict=True) if not np.isnan(each)}


def _balanced_alone(scores: Array, truth: Array) -> list[float]:
    return [round(balanced_threshold(*pair), 4) for pair in _by_class(scores, truth)]


def _confusion(scores: Array, truth: Array, thresholds: list[float]) -> list[list[int]]:
    """Blocks by a stream's true class and its label. The last row and column are for none."""
    classes, single = len(thresholds), truth.sum(axis=1) <= 1
    true, said = (
        np.c_[each, np.full(len(each), 1e-9)].argmax(axis=1) for each in (truth, scores * (scores >= thresholds))
    )
    counts = np.bincount((true * (classes + 1) + said)[single], minlength=(classes + 1) ** 2)
    return counts.reshape(classes + 1, -1).tolist()


def _by_class(scores: Array, truth: Array) -> list[tuple[Array, Array]]:
    return [(each[~np.isnan(true)], true[~np.isnan(true)]) for each, true in zip(scores.T, truth.T, strict=True)]


def _balanced(scores: Array, truth: Array, present: Array) -> float:
    """As in the thesis, the negatives with the class in another stream weigh as much as all the rest."""
    leaky = present & (truth == 0)
    weights = np.where(leaky, (~present).sum() / max(1, leaky.sum()), 1)
    return round(balanced_threshold(scores, truth, weights), 4)


def _precisions(scores: Array, truth: Array) -> list[float]:
    return [average_precision(*pair) for pair in _by_class(scores, truth)]


def fit_logistic(terms: Array, truth: Array, importance: Array | float = 1.0) -> list[float]:
    """Weights, and last the bias, for terms [..., n] and targets [...], each of which counts its `importance`."""
    judged = ~np.isnan(truth)
    inputs, targets = np.c_[terms[judged], np.ones(judged.sum())], truth[judged]
    counts = np.broadcast_to(importance, truth.shape)[judged]

    def loss(weights: Array) -> tuple[float, Array]:
        logits = inputs @ weights
        errors, losses = probability(logits) - targets, np.logaddexp(0, logits) - targets * logits
        return counts @ losses + weights @ weights, (counts * errors) @ inputs + 2 * weights

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x.round(4).tolist()


def _thresholds(scores: Array, truth: Array) -> list[float]:
    """Each class's best for F, held near the best for all: a class has only a few validation clips."""
    curves = np.array([f_at(*pair, _THRESHOLDS) for pair in _by_class(scores, truth)])
    shared = _THRESHOLDS[curves.mean(axis=0).argmax()]
    return _THRESHOLDS[(curves - 2 * (_THRESHOLDS - shared) ** 2).argmax(axis=1)].round(3).tolist()

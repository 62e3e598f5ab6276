"""Fusion weights, thresholds and scores of a detector's single blocks, all from validation data."""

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
_PULL_TO_SHARED = 2.0
"""The F that a class's threshold must gain for each squared unit that it lies from the one that is best for all."""


@dataclass(frozen=True)
class Outcome:
    """One block's terms, and its targets [1 + streams, classes], the mixture first. NaN is not judged."""

    terms: Array
    targets: Array


def choose_thresholds(outcomes: list[Outcome], classes: list[str]) -> dict[str, Any]:
    """The metadata of a detector that hears both the mixture and the streams."""
    truth = np.array([each.targets[0] for each in outcomes])
    stream_truth = np.concatenate([each.targets[1:] for each in outcomes])
    fusion = _fit_fusion(outcomes, truth, stream_truth)
    weights = {rule: np.array(each) for rule, each in fusion.items()}
    fused = [fused_logits(each.terms, weights["streams"], weights[class_rule(each.terms)]) for each in outcomes]
    scores = probability(np.array([each[0] for each in fused]))
    stream_scores = probability(np.concatenate([each[1:] for each in fused]))
    present = np.concatenate([np.broadcast_to(each.targets[:1], each.targets[1:].shape) for each in outcomes]) != 0
    label_thresholds = _thresholds(stream_scores, stream_truth)
    precisions = {
        "mixture_map": _precisions(np.array([each.terms[0, :, 0] for each in outcomes]), truth),
        "stream_map": _precisions(stream_scores, stream_truth),
        "map": _precisions(scores, truth),
    }
    means = {name: round(float(np.nanmean(values)), 4) for name, values in precisions.items()}
    return {
        "classes": classes,
        "fusion": fusion,
        "class_thresholds": _thresholds(scores, truth),
        "label_thresholds": label_thresholds,
        "balanced_thresholds": list(map(_balanced, stream_scores.T, stream_truth.T, present.T, strict=True)),
        "balanced_class_thresholds": [round(balanced_threshold(*pair), 4) for pair in _by_class(scores, truth)],
        "confusion": _confusion(stream_scores, stream_truth, label_thresholds),
        "scores": means | {"ap": _named(precisions["map"], classes)},
    }


def _fit_fusion(outcomes: list[Outcome], truth: Array, stream_truth: Array) -> dict[str, list[float]]:
    """The weights of each of `fusion.RULES`."""
    alone = np.array([each.terms[0, :, : RULES["mixture"]] for each in outcomes])
    of_streams = fit_logistic(np.concatenate([each.terms[1:] for each in outcomes]), stream_truth)
    joined = np.concatenate([class_terms(each.terms, weigh(each.terms[1:], np.array(of_streams))) for each in outcomes])
    with_streams = [len(each.terms) > 1 for each in outcomes]
    of_classes = fit_logistic(joined[with_streams, :, : RULES["classes"]], truth[with_streams])
    return {"mixture": fit_logistic(alone, truth), "streams": of_streams, "classes": of_classes}


def choose_thresholds_alone(logits: Array, truth: Array, elsewhere: Array, classes: list[str]) -> dict[str, Any]:
    """For a detector whose logits [n, classes] are only rescaled. `elsewhere` marks the class in another stream."""
    slope, bias = fit_logistic(logits[..., None], truth)
    scores = probability(slope * logits + bias)
    thresholds = _thresholds(scores, truth)
    precisions = _precisions(scores, truth)
    columns = zip(scores.T, truth.T, elsewhere.T, ~np.isnan(truth).T, strict=True)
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


def fit_logistic(terms: Array, truth: Array, importance: Array | float = 1.0) -> list[float]:
    """Weights, and last the bias, for terms [..., n] and targets [...], each of which counts its `importance`.

    They minimise Σ importance · cross-entropy + |weights|². Unlike scikit-learn's, this fit also works when a tiny
    validation set has only one kind of target.
    """
    judged = ~np.isnan(truth)
    inputs = np.c_[terms[judged], np.ones(judged.sum())]
    targets = truth[judged]
    counts = np.broadcast_to(importance, truth.shape)[judged]

    def loss(weights: Array) -> tuple[float, Array]:
        logits = inputs @ weights
        losses = np.logaddexp(0, logits) - targets * logits
        errors = probability(logits) - targets
        return counts @ losses + weights @ weights, (counts * errors) @ inputs + 2 * weights

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x.round(4).tolist()


def _named(precisions: list[float], classes: list[str]) -> dict[str, float]:
    """Of the classes that validation met."""
    return {name: round(each, 2) for name, each in zip(classes, precisions, strict=True) if not np.isnan(each)}


def _confusion(scores: Array, truth: Array, thresholds: list[float]) -> list[list[int]]:
    """Blocks by a stream's true class and its label. The last row and column are for none."""
    none = len(thresholds)
    single = truth.sum(axis=1) <= 1
    passed = np.where(scores >= thresholds, scores, 0)
    true, said = (np.where(each.any(axis=1), each.argmax(axis=1), none)[single] for each in (truth, passed))
    counts = np.zeros((none + 1, none + 1), int)
    np.add.at(counts, (true, said), 1)
    return counts.tolist()


def _by_class(scores: Array, truth: Array) -> list[tuple[Array, Array]]:
    return [(each[~np.isnan(true)], true[~np.isnan(true)]) for each, true in zip(scores.T, truth.T, strict=True)]


def _balanced(scores: Array, truth: Array, present: Array) -> float:
    """As in the thesis, the negatives with the class in another stream weigh as much as all the rest."""
    leaky = present & (truth == 0)
    weights = np.where(leaky, (~present).sum() / max(1, leaky.sum()), 1)
    return round(balanced_threshold(scores, truth, weights), 4)


def _precisions(scores: Array, truth: Array) -> list[float]:
    return [average_precision(*pair) for pair in _by_class(scores, truth)]


def _thresholds(scores: Array, truth: Array) -> list[float]:
    """Each class's best for F, held near the best for all: a class has only a few validation clips."""
    curves = np.array([f_at(*pair, _THRESHOLDS) for pair in _by_class(scores, truth)])
    shared = _THRESHOLDS[curves.mean(axis=0).argmax()]
    return _THRESHOLDS[(curves - _PULL_TO_SHARED * (_THRESHOLDS - shared) ** 2).argmax(axis=1)].round(3).tolist()

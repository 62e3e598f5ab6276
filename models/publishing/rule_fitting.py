"""The weights and thresholds of one naming rule, from the evidence on sounds whose truth is known."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from casa.conventions import BLOCK_SECONDS, Array
from casa.knowledge_sources.identification.fusion import probability
from casa.knowledge_sources.identification.rules import NO_SOUND_LOGIT, Rule, Rules, class_terms, kind_probabilities
from casa.models.evaluation.metrics import average_precision
from casa.models.publishing.thresholds import fit_logistic
from casa.models.training.hearings import NO_SOUND, Hearings
from casa.models.training.recipe import NamingRecipe

CAUTIONS = (2.0, 2.5, 3.0)
"""Logits. With less, a sound's first block gets labels that are likelier wrong than right."""
THRESHOLDS = np.arange(-1.5, 4.01, 0.1)
"""Logits. A label with a score under 0.18 would puzzle a reader, however little it costs here."""
TAG_THRESHOLDS = np.arange(0.2, 0.91, 0.025)
SOFTNESS = 0.3
"""Logits over which a sound near a threshold counts in part, so that no single clip decides."""
OWN_RECALL = 0.4
"""How much a class's own few clips count beside those of all classes."""
PROMPTNESS = 0.4
"""How much it counts that a sound has its label in every block, beside that it gets it at all."""


def fit_rule(
    heard: Hearings, witnesses: list[int], rules: Rules, recipe: NamingRecipe
) -> tuple[Rule, Array, dict[str, Any]]:
    """The rule for some of the witnesses, its logits [rows, classes], and its scores on these same rows."""
    of_sources = heard.life != NO_SOUND
    alone = of_sources & (heard.sound != NO_SOUND)
    kind_logits = heard.kind_logits[:, witnesses]
    kind_weights, kind_biases = _fit_kinds(
        kind_logits[alone], heard.sound_kinds[heard.sound[alone]], recipe.bias_penalty
    )
    kinds = kind_probabilities(kind_logits, kind_weights, kind_biases)
    terms = class_terms(heard.class_logits[:, witnesses], heard.latest, kinds @ rules.of_class, heard.age)
    class_weights = np.array(
        fit_logistic(terms[of_sources].swapaxes(1, 2), heard.holds_class[of_sources].astype(float))
    )
    logits = class_weights[:-1] @ terms + class_weights[-1]
    costs = recipe.false_cost * np.where(np.isin(rules.classes, recipe.urgent), recipe.urgent_cost, 1)
    trials = [_choose_thresholds(heard, logits, caution, rules, costs) for caution in CAUTIONS]
    _, caution, thresholds, scores = max(trials, key=lambda trial: trial[0])
    tag_threshold, tag_scores = _choose_tag_threshold(heard, kinds, rules, recipe.tag_precision)
    rule = Rule(
        kind_weights=kind_weights.round(4).tolist(),
        kind_biases=kind_biases.round(3).tolist(),
        class_weights=class_weights.tolist(),
        thresholds=thresholds.round(2).tolist(),
        caution=caution,
        tag_threshold=tag_threshold,
    )
    return rule, logits, scores | tag_scores


def fit_block_weights(heard: Hearings, logits: Array) -> tuple[list[float], float]:
    """How a block's `classes` follow from the detector's logit and the best sound's, and their mean precision."""
    best = np.full(heard.block_logits.shape, NO_SOUND_LOGIT)
    np.maximum.at(best, heard.block[heard.active], logits[heard.active])
    terms = np.stack([heard.block_logits, best], axis=-1)
    weights = fit_logistic(terms, heard.block_truth)
    columns = zip((terms @ weights[:-1]).T, heard.block_truth.T, strict=True)
    precisions = [average_precision(scores[~np.isnan(truth)], truth[~np.isnan(truth)]) for scores, truth in columns]
    return weights, round(float(np.nanmean(precisions)), 3)


def _fit_kinds(logits: Array, truth: Array, penalty: float) -> tuple[Array, Array]:
    """The witnesses' weights and the kinds' biases with the least cross-entropy, from [rows, witnesses, kinds]."""
    rows, witnesses, kinds = logits.shape
    is_true = np.eye(kinds)[truth]

    def loss(parameters: Array) -> tuple[float, Array]:
        weights, biases = np.split(parameters, [witnesses])
        said = kind_probabilities(logits, weights, biases)
        errors = (said - is_true) / rows
        value = -np.log((said * is_true).sum(axis=1) + 1e-12).mean() + penalty * biases @ biases
        return float(value), np.r_[np.einsum("rk,rwk->w", errors, logits), errors.sum(axis=0) + 2 * penalty * biases]

    first_guess = np.r_[np.full(witnesses, 1 / witnesses), np.zeros(kinds)]
    weights, biases = np.split(minimize(loss, first_guess, jac=True, method="L-BFGS-B").x, [witnesses])
    return weights, biases


def _choose_thresholds(
    heard: Hearings, logits: Array, caution: float, rules: Rules, costs: Array
) -> tuple[float, float, Array, dict[str, Any]]:
    """For each class the threshold with the best recall less the cost of its false labels; first the sum of those."""
    margins = logits - (caution * BLOCK_SECONDS / heard.age * heard.active)[:, None]
    margins = np.where(margins == margins.max(axis=1, keepdims=True), margins, -np.inf)  # a source has one label
    of_sources = heard.life != NO_SOUND
    life_peaks = _peaks(margins[of_sources], heard.life[of_sources], heard.life.max() + 1)
    life_holds = _peaks(heard.holds_class[of_sources], heard.life[of_sources], len(life_peaks)) > 0
    alone = of_sources & (heard.sound != NO_SOUND)
    sound_peaks = _peaks(margins[alone], heard.sound[alone], len(heard.sound_kinds))
    is_class = rules.of_class[heard.sound_kinds] > 0
    classes = range(len(rules.classes))
    found = np.array([_share_above(sound_peaks[is_class[:, each], each]) for each in classes])
    sounding = heard.holds_class & (of_sources & heard.active)[:, None]
    labelled = np.array([_share_above(margins[sounding[:, each], each]) for each in classes])
    false = np.array([_count_above(life_peaks[~life_holds[:, each], each]) for each in classes]) / len(is_class)
    recall = (1 - PROMPTNESS) * found + PROMPTNESS * labelled
    recall = OWN_RECALL * recall + (1 - OWN_RECALL) * recall.mean(axis=0)
    worth = recall / len(classes) - costs[:, None] * false
    best = worth.argmax(axis=1)
    scores = {
        "found": round(float(found[classes, best].mean()), 3),
        "false_labels": round(float(false[classes, best].sum()), 3),
        "found_by_class": dict(zip(rules.classes, found[classes, best].round(2).tolist(), strict=True)),
    }
    return float(worth[classes, best].sum()), caution, THRESHOLDS[best], scores


def _peaks(values: Array, groups: Array, count: int) -> Array:
    """[count, classes]: the highest of each group's rows."""
    peaks = np.full((count, values.shape[1]), -np.inf)
    np.maximum.at(peaks, groups, values)
    return peaks


def _count_above(values: Array) -> Array:
    """[thresholds]."""
    return probability((values[np.isfinite(values), None] - THRESHOLDS) / SOFTNESS).sum(axis=0)


def _share_above(values: Array) -> Array:
    return _count_above(values) / max(1, len(values))


def _choose_tag_threshold(
    heard: Hearings, kinds: Array, rules: Rules, precision: float
) -> tuple[float, dict[str, Any]]:
    """The lowest probability at which that share of the tags is right, by each sound's oldest life."""
    alone = np.flatnonzero((heard.life != NO_SOUND) & (heard.sound != NO_SOUND))
    by_age = alone[np.argsort(heard.age[alone], kind="stable")]
    last_rows = list({heard.sound[row]: row for row in by_age}.values())
    said, true = kinds[last_rows].argmax(axis=1), heard.sound_kinds[heard.sound[last_rows]]
    sure = kinds[last_rows].max(axis=1)
    tags = np.array([kind.tag or "" for kind in rules.kinds])
    right = tags[said] == tags[true]
    everyday = np.array([kind.tag is not None and kind.label is None for kind in rules.kinds])[said]
    known = tags[true] != ""  # one of the odds and ends may well deserve the tag that it gets
    given = everyday & known & (sure >= TAG_THRESHOLDS[:, None])
    precise = (given & right).sum(axis=1) >= precision * given.sum(axis=1)
    threshold = round(float(TAG_THRESHOLDS[precise].min(initial=TAG_THRESHOLDS[-1])), 3)
    recalls = {tag: (right & (sure >= threshold))[tags[true] == tag].mean() for tag in np.unique(tags[true]) if tag}
    by_tag = {str(tag): round(float(recall), 2) for tag, recall in recalls.items()}
    return threshold, {"tags_right": round(float(np.mean(list(by_tag.values()) or [0])), 3), "right_by_tag": by_tag}

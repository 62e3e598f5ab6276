"""From the evidence on one sound to its label and its tag."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array
from casa.hypotheses import Kind
from casa.knowledge_sources.identification.evidence import TAGGER, Life
from casa.knowledge_sources.identification.names import lineage
from casa.knowledge_sources.identification.rules import (
    Rules,
    class_terms,
    kind_probabilities,
    rule_name,
    stacked_testimony,
)
from casa.knowledge_sources.identification.tag_map import TagMap

SINGLE_BLOCK_CAUTION = 1.0
"""Logits."""


@dataclass(frozen=True)
class Judgement:
    """What the rules make of one sound so far."""

    logits: Array
    """[classes]."""
    thresholds: Array
    """[classes]: the logits that a label needs at this age."""
    kinds: Array
    """[kinds] probabilities."""
    tag_threshold: float


def judge(life: Life, rules: Rules, tags: TagMap | None, unseparated: bool) -> Judgement | None:
    """None if the rules have no weights for the witnesses that have heard it.

    Without directions the sounds are `unseparated`, and the loudest wins among the kinds. The detector's logit for
    each class in the latest block then counts too.
    """
    testimony = life.testimony
    if not (rule := rules.by_witnesses.get(rule_name(testimony))):
        return None
    kind_weights, kind_biases, class_weights, thresholds = rule.arrays
    class_logits, kind_logits, latest = in_rule_terms(testimony, life.latest, rules, tags)
    kinds = kind_probabilities(kind_logits, kind_weights, kind_biases + life.sounder.logits * rules.is_sounder)
    terms = class_terms(class_logits, latest, kinds @ rules.of_class, life.age)
    logits = class_weights[:-1] @ terms + class_weights[-1]
    if unseparated and life.latest is not None:
        logits = np.maximum(logits, latest - SINGLE_BLOCK_CAUTION)
    caution = rule.caution * BLOCK_SECONDS / life.age if life.active else 0.0
    return Judgement(logits, thresholds + caution, kinds, rule.tag_threshold)


def in_rule_terms(
    testimony: Mapping[str, Array], latest: Array | None, rules: Rules, tags: TagMap | None
) -> tuple[Array, Array, Array]:
    """The witnesses' logits [witnesses, classes] and [witnesses, kinds], and the detector's latest [classes]."""
    classes = len(rules.classes)
    if tags and TAGGER in testimony:
        testimony = {**testimony, TAGGER: tags.as_testimony(testimony[TAGGER], rules.reading)}
    said = stacked_testimony(testimony, classes, len(rules.kinds))
    return said[:, :classes], said[:, classes:], np.zeros(classes) if latest is None else latest[:classes]


class TagChooser:
    """Gives the narrowest tag that is sure and that agrees with the label."""

    def __init__(self, kinds: tuple[Kind, ...]) -> None:
        self._kinds = kinds
        self._lineages = [lineage(kind.tag) for kind in kinds]
        names = {name for each in self._lineages for name in each}
        self._under = {name: np.array([name in each for each in self._lineages], float) for name in names}
        self._with_label = {label: np.array([each.label == label for each in kinds], float) for label, _ in kinds}

    def candidates(
        self, kinds: Array, label: str | None, tags: TagMap | None = None, tagger_said: Array | None = None
    ) -> list[tuple[str, float]]:
        """Tags with their probabilities, from the narrowest to the widest, and last a tagger's own best.

        A sound with a label takes a tag of that class. One without takes no class's tag, since a `siren` that is not
        sure enough to be an `alarm` is not sure at all.
        """
        if label not in self._with_label:
            return []
        shares = kinds * self._with_label[label]
        if label:
            shares /= shares.sum() + 1e-30
        best = int(shares.argmax())
        chain = [(name, float(shares @ self._under[name])) for name in self._lineages[best]]
        if not tags or tagger_said is None:
            return chain
        own = self._kinds[best].tag
        of_best = [name for name, _ in tags.sure_tags(tagger_said, np.arange(len(shares)) == best)]
        narrower = [(name, float(shares[best])) for name in of_best if own is None or own in lineage(name)[1:]]
        return narrower[:1] + chain + tags.sure_tags(tagger_said, self._with_label[label] > 0)[:1]

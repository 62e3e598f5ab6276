"""The fitted rules that turn a sound's evidence into probabilities, and the thresholds for naming it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import ValidationError, model_validator

from casa.config import Settings
from casa.conventions import BLOCK_SECONDS, Array
from casa.errors import CasaError
from casa.hypotheses import Kind
from casa.knowledge_sources.identification import sounders
from casa.knowledge_sources.identification.yamnet import FEATURES

LARGEST_FILE = 10_000_000
NO_SOUND_LOGIT = -7.0
"""What stands for the best sound's logit in a block without any."""
_LEAST_PROBABILITY = 1e-4


class Rule(Settings):
    """How one set of witnesses is weighed. All classes share the weights, since each has few validation clips."""

    kind_weights: list[float]
    """One for each witness."""
    kind_biases: list[float]
    class_weights: list[float]
    """One for each of `class_terms`, and last the bias."""
    thresholds: list[float]
    """For each class, the logit from which it is given as a label."""
    caution: float
    """Logits added to the thresholds in a sound's first block, and 1/n of them in its nth, while it may still go on."""
    tag_threshold: float
    """The probability from which a tag is given."""

    @cached_property
    def arrays(self) -> tuple[Array, ...]:
        """The four lists, as arrays."""
        return tuple(map(np.array, (self.kind_weights, self.kind_biases, self.class_weights, self.thresholds)))


class Reading(Settings):
    """What is added to each kind's logit, as a linear function of a tagger's features."""

    weights: list[list[float]]
    """[features, kinds]."""
    biases: list[float]

    @cached_property
    def arrays(self) -> tuple[Array, Array]:
        """The two lists, as arrays."""
        return np.array(self.weights, np.float32), np.array(self.biases, np.float32)

    def correction(self, features: Array) -> Array:
        """[kinds], from [features]."""
        weights, biases = self.arrays
        return features @ weights + biases


class Rules(Settings):
    """The content of a rules file, which `casa train naming` writes."""

    version: Literal[1] = 1
    kind: Literal["naming"] = "naming"
    classes: tuple[str, ...]
    kinds: tuple[Kind, ...]
    by_witnesses: dict[str, Rule]
    """By `rule_name`."""
    reading: Reading | None = None
    """Only rules that cover a tagger have one."""
    block_weights: list[float] = []  # noqa: RUF012
    """For a block's `classes`: of the detector's logit, of the best sound's, and the bias."""
    scores: dict[str, Any] = {}  # noqa: RUF012
    recipe: dict[str, Any] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        kinds = len(self.kinds)
        for name, rule in self.by_witnesses.items():
            witnesses = len(name.split("+"))
            sizes = tuple(map(len, rule.arrays))
            if sizes != (witnesses, kinds, 2 * (witnesses + 2) + 2, len(self.classes)):
                raise ValueError(f"the sizes of the rule '{name}' do not fit")
        if self.reading and [each.shape for each in self.reading.arrays] != [(FEATURES, kinds), (kinds,)]:
            raise ValueError("the sizes of the reading do not fit")
        return self

    @cached_property
    def is_sounder(self) -> Array:
        """[kinds]: 1 for that of a smoke alarm."""
        return np.array([kind.tag == sounders.TAG for kind in self.kinds], float)

    @cached_property
    def of_class(self) -> Array:
        """[kinds, classes]: 1 where a kind is of that class."""
        return np.array([[kind.label == name for name in self.classes] for kind in self.kinds], float)


def read_rules(path: Path) -> Rules:
    """From a JSON file."""
    if not path.is_file():
        raise CasaError(f"{path}: no such model file")
    try:
        with path.open("rb") as file:
            return Rules.model_validate_json(file.read(LARGEST_FILE))
    except ValidationError as error:
        raise CasaError(f"{path}: not a file of naming rules: {error.errors()[0]['msg']}") from error


def rule_name(witnesses: Iterable[str]) -> str:
    """As in `detector+second_look`."""
    return "+".join(witnesses)


def stacked_testimony(testimony: Mapping[str, Array], classes: int, kinds: int) -> Array:
    """[witnesses, classes + kinds]. Classes that were added to a detector later are left out."""
    return np.array([np.concatenate([each[:classes], each[-kinds:]]) for each in testimony.values()])


def kind_probabilities(kind_logits: Array, weights: Array, biases: Array) -> Array:
    """[..., kinds] = softmax(Σ weight · logits + bias), from the witnesses' logits [..., witnesses, kinds]."""
    logits = weights @ kind_logits + biases
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))  # scipy's softmax takes several times as long
    return odds / odds.sum(axis=-1, keepdims=True)


def class_terms(class_logits: Array, latest: Array, shares: Array, age: Array | float) -> Array:
    """[..., terms, classes]: what a class's logit is a weighted sum of.

    The terms are each witness's mean logit [..., witnesses, classes], the detector's `latest` logit [..., classes],
    and the log odds of the `shares` [..., classes] that the class has among the kinds. Each comes again divided by the
    sound's `age` in blocks, as does a 1, because a young sound is judged differently.
    """
    odds = (shares + _LEAST_PROBABILITY) / (1 - shares + _LEAST_PROBABILITY)
    terms = np.concatenate([class_logits, latest[..., None, :], np.log(odds)[..., None, :]], axis=-2)
    youth = (BLOCK_SECONDS / np.asarray(age))[..., None, None]
    return np.concatenate([terms, terms * youth, np.ones_like(terms[..., :1, :]) * youth], axis=-2)

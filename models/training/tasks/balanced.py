"""What the thesis's detectors share: a loss in which each class's positives weigh as much as its negatives."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.conventions import MAX_SOURCES, Array
from casa.knowledge_sources.thesis.features import FEATURES
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.training.aids import Aids
from casa.models.training.recipe import ClassesRecipe
from casa.models.training.tasks.task import Example, Task, joined

ABSENT, POSITIVE, ELSEWHERE, UNJUDGED = range(4)
"""The kinds of sample. `ELSEWHERE` is a stream without the class while another stream has it."""


def kinds_of(labels: Array, present: Array | bool = False) -> Array:
    negative = np.where(present, ELSEWHERE, ABSENT)
    return np.where(np.isnan(labels), UNJUDGED, np.where(labels == 1, POSITIVE, negative)).astype(np.int8)


def labels_of(kinds: Array) -> Array:
    return np.where(kinds == UNJUDGED, np.nan, kinds == POSITIVE)


class Balance(nn.Module):
    """Within each kind of sample, the scenes of each number of sources weigh the same."""

    table: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(classes, UNJUDGED + 1, MAX_SOURCES + 1))

    def _cells(self, examples: list[Example]) -> tuple[Tensor, Tensor, Tensor]:
        sources = np.repeat([each["sources"] for each in examples], [len(each["kinds"]) for each in examples])
        kinds = joined(examples, "kinds").long()
        return torch.arange(kinds.shape[1]), kinds, torch.as_tensor(sources)[:, None]

    def fit(self, examples: list[Example]) -> None:
        cells = self._cells(examples)
        seen = torch.zeros_like(self.table).index_put(cells, torch.tensor(1.0), accumulate=True)
        seen[:, UNJUDGED] = 0
        # A cell with a handful of samples must not get a whole share of the weight.
        weights = (seen.sum(dim=2, keepdim=True) > 0) / (seen + 0.05 * seen.sum(dim=2, keepdim=True) + 1e-6)
        weights /= (weights * seen).sum(dim=2, keepdim=True) + 1e-6
        weights[:, [ABSENT, ELSEWHERE]] /= 1 + (seen[:, ELSEWHERE].sum(dim=1) > 0)[:, None, None]
        self.table = weights * len(cells[1]) / 2

    def forward(self, logits: Tensor, examples: list[Example]) -> Tensor:
        """The loss of logits [samples, models, classes], summed over models and classes."""
        cells = self._cells(examples)
        targets = (cells[1] == POSITIVE).float()[:, None].expand_as(logits)
        errors = functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="none")
        return (errors.sum(dim=1) * self.table[cells]).sum(dim=1).mean()


class BalancedTask(Task):
    """An example has `kinds` [samples, classes], and its number of `sources`."""

    features = FEATURES

    def __init__(self, recipe: ClassesRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.classes = corpus.classes(recipe.classes)
        self.balance = Balance(len(self.classes))

    @staticmethod
    def judged(mixture: Mixture, kinds: Array) -> Example:
        return {"kinds": kinds, "sources": min(len(mixture.sounds), MAX_SOURCES)}

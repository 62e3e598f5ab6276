"""Training the thesis's source count on the preset's band localizer's output."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from casa.conventions import ACTIVE_WITHIN_DB, MAX_SOURCES
from casa.knowledge_sources.thesis.feature_count import COUNT_VECTOR, FeatureCount, count_vector, rounded_count
from casa.knowledge_sources.thesis.features import FEATURES
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.networks.linear import ElasticNet
from casa.models.training.aids import Aids
from casa.models.training.recipe import FeatureCountRecipe
from casa.models.training.tasks.task import Example, OneBlock, Task, joined

_OFFSETS = (-0.2, -0.1, 0.0, 0.1, 0.2, 0.3)
"""What may be added before rounding. The published system has 0.3."""


class FeatureCountTask(Task):
    """An elastic net that predicts the number of sources."""

    features = FEATURES
    reads = FeatureCount.needs

    def __init__(self, recipe: FeatureCountRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.network = self.regression = ElasticNet(COUNT_VECTOR, 1, recipe.strengths)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example:
        pages = self.pipeline.listen(mixture)
        counts = (mixture.activity_db >= -ACTIVE_WITHIN_DB).sum(axis=0).clip(max=MAX_SOURCES)
        return {"vectors": np.stack([count_vector(page) for page in pages]), "counts": counts}

    def prepare(self, examples: list[Example]) -> None:
        self.regression.standardise.fit(joined(examples, "vectors"))
        self.regression.intercepts.data += joined(examples, "counts").mean()

    def _errors(self, examples: list[Example]) -> Tensor:
        """[strengths] mean squares."""
        predictions = self.regression(joined(examples, "vectors"))[..., 0]
        return ((predictions - joined(examples, "counts")[:, None]) ** 2).mean(dim=0)

    def loss(self, examples: list[Example]) -> Tensor:
        return self._errors(examples).sum() / 2 + self.regression.penalty()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        errors, counts = self._errors(examples), joined(examples, "counts").numpy(force=True)
        self._chosen = self.regression.chosen([int(errors.argmin())])
        predictions = self._chosen(joined(examples, "vectors"))[:, 0].numpy(force=True)
        right, offset = max((float((rounded_count(predictions, each) == counts).mean()), each) for each in _OFFSETS)
        scores = {"count_right": round(right, 4), "rms_error": round(float(errors.min().sqrt()), 4)}
        return {"offset": offset, "scores": scores}

    def one_block(self) -> OneBlock:
        return OneBlock(self._chosen, {"vectors": torch.rand(1, COUNT_VECTOR)}, ["count"], {})

"""Training the thesis's Lasso detectors: on the mixture, and on the streams that its own pipeline makes."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from casa.conventions import Array
from casa.hypotheses import Masks, Modulation, Ratemap, Spectra, SpectralFeatures, Tracks
from casa.knowledge_sources.identification.detectors import active_masks
from casa.knowledge_sources.thesis.detectors import LassoDetector, StreamLassoDetector
from casa.knowledge_sources.thesis.features import BLOCK_VECTOR, STREAM_VECTOR, Window
from casa.models.data.corpus import Corpus
from casa.models.data.labels import class_labels, source_labels
from casa.models.data.mixtures import Mixture
from casa.models.networks.linear import ElasticNet
from casa.models.publishing.thresholds import choose_thresholds_alone
from casa.models.training.aids import Aids
from casa.models.training.pipeline import Pipeline
from casa.models.training.recipe import LassoRecipe, StreamLassoRecipe
from casa.models.training.targets import nearest_streams
from casa.models.training.tasks.balanced import ABSENT, ELSEWHERE, POSITIVE, BalancedTask, kinds_of, labels_of
from casa.models.training.tasks.task import Example, OneBlock, joined


class LassoTask(BalancedTask):
    """A linear model for each class and each strength of the penalty."""

    recipe: LassoRecipe
    reads: ClassVar[tuple[type, ...]] = LassoDetector.needs
    size = BLOCK_VECTOR

    def __init__(self, recipe: LassoRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.regression = ElasticNet(self.size, len(self.classes), recipe.strengths)
        self.network = nn.ModuleList([self.regression, self.balance])

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        window, vectors = Window(self.recipe.context), []
        for page in self.pipeline.listen(mixture):
            window.advance(page[Ratemap], page[Modulation], page[SpectralFeatures])
            vectors.append(window.block_vector())
        labels = class_labels(source_labels(mixture), mixture.is_class(self.classes))
        return {"vectors": np.stack(vectors)} | self.judged(mixture, kinds_of(labels))

    def prepare(self, examples: list[Example]) -> None:
        self.regression.standardise.fit(joined(examples, "vectors"))
        self.balance.fit(examples)

    def loss(self, examples: list[Example]) -> Tensor:
        return self.balance(self.regression(joined(examples, "vectors")), examples) + self.regression.penalty()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        """Each class takes the strength with the best BAC2."""
        vectors, kinds = joined(examples, "vectors"), np.concatenate([each["kinds"] for each in examples])
        said = self.regression(vectors).numpy(force=True) > 0

        def share(kind: int) -> Array:
            return (said & (kinds == kind)[:, None]).sum(axis=0) / np.maximum(1, (kinds == kind).sum(axis=0))

        false = (share(ABSENT) + share(ELSEWHERE)) / (1 + (kinds == ELSEWHERE).any(axis=0))
        self._chosen = self.regression.chosen(np.hypot(1 - share(POSITIVE), false).argmin(axis=0).tolist())
        logits = self._chosen(vectors).numpy(force=True)
        metadata = choose_thresholds_alone(logits, labels_of(kinds), kinds == ELSEWHERE, self.classes)
        metadata["scores"]["features_used"] = int(self._chosen.get_parameter("1.weight").count_nonzero(dim=1).median())
        return metadata | {"context": self.recipe.context}

    def one_block(self) -> OneBlock:
        return OneBlock(self._chosen, {"vectors": torch.rand(2, self.size)}, ["logits"], {"vectors": {0: "streams"}})


class StreamLassoTask(LassoTask):
    """Only the stream nearest to a source is positive."""

    recipe: StreamLassoRecipe
    reads = StreamLassoDetector.needs
    size = STREAM_VECTOR

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self._preset, self.reads, self.recipe.true_directions)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        by_source, is_class = source_labels(mixture), mixture.is_class(self.classes)
        present, window, vectors, kinds = class_labels(by_source, is_class) != 0, Window(), [], []
        for index, page in enumerate(self.pipeline.listen(mixture)):
            window.advance(page[Ratemap], page[Modulation])
            ids, masks = active_masks(page[Masks], page[Tracks], page[Spectra])
            held = np.where(nearest_streams(mixture, page, ids), by_source[:, index], 0)
            vectors.append(window.stream_vectors(masks))
            kinds.append(kinds_of(class_labels(held.T, is_class), present[index]))
        if not any(map(len, kinds)):
            return None
        return {"vectors": np.concatenate(vectors)} | self.judged(mixture, np.concatenate(kinds))

"""Training TS-TFGridNet, which hears the mixture and is told a class that is in it, and nothing else."""

import numpy as np
from torch import Tensor

from casa.knowledge_sources.segregation.gridnet import FEATURES, WINDOW
from casa.knowledge_sources.segregation.separation import normalised
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.networks.gridnet import GridNet
from casa.models.training.aids import Aids
from casa.models.training.recipe import GridNetRecipe
from casa.models.training.tasks.sound_estimation import SoundEstimation
from casa.models.training.tasks.task import Example, half


class GridNetTask(SoundEstimation):
    features = FEATURES
    window = WINDOW
    signal_count = 1

    def __init__(self, recipe: GridNetRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.classes = corpus.classes(recipe.classes)
        self.network = GridNet(len(self.classes), recipe.network)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        ears, level = normalised(mixture.ears)
        signals = [half(ears)]
        questions = [
            {"signals": signals, "label": label, "target": half(mixture.images[is_of_it].sum(axis=0) / level)}
            for label, is_of_it in enumerate(mixture.is_class(self.classes).T > 0)
            if is_of_it.any()
        ]
        return {"questions": questions} if questions else None

    def spectra_of(self, signals: Tensor) -> Tensor:
        return super().spectra_of(signals[:, 0])

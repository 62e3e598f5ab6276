"""Training the separator on the streams that the real pipeline finds in a scene, with their gaps and their leaks."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from casa.conventions import Array
from casa.hypotheses import Masks
from casa.knowledge_sources.segregation.separation import FEATURES, SIGNALS, WINDOW, Separation
from casa.knowledge_sources.segregation.stretch import Heard, Stretch
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.networks.separator import SeparatorNetwork
from casa.models.training.aids import Aids
from casa.models.training.recipe import SeparatorRecipe
from casa.models.training.tasks.sound_estimation import SoundEstimation
from casa.models.training.tasks.task import Example, half
from casa.records import Scene

PAIRS = 0.3
"""The share of scenes with three sources or more in which two of them are also asked for together."""
WITHOUT_CLASS = 0.35
"""How often a step withholds the class, as when a tag or a direction is asked for."""
HELD_SHARE = 0.5
"""A source that has no stream of its own is looked for in one that holds this much of it."""


class SeparatorTask(SoundEstimation):
    """The truth picks the streams here, and the names do in use. So no detector has a say in what is learned."""

    features = FEATURES
    reads = (Masks, Scene)
    window = WINDOW
    signal_count = len(SIGNALS)

    def __init__(self, recipe: SeparatorRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, replace(aids, preset=aids.preset.changed("naming", enabled=False)))
        self.classes = corpus.classes([])
        self.any_class = len(self.classes)
        self.network = SeparatorNetwork(len(self.classes), recipe.network)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        pages = self.pipeline.listen(mixture)
        stretch = Stretch([Heard(page.block, page[Scene], page.get(Masks)) for page in pages])
        if not stretch.ids or not mixture.sounds:
            return None
        separation = Separation(stretch)
        images = mixture.images / separation.level
        shared = [half(separation.mixture), half(separation.rest)]
        overlaps = np.tensordot(images, separation.masked, ((1, 2), (1, 2)))
        questions = []
        for wanted in _choices(len(images), rng):
            label = self._label(mixture, wanted)
            target = images[wanted].sum(axis=0)
            chosen = wanted[overlaps.argmax(axis=0)]
            needs_class = not chosen.any()
            if needs_class:
                chosen = overlaps[wanted].sum(axis=0) > HELD_SHARE * (target**2).sum()
            if chosen.any() and not (needs_class and label == self.any_class):
                signals = [*shared, *map(half, separation.signals(chosen[:, None])[len(shared) :])]
                questions.append(
                    {"signals": signals, "label": label, "target": half(target), "needs_class": needs_class}
                )
        return {"questions": questions} if questions else None

    def _label(self, mixture: Mixture, wanted: Array) -> int:
        """The index of the class whose sources are just the wanted ones."""
        is_that_class = (mixture.is_class(self.classes) == wanted[:, None]).all(axis=0)
        return int(is_that_class.argmax()) if is_that_class.any() else self.any_class

    def vary(self, question: Example) -> Example:
        withheld = not question["needs_class"] and self.rng.random() < WITHOUT_CLASS
        return question | {"label": self.any_class} if withheld else question

    def baselines(self, signals: Tensor) -> dict[str, Tensor]:
        return {f"{name}_sdri_db": signals[:, SIGNALS.index(name)] for name in ("masked", "filtered")}


def _choices(count: int, rng: np.random.Generator) -> list[Array]:
    """Each [sources] of bools: every source alone, and sometimes a pair."""
    choices = list(np.eye(count, dtype=bool))
    if count > 2 and rng.random() < PAIRS:
        choices.append(rng.permutation(count) < 2)
    return choices

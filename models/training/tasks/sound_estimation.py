"""What the networks share that estimate one sound's spectra from a whole stretch."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from casa.conventions import RATE
from casa.models.data.corpus import Corpus
from casa.models.networks.transforms import analysed, synthesised
from casa.models.training.aids import Aids
from casa.models.training.recipe import SoundRecipe
from casa.models.training.tasks.task import Example, OneBlock, Task, in_batches, stacked

BEST_SDR_DB = 30
"""The loss levels off here, so that easy scenes do not take over."""
LEAST_OTHERS = 0.05
"""A sound is not scored if it has all of the mixture's energy but this share: there is nothing to improve on."""
_SAMPLE_FRAMES = 9


class SoundEstimation(Task):
    """An example holds `questions`, and a step asks one of them.

    A question has the `signals` that the network hears, each [2, samples] and the mixture first, the index of a class
    as its `label`, and the `target` [2, samples].
    """

    window: ClassVar[int]
    """Samples in a frame."""
    signal_count: ClassVar[int]
    classes: list[str]

    def __init__(self, recipe: SoundRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.rng = np.random.default_rng(recipe.seed)
        self._excerpt_samples = round(recipe.excerpt * RATE) if recipe.excerpt else None

    def spectra_of(self, signals: Tensor) -> Tensor:
        """The network's input, from [batch, signals, 2, samples]."""
        return analysed(signals, self.window)

    def vary(self, question: Example) -> Example:
        """A question as a step of training asks it."""
        return question

    def loss(self, examples: list[Example]) -> Tensor:
        """The negative SDR in bels, with no rescaling, which would let the level difference between the ears drift."""
        questions = [self.vary(own[self.rng.integers(len(own))]) for own in (each["questions"] for each in examples)]
        if self._excerpt_samples:
            questions = [self._excerpt(question, self._excerpt_samples) for question in questions]
        signals, targets = _signals(questions), stacked(questions, "target")
        if self.rng.random() < 0.5:  # the same scene in a mirror
            signals, targets = signals.flip(-2), targets.flip(-2)
        errors = _energy(self._estimate(signals, questions) - targets) / _energy(targets)
        return torch.log10(errors + 10 ** (-BEST_SDR_DB / 10)).mean()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        questions = [question for example in examples for question in example["questions"]]
        batches = [self._errors(some) for some in in_batches(questions)]
        errors = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
        of_mixture = errors.pop("mixture")
        scored = of_mixture > LEAST_OTHERS
        scores = {name: 10 * torch.log10(of_mixture / error)[scored].mean() for name, error in errors.items()}
        return {"classes": self.classes, "scores": {name: round(float(each), 2) for name, each in scores.items()}}

    def baselines(self, signals: Tensor) -> dict[str, Tensor]:
        """Other estimates to score, by the names of their scores."""
        return {}

    def one_block(self) -> OneBlock:
        signals = torch.randn(1, self.signal_count, 2, _SAMPLE_FRAMES * self.window // 2)
        inputs = {"spectra": self.spectra_of(signals), "label": torch.tensor([0])}
        frames_axis = inputs["spectra"].ndim - 2
        return OneBlock(self.network, inputs, ["estimate"], {"spectra": {frames_axis: "frames"}})

    def _excerpt(self, question: Example, samples: int) -> Example:
        """The stretch around a random moment. The louder the target is at a moment, the likelier that one is."""
        energy_so_far = np.square(question["target"], dtype=np.float32).sum(axis=0).cumsum()
        moment = int(energy_so_far.searchsorted(self.rng.random() * energy_so_far[-1]))
        start = max(0, min(moment - int(self.rng.integers(samples)), len(energy_so_far) - samples))
        cut = np.s_[:, start : start + samples]
        return question | {"signals": [each[cut] for each in question["signals"]], "target": question["target"][cut]}

    def _estimate(self, signals: Tensor, questions: list[Example]) -> Tensor:
        planes = self.network(self.spectra_of(signals), stacked(questions, "label").long())
        return synthesised(planes, signals.shape[-1])

    def _errors(self, questions: list[Example]) -> dict[str, Tensor]:
        signals, targets = _signals(questions), stacked(questions, "target")
        estimates = {"mixture": signals[:, 0], "sdri_db": self._estimate(signals, questions)} | self.baselines(signals)
        return {name: _energy(estimate - targets) for name, estimate in estimates.items()}


def _signals(questions: list[Example]) -> Tensor:
    """[batch, signals, 2, samples]. Questions share their scene's arrays until here, which keeps the pool small."""
    rows = torch.as_tensor(np.stack([signal for question in questions for signal in question["signals"]]))
    return rows.float().unflatten(0, (len(questions), -1))


def _energy(sounds: Tensor) -> Tensor:
    return (sounds * sounds).mean(dim=(1, 2)) + 1e-8

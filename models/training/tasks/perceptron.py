"""Training a perceptron of Wang and Li to find the onsets of rare events in ambiences."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from casa.audio.stft import Stft
from casa.conventions import BLOCK, FRAMES, Array
from casa.knowledge_sources.front_end.bands import band_covariance
from casa.knowledge_sources.thesis.perceptron import FEATURES, FRAME_SECONDS, LEVEL_BANDS, LEVEL_FRAMES, BandLevels
from casa.models.data.ambiences import RareEvent, draw_rare_event
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import MixtureSettings
from casa.models.evaluation.events import choose_onset_rule
from casa.models.networks.frames import inactivity
from casa.models.networks.perceptron import Perceptron
from casa.models.publishing.thresholds import choose_thresholds_alone
from casa.models.training.aids import Aids
from casa.models.training.recipe import PerceptronRecipe
from casa.models.training.tasks.task import Example, OneBlock, Task, half, in_batches, joined, stacked

FRAMES_A_SCENE = 16
"""So many are drawn from each scene of a step. Neighbouring frames are too much alike to be worth their cost."""
DOUBLING_DB = 1.0
"""A frame whose bands rose by this much on average is drawn twice as often as a quiet one."""


class PerceptronTask(Task):
    """An example has `levels` [frames, bands], `targets` [frames, classes] and each frame's `odds` to be drawn.

    For each class it also has the true `onsets`, and whether the class is `judged` in this scene.
    """

    recipe: PerceptronRecipe
    network: Perceptron
    features = FEATURES

    def __init__(self, recipe: PerceptronRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.classes = corpus.classes(recipe.classes)
        self.network = Perceptron(recipe.network, len(self.classes))

    def draw(self, corpus: Corpus, settings: MixtureSettings, rng: np.random.Generator) -> RareEvent:
        return draw_rare_event(corpus, self.classes, settings.blocks * BLOCK, settings.augment, rng)

    def example(self, scene: RareEvent, rng: np.random.Generator) -> Example:
        power = band_covariance(Stft().process(np.stack([scene.samples] * 2)))[:, :2].sum(axis=1)
        band_levels = BandLevels()
        levels = np.concatenate([band_levels.process(block) for block in np.split(power, len(power) // FRAMES)])
        ends = np.arange(1, len(levels) + 1) * FRAME_SECONDS
        sounding = (ends > scene.onset) & (ends - FRAME_SECONDS < scene.offset)
        is_class = np.array([name == scene.label for name in self.classes])
        return {
            "levels": half(levels),
            "targets": sounding[:, None] & is_class,
            "odds": _odds(levels, sounding),
            "onsets": np.where(is_class, scene.onset, np.nan),
            # The task names each recording's class, so an output is never asked about another class's event.
            "judged": is_class | (scene.label is None),
        }

    def prepare(self, examples: list[Example]) -> None:
        self.network.standardise.fit(joined(examples, "levels"))

    def loss(self, examples: list[Example]) -> Tensor:
        rows = torch.arange(len(examples))[:, None]
        drawn = torch.multinomial(stacked(examples, "odds"), FRAMES_A_SCENE, replacement=True)
        stacks = self.network.stacks(stacked(examples, "levels"))[rows, drawn]
        targets = stacked(examples, "targets")[rows, drawn]
        judged = stacked(examples, "judged")[:, None]
        return functional.binary_cross_entropy_with_logits(self.network.logits(stacks).float(), targets, judged)

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        """Each class takes the smoothing and the threshold with the lowest error rate."""
        network = self.network
        logits = torch.cat([network.logits(network.stacks(stacked(some, "levels"))) for some in in_batches(examples)])
        metadata = self._choose_for_blocks(logits, examples)
        judged, onsets = (np.stack([each[key] for each in examples]) for key in ("judged", "onsets"))
        chosen = [
            choose_onset_rule(logits.numpy(force=True)[rows, :, column], onsets[rows, column])
            for column, rows in enumerate(judged.T)
        ]
        error_rate = round(float(np.mean([rate for _, rate in chosen])), 3)
        metadata["scores"] |= {"event_error_rate": error_rate, "inactivity": inactivity(network)}
        return metadata | {"onset_rules": [rule for rule, _ in chosen]}

    def _choose_for_blocks(self, logits: Tensor, examples: list[Example]) -> dict[str, Any]:
        """The thresholds of a live scene's `detected`, from logits [scenes, frames, classes]."""
        in_blocks = (-1, LEVEL_FRAMES, len(self.classes))
        of_blocks = self.network.of_block(logits.reshape(in_blocks)).numpy(force=True)
        truth = np.stack([each["targets"] for each in examples]).reshape(in_blocks).any(axis=1).astype(float)
        return choose_thresholds_alone(of_blocks, truth, np.zeros(truth.shape, bool), self.classes)

    def one_block(self) -> OneBlock:
        inputs = {"levels": torch.rand(LEVEL_FRAMES, LEVEL_BANDS), "state": torch.rand(self.network.state_shape)}
        return OneBlock(self.network, inputs, ["logits", "frame_logits", "next_state"], {})


def _odds(levels: Array, sounding: Array) -> Array:
    """[frames]. An event weighs as much as the rest, and in both the frames that stand out weigh most."""
    salience = 1 + levels.clip(0).mean(axis=1) / DOUBLING_DB
    totals = np.where(sounding, salience[sounding].sum(), salience[~sounding].sum())
    return salience / totals

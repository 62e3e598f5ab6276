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

FRAMES_A_SCENE = 8
"""So many are drawn from each scene of a step. Neighbouring frames are too much alike to be worth their cost."""
DOUBLING_DB = 1.0
"""A frame whose bands rose by this much on average is drawn twice as often as a quiet one."""


class PerceptronTask(Task):
    """An example has `levels` [frames, bands], the `targets` [frames, classes], and each frame's `odds` to be drawn."""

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
        targets = sounding[:, None] & np.array([name == scene.label for name in self.classes])
        return {"levels": half(levels), "targets": targets, "odds": _odds(levels, sounding), "onset": scene.onset}

    def prepare(self, examples: list[Example]) -> None:
        self.network.standardise.fit(joined(examples, "levels"))

    def loss(self, examples: list[Example]) -> Tensor:
        rows = torch.arange(len(examples))[:, None]
        drawn = torch.multinomial(stacked(examples, "odds"), FRAMES_A_SCENE, replacement=True)
        stacks = self.network.stacks(stacked(examples, "levels"))[rows, drawn]
        targets = stacked(examples, "targets")[rows, drawn]
        return functional.binary_cross_entropy_with_logits(self.network.logits(stacks).float(), targets)

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        """Each class takes the smoothing and the threshold with the lowest error rate."""
        network = self.network
        logits = torch.cat([network.logits(network.stacks(stacked(some, "levels"))) for some in in_batches(examples)])
        targets = np.stack([each["targets"] for each in examples])
        in_blocks = (-1, LEVEL_FRAMES, len(self.classes))
        of_blocks = network.of_block(logits.reshape(in_blocks)).numpy(force=True)
        truth = targets.reshape(in_blocks).any(axis=1).astype(float)
        metadata = choose_thresholds_alone(of_blocks, truth, np.zeros(truth.shape, bool), self.classes)
        onsets = np.where(targets.any(axis=1), [[each["onset"]] for each in examples], np.nan)
        by_class = logits.permute(2, 0, 1).numpy(force=True)
        rules, rates = zip(*map(choose_onset_rule, by_class, onsets.T), strict=True)
        metadata["scores"] |= {"event_error_rate": round(float(np.mean(rates)), 3), "inactivity": inactivity(network)}
        return metadata | {"onset_rules": rules}

    def one_block(self) -> OneBlock:
        inputs = {"levels": torch.rand(LEVEL_FRAMES, LEVEL_BANDS), "state": torch.rand(self.network.state_shape)}
        return OneBlock(self.network, inputs, ["logits", "frame_logits", "next_state"], {})


def _odds(levels: Array, sounding: Array) -> Array:
    """[frames]. An event weighs as much as the rest, and in both the frames that stand out weigh most."""
    salience = 1 + levels.clip(0).mean(axis=1) / DOUBLING_DB
    totals = np.where(sounding, salience[sounding].sum(), salience[~sounding].sum())
    return salience / totals

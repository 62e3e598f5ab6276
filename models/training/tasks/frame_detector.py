"""Training a TCN or an LDNN on the mixture's frames, with labels by block or by frame."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casa.conventions import Array
from casa.hypotheses import Modulation, Ratemap
from casa.knowledge_sources.thesis.detectors import FrameDetector
from casa.knowledge_sources.thesis.features import FRAME_VECTOR, RATEMAP_FRAMES, Window
from casa.models.data.corpus import Corpus
from casa.models.data.frame_augmentation import equalised, overlaid
from casa.models.data.labels import class_labels, source_labels
from casa.models.data.mixtures import Mixture
from casa.models.networks.frames import Ldnn, Tcn, inactivity
from casa.models.networks.scaling import Whiten
from casa.models.publishing.thresholds import choose_thresholds_alone
from casa.models.training.aids import Aids
from casa.models.training.recipe import FrameDetectorRecipe
from casa.models.training.tasks.balanced import POSITIVE, BalancedTask, kinds_of, labels_of
from casa.models.training.tasks.task import Example, OneBlock, half, in_batches, joined, stacked

STRETCHES = 5
"""In a block. With frame labels, the block's logit is that of its strongest stretch."""
SCENES_IN_A_ROW = 2
"""So many follow each other in a step, or a network with a long context would always have a scene's start in view."""
OVERLAY_SPREAD_DB = 7.0
"""The standard deviation of the level difference between two overlaid scenes."""
VALIDATION_RATIOS_DB = (-10.0, 0.0, 10.0)
"""A network that learns from overlaid scenes also gets its thresholds from such, or they would suit only easy ones."""
_NETWORKS: dict[str, type[Tcn | Ldnn]] = {"tcn": Tcn, "ldnn": Ldnn}


class _Detector(nn.Module):
    def __init__(self, recipe: FrameDetectorRecipe, classes: int) -> None:
        super().__init__()
        self.whiten = Whiten(FRAME_VECTOR)
        self.by_frame = recipe.labels == "frame"
        self.stride = recipe.stride
        self.block_frames = RATEMAP_FRAMES // recipe.stride
        self.body = _NETWORKS[recipe.network.kind](recipe.network, recipe.context, self.block_frames, classes)

    def pooled(self, frames: Tensor) -> Tensor:
        """[frames, FRAME_VECTOR] to the mean of each `stride` of them."""
        return frames.reshape(-1, self.stride, FRAME_VECTOR).mean(dim=1)

    def by_block(self, logits: Tensor) -> Tensor:
        """[batch, frames, classes] to [batch * blocks, classes]."""
        stretches = logits.reshape(-1, STRETCHES, self.block_frames // STRETCHES, int(logits.shape[-1]))
        return stretches.mean(dim=2).amax(dim=1) if self.by_frame else stretches[:, -1, -1]

    def forward(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, state = self.body.step(self.whiten(self.pooled(frames[0]))[None], state)
        return self.by_block(logits), state


class FrameDetectorTask(BalancedTask):
    """An example has pooled `frames`, the `kinds` that are learned, and the kinds of its `blocks`, which are scored."""

    recipe: FrameDetectorRecipe
    reads = FrameDetector.needs

    def __init__(self, recipe: FrameDetectorRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.detector = _Detector(recipe, len(self.classes))
        self.network = nn.ModuleList([self.detector, self.balance])

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example:
        window = Window()
        frames = []
        for page in self.pipeline.listen(mixture):
            window.advance(page[Ratemap], page[Modulation])
            frames.append(window.frame_vectors())
        pooled = self.detector.pooled(torch.from_numpy(np.concatenate(frames))).numpy()
        is_class = mixture.is_class(self.classes)
        learned = blocks = kinds_of(class_labels(source_labels(mixture), is_class))
        if self.detector.by_frame:
            of_frames = class_labels(source_labels(mixture, by_frame=True), is_class)
            learned = kinds_of(of_frames.reshape(len(pooled), self.recipe.stride, -1).max(axis=1))
        return {"frames": half(pooled), "blocks": blocks} | self.judged(mixture, learned)

    def prepare(self, examples: list[Example]) -> None:
        self.detector.whiten.fit(joined(examples, "frames"))
        self.balance.fit(examples)

    def loss(self, examples: list[Example]) -> Tensor:
        frames, judged = self._varied(examples)
        rows = len(frames) // math.gcd(len(frames), SCENES_IN_A_ROW)
        logits = self.detector.body(frames.reshape(rows, -1, FRAME_VECTOR))
        logits = logits.flatten(0, 1) if self.detector.by_frame else self.detector.by_block(logits)
        return self.balance(logits[:, None], judged) / len(self.classes)

    def _varied(self, examples: list[Example]) -> tuple[Tensor, list[Example]]:
        """The whitened frames of a step, and how each scene is judged."""
        frames = stacked(examples, "frames")
        if self.recipe.equalised:
            frames = equalised(frames)
        count = int(self.recipe.overlaid * len(examples))
        ratios_db = OVERLAY_SPREAD_DB * torch.randn(count)
        frames[:count] = overlaid(frames[:count], frames.roll(1, dims=0)[:count], ratios_db)
        judged = [
            example | {"kinds": _together(example["kinds"], examples[index - 1]["kinds"])} if index < count else example
            for index, example in enumerate(examples)
        ]
        return self.detector.whiten(frames), judged

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        detector = self.detector
        logits: list[Array] = []
        kinds: list[Array] = []
        for frames, blocks in self._trials(examples):
            logits.append(detector.by_block(detector.body(detector.whiten(frames))).numpy(force=True))
            kinds.extend(blocks)
        truth = labels_of(np.concatenate(kinds))
        metadata = choose_thresholds_alone(np.concatenate(logits), truth, np.zeros(truth.shape, bool), self.classes)
        metadata["scores"]["inactivity"] = inactivity(detector)
        return metadata

    def _trials(self, examples: list[Example]) -> Iterator[tuple[Tensor, Array]]:
        """Batches of frames, with their blocks' kinds [scenes, blocks, classes]: as they are, and overlaid."""
        for some in in_batches(examples):
            frames = stacked(some, "frames")
            kinds = np.stack([each["blocks"] for each in some])
            yield frames, kinds
            for shift, ratio_db in enumerate(VALIDATION_RATIOS_DB if self.recipe.overlaid else (), 1):
                both = overlaid(frames, frames.roll(shift, dims=0), torch.full((len(some),), ratio_db))
                yield both, _together(kinds, np.roll(kinds, shift, axis=0))

    def one_block(self) -> OneBlock:
        inputs = {
            "frames": torch.rand(1, RATEMAP_FRAMES, FRAME_VECTOR),
            "state": torch.rand(self.detector.body.state_shape),
        }
        return OneBlock(self.detector, inputs, ["logits", "next_state"], {})


def _together(kinds: Array, others: Array) -> Array:
    """The kinds of two overlaid scenes: a class is positive if either has it, and else unjudged if either is."""
    return np.where((kinds == POSITIVE) | (others == POSITIVE), POSITIVE, np.maximum(kinds, others))

"""Training a TCN or an LDNN on the mixture's frames, with labels by block or by frame."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casa.conventions import MAX_SOURCES
from casa.hypotheses import Modulation, Ratemap
from casa.knowledge_sources.thesis.detectors import FrameDetector
from casa.knowledge_sources.thesis.features import FRAME_VECTOR, RATEMAP_FRAMES, Window
from casa.models.data.corpus import Corpus
from casa.models.data.frame_augmentation import equalised, overlaid, striped
from casa.models.data.labels import class_labels, source_labels
from casa.models.data.mixtures import Mixture
from casa.models.networks.frames import Ldnn, Tcn, inactivity
from casa.models.networks.scaling import Standardise
from casa.models.publishing.thresholds import choose_thresholds_alone
from casa.models.training.aids import Aids
from casa.models.training.recipe import FrameDetectorRecipe
from casa.models.training.tasks.balanced import POSITIVE, BalancedTask, kinds_of
from casa.models.training.tasks.task import Example, OneBlock, half, in_batches, joined, stacked

SHORTEST_EVENT = 10
"""Frames. With frame labels, a block's logit is that of its strongest stretch of this length."""
_NETWORKS: dict[str, type[Tcn | Ldnn]] = {"tcn": Tcn, "ldnn": Ldnn}


class _Detector(nn.Module):
    def __init__(self, recipe: FrameDetectorRecipe, classes: int) -> None:
        super().__init__()
        self.standardise, self.by_frame = Standardise(FRAME_VECTOR), recipe.labels == "frame"
        self.body = _NETWORKS[recipe.network.kind](recipe.network, recipe.context, classes)

    def by_block(self, logits: Tensor) -> Tensor:
        """[batch, frames, classes] to [batch * blocks, classes]."""
        stretches = logits.reshape(-1, RATEMAP_FRAMES // SHORTEST_EVENT, SHORTEST_EVENT, int(logits.shape[-1]))
        return stretches.mean(dim=2).amax(dim=1) if self.by_frame else stretches[:, -1, -1]

    def forward(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, state = self.body.step(self.standardise(frames), state)
        return self.by_block(logits), state


class FrameDetectorTask(BalancedTask):
    """The recipe's `network` chooses which of the two it is."""

    recipe: FrameDetectorRecipe
    reads = FrameDetector.needs

    def __init__(self, recipe: FrameDetectorRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.detector = _Detector(recipe, len(self.classes))
        self.network = nn.ModuleList([self.detector, self.balance])

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example:
        window, frames, is_class = Window(), [], mixture.is_class(self.classes)
        for page in self.pipeline.listen(mixture):
            window.advance(page[Ratemap], page[Modulation])
            frames.append(window.frame_vectors())
        blocks, learned = (
            class_labels(source_labels(mixture, each), is_class) for each in (False, self.detector.by_frame)
        )
        return {"frames": half(np.concatenate(frames)), "blocks": blocks} | self.judged(mixture, kinds_of(learned))

    def prepare(self, examples: list[Example]) -> None:
        self.detector.standardise.fit(joined(examples, "frames"))
        self.balance.fit(examples)

    def loss(self, examples: list[Example]) -> Tensor:
        frames, judged = self._varied(examples)
        # Two scenes follow each other, or a network with a long context would always have a scene's start in view.
        in_a_row = math.gcd(len(frames), 2)
        logits = self.detector.body(frames.reshape(len(frames) // in_a_row, -1, FRAME_VECTOR))
        logits = logits.flatten(0, 1) if self.detector.by_frame else self.detector.by_block(logits)
        return self.balance(logits[:, None], judged) / len(self.classes)

    def _varied(self, examples: list[Example]) -> tuple[Tensor, list[Example]]:
        """The standardised frames of a step, and how each scene is judged."""
        frames = stacked(examples, "frames")
        count = int(self.recipe.overlaid * len(examples))
        frames[:count] = overlaid(frames[:count], frames.roll(1, dims=0)[:count])
        judged = [_together(examples[index], examples[index - 1]) for index in range(count)] + examples[count:]
        if self.recipe.disguised:
            return striped(self.detector.standardise(equalised(frames))), judged
        return self.detector.standardise(frames), judged

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        detector = self.detector
        batches = (detector.standardise(stacked(some, "frames")) for some in in_batches(examples))
        logits = torch.cat([detector.by_block(detector.body(frames)) for frames in batches])
        truth = np.concatenate([each["blocks"] for each in examples])
        metadata = choose_thresholds_alone(logits.numpy(force=True), truth, np.zeros(truth.shape, bool), self.classes)
        metadata["scores"]["inactivity"] = inactivity(detector)
        return metadata

    def one_block(self) -> OneBlock:
        inputs = {
            "frames": torch.rand(1, RATEMAP_FRAMES, FRAME_VECTOR),
            "state": torch.rand(self.detector.body.state_shape),
        }
        return OneBlock(self.detector, inputs, ["logits", "next_state"], {})


def _together(one: Example, other: Example) -> Example:
    """How two overlaid scenes are judged: a class is positive if either has it, and else unjudged if either is."""
    both = np.stack([one["kinds"], other["kinds"]])
    kinds = np.where((both == POSITIVE).any(axis=0), POSITIVE, both.max(axis=0))
    return {"kinds": kinds, "sources": min(one["sources"] + other["sources"], MAX_SOURCES)}

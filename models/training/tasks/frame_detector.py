"""Training a TCN, an LDNN or a perceptron on the mixture's frames, with labels by block or by frame."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casa.hypotheses import Modulation, Ratemap
from casa.knowledge_sources.thesis.detectors import FrameDetector
from casa.knowledge_sources.thesis.features import FRAME_VECTOR, RATEMAP_FRAMES, Window
from casa.models.data.corpus import Corpus
from casa.models.data.labels import class_labels, source_labels
from casa.models.data.mixtures import Mixture
from casa.models.networks.frames import Ldnn, Perceptron, Tcn
from casa.models.networks.scaling import Standardise
from casa.models.publishing.thresholds import choose_thresholds_alone
from casa.models.training.aids import Aids
from casa.models.training.recipe import FrameDetectorRecipe
from casa.models.training.tasks.balanced import BalancedTask, kinds_of
from casa.models.training.tasks.task import Example, OneBlock, half, in_batches, joined, stacked

INACTIVE_BELOW = 0.01
SHORTEST_EVENT = 10
"""Frames. With frame labels, a block's logit is that of its strongest stretch of this length."""
_NETWORKS: dict[str, type[Tcn | Ldnn | Perceptron]] = {"tcn": Tcn, "ldnn": Ldnn, "perceptron": Perceptron}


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
    """The recipe's `network` chooses which of the three it is."""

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

    def _logits(self, examples: list[Example]) -> Tensor:
        return self.detector.body(self.detector.standardise(stacked(examples, "frames")))

    def loss(self, examples: list[Example]) -> Tensor:
        logits = self._logits(examples)
        logits = logits.flatten(0, 1) if self.detector.by_frame else self.detector.by_block(logits)
        return self.balance(logits[:, None], examples) / len(self.classes)

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        logits = torch.cat([self.detector.by_block(self._logits(some)) for some in in_batches(examples)])
        truth = np.concatenate([each["blocks"] for each in examples])
        metadata = choose_thresholds_alone(logits.numpy(force=True), truth, np.zeros(truth.shape, bool), self.classes)
        weights = torch.cat([each.flatten() for each in self.detector.parameters() if each.ndim > 1])
        metadata["scores"]["inactivity"] = round(float((weights.abs() < INACTIVE_BELOW).float().mean()), 4)
        return metadata

    def one_block(self) -> OneBlock:
        inputs = {
            "frames": torch.rand(1, RATEMAP_FRAMES, FRAME_VECTOR),
            "state": torch.rand(self.detector.body.state_shape),
        }
        return OneBlock(self.detector, inputs, ["logits", "next_state"], {})

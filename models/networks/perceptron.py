"""The perceptrons of Wang and Li, which are as wide as a budget of parameters allows."""

import math

import torch
from torch import Tensor, nn

from casa.errors import CasaError
from casa.knowledge_sources.thesis.perceptron import LEVEL_BANDS
from casa.models.networks.frames import dense
from casa.models.networks.scaling import Standardise
from casa.models.networks.shapes import PerceptronShape

STRETCH = 4
"""Frames. A block's logit is the mean of its strongest stretch of this length."""


def width_for(budget: int, depth: int, inputs: int, outputs: int) -> int:
    """The largest H with (depth - 1)·H² + (inputs + outputs + depth)·H + outputs within the budget."""
    linear, spare = inputs + outputs + depth, budget - outputs
    if spare < linear + depth - 1:
        raise CasaError(f"a budget of {budget} parameters is too small for {depth} layers")
    if depth == 1:
        return spare // linear
    return (math.isqrt(linear**2 + 4 * (depth - 1) * spare) - linear) // (2 * (depth - 1))


class Perceptron(nn.Module):
    """The widest perceptron within its budget, on a frame's band levels and those of the frames before it."""

    def __init__(self, shape: PerceptronShape, classes: int) -> None:
        super().__init__()
        inputs = shape.frames * LEVEL_BANDS
        width = width_for(shape.budget, shape.depth, inputs, classes)
        self.standardise = Standardise(LEVEL_BANDS)
        self.layers = dense(inputs, width, shape.depth, classes, shape.dropout)
        self.frames = shape.frames
        self.state_shape = (shape.frames - 1, LEVEL_BANDS)

    def stacks(self, levels: Tensor) -> Tensor:
        """Whole scenes [batch, frames, bands] to a view [batch, frames, stack, bands], with 0 dB before the start."""
        padded = nn.functional.pad(levels, (0, 0, self.frames - 1, 0))
        return padded.unfold(1, self.frames, 1).transpose(2, 3)

    def logits(self, stacks: Tensor) -> Tensor:
        """[..., stack, bands] to [..., classes]."""
        return self.layers(self.standardise(stacks).flatten(-2))

    @staticmethod
    def of_block(logits: Tensor) -> Tensor:
        """[blocks, frames, classes] to [blocks, classes]."""
        blocks, _, classes = map(int, logits.shape)
        return logits.reshape(blocks, -1, STRETCH, classes).mean(dim=2).amax(dim=1)

    def forward(self, levels: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One live block [frames, bands] to its logits, those of its frames, and the next state."""
        length = int(levels.shape[0])
        joined = torch.cat([state, levels])
        logits = self.logits(joined[torch.arange(length)[:, None] + torch.arange(self.frames)])
        return self.of_block(logits[None])[0], logits, joined[length:]

"""Detectors on 10 ms frames: the TCN and LDNN of Trowitzsch (2019), and the perceptrons of Wang and Li.

Each maps [batch, frames, FRAME_VECTOR] to logits [batch, frames, classes], and has a `step` for one live block.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from casa.conventions import BLOCK_SECONDS
from casa.errors import CasaError
from casa.knowledge_sources.thesis.features import FRAME_VECTOR, RATEMAP_FRAMES
from casa.models.networks.shapes import FrameShape


def _dense(inputs: int, width: int, depth: int, outputs: int, dropout: float) -> nn.Sequential:
    sizes = [inputs, *[width] * depth]
    layers = [each for shape in pairwise(sizes) for each in (nn.Linear(*shape), nn.ReLU(), nn.Dropout(dropout))]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))


def width_for(budget: int, depth: int, inputs: int, outputs: int) -> int:
    """The largest H with (depth - 1)·H² + (inputs + outputs + depth)·H + outputs within the budget."""
    linear, spare = inputs + outputs + depth, budget - outputs
    if spare < linear + depth - 1:
        raise CasaError(f"a budget of {budget} parameters is too small for {depth} layers")
    if depth == 1:
        return spare // linear
    return (math.isqrt(linear**2 + 4 * (depth - 1) * spare) - linear) // (2 * (depth - 1))


class Perceptron(nn.Module):
    def __init__(self, shape: FrameShape, context: float, classes: int) -> None:
        super().__init__()
        width = width_for(shape.budget, shape.depth, FRAME_VECTOR, classes) if shape.budget else shape.width
        self.layers = _dense(FRAME_VECTOR, width, shape.depth, classes, shape.dropout)
        self.state_shape = (1,)

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(frames)

    def step(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.layers(frames), state


class Tcn(nn.Module):
    """Causal residual blocks of two convolutions with kernel 3, as many as it takes to span the context."""

    def __init__(self, shape: FrameShape, context: float, classes: int) -> None:
        super().__init__()
        blocks = math.ceil(math.log2((context / BLOCK_SECONDS * RATEMAP_FRAMES - 1) / 4 + 1))
        self.dilations = [2 ** (index // 2) for index in range(2 * blocks)]
        self.first, self.last = nn.Linear(FRAME_VECTOR, shape.width), nn.Linear(shape.width, classes)
        self.norms = nn.ModuleList(nn.LayerNorm(shape.width) for _ in range(blocks + 1))
        self.taps = nn.ModuleList(nn.Linear(3 * shape.width, shape.width) for _ in self.dilations)
        self.dropout = nn.Dropout(shape.dropout)
        self.state_shape = (1, 2 * sum(self.dilations), shape.width)

    def forward(self, frames: Tensor) -> Tensor:
        return self.step(frames, torch.zeros(len(frames), *self.state_shape[1:]))[0]

    def step(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The state holds the last inputs of every convolution."""
        trunk = hidden = self.first(frames)
        length, pasts = int(frames.shape[1]), list(state.split([2 * each for each in self.dilations], dim=1))
        for index, (taps, dilation) in enumerate(zip(self.taps, self.dilations, strict=True)):
            hidden = hidden if index % 2 else self.norms[index // 2](trunk)
            joined = torch.cat([pasts[index].to(hidden.dtype), hidden], dim=1)
            pasts[index] = joined[:, length:]
            hidden = torch.relu(taps(torch.cat([joined[:, tap * dilation :][:, :length] for tap in range(3)], dim=-1)))
            if self.training:  # whole maps drop out
                hidden = hidden * self.dropout(torch.ones_like(hidden[:, :1]))
            trunk = trunk + hidden if index % 2 else trunk
        return self.last(self.norms[-1](trunk)), torch.cat(pasts, dim=1)


class Ldnn(nn.Module):
    """LSTM layers, then dense ones. It learns on pieces as long as the context, each from an empty memory."""

    def __init__(self, shape: FrameShape, context: float, classes: int) -> None:
        super().__init__()
        self.memory = nn.LSTM(FRAME_VECTOR, shape.width, shape.memories, batch_first=True)
        self.layers = _dense(shape.width, shape.dense_width or shape.width, shape.depth, classes, shape.dropout)
        self.blocks = round(context / BLOCK_SECONDS)
        self.state_shape = (2, shape.memories, self.blocks, shape.width)

    def forward(self, frames: Tensor) -> Tensor:
        (batch, length, _), piece = frames.shape, self.blocks * RATEMAP_FRAMES
        pieces = nn.functional.pad(frames, (0, 0, 0, -length % piece)).reshape(-1, piece, FRAME_VECTOR)
        return self.layers(self.memory(pieces)[0]).reshape(batch, length + -length % piece, -1)[:, :length]

    def step(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """A memory starts with every block, and the oldest answers: so it has always heard just the context."""
        started = torch.cat([torch.zeros_like(state[:, :, :1]), state[:, :, :-1]], dim=2)
        outputs, (short, long) = self.memory(frames.repeat(self.blocks, 1, 1), tuple(started.unbind()))
        return self.layers(outputs[-1:]), torch.stack([short, long])

"""Detectors on 10 ms frames: the TCN and LDNN of Trowitzsch (2019).

Each maps [batch, frames, FRAME_VECTOR] to logits [batch, frames, classes], and has a `step` for one live block.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from casa.conventions import BLOCK_SECONDS
from casa.knowledge_sources.thesis.features import FRAME_VECTOR, RATEMAP_FRAMES
from casa.models.networks.shapes import FrameShape

INACTIVE_BELOW = 0.01


def inactivity(network: nn.Module) -> float:
    """The share of the weights, biases aside, that are under 0.01 in magnitude."""
    weights = torch.cat([each.flatten() for each in network.parameters() if each.ndim > 1])
    return round(float((weights.abs() < INACTIVE_BELOW).float().mean()), 4)


def dense(inputs: int, width: int, depth: int, outputs: int, dropout: float) -> nn.Sequential:
    """`depth` hidden layers of rectified units, and a linear output."""
    sizes = [inputs, *[width] * depth]
    layers = [each for shape in pairwise(sizes) for each in (nn.Linear(*shape), nn.ReLU(), nn.Dropout(dropout))]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))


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
        self.layers = dense(shape.width, shape.dense_width or shape.width, shape.depth, classes, shape.dropout)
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

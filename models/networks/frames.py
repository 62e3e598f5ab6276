"""Detectors on frames: the TCN and LDNN of Trowitzsch (2019).

Each maps [batch, frames, FRAME_VECTOR] to logits [batch, frames, classes], and has a `step` for one live block.
Its `context` is in seconds, and a block has `block_frames` frames.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from casa.conventions import BLOCK_SECONDS
from casa.knowledge_sources.thesis.features import FRAME_VECTOR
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

    def __init__(self, shape: FrameShape, context: float, block_frames: int, classes: int) -> None:
        super().__init__()
        reach = context / BLOCK_SECONDS * block_frames
        blocks = math.ceil(math.log2((reach + 3) / 4))  # n blocks see 4·2ⁿ - 3 frames
        self.dilations = [2 ** (index // 2) for index in range(2 * blocks)]
        self.first = nn.Linear(FRAME_VECTOR, shape.width)
        self.last = nn.Linear(shape.width, classes)
        self.norms = nn.ModuleList(nn.LayerNorm(shape.width) for _ in range(blocks + 1))
        self.taps = nn.ModuleList(nn.Linear(3 * shape.width, shape.width) for _ in self.dilations)
        self.dropout = nn.Dropout(shape.dropout)
        self.state_shape = (1, 2 * sum(self.dilations), shape.width)

    def forward(self, frames: Tensor) -> Tensor:
        return self.step(frames, torch.zeros(len(frames), *self.state_shape[1:]))[0]

    def step(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The state holds the last inputs of every convolution."""
        pasts = state.split([2 * each for each in self.dilations], dim=1)
        trunk = self.first(frames)
        next_pasts = []
        for block, norm in enumerate(self.norms[:-1]):
            hidden = norm(trunk)
            for layer in (2 * block, 2 * block + 1):
                hidden, past = self._convolve(layer, hidden, pasts[layer])
                next_pasts.append(past)
            trunk = trunk + hidden
        return self.last(self.norms[-1](trunk)), torch.cat(next_pasts, dim=1)

    def _convolve(self, layer: int, inputs: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """One rectified convolution of [batch, frames, width], and the inputs that its next call needs."""
        length = int(inputs.shape[1])
        dilation = self.dilations[layer]
        joined = torch.cat([past.to(inputs.dtype), inputs], dim=1)
        taps = [joined[:, tap * dilation : tap * dilation + length] for tap in range(3)]
        outputs = torch.relu(self.taps[layer](torch.cat(taps, dim=-1)))
        if self.training:  # whole maps drop out
            outputs = outputs * self.dropout(torch.ones_like(outputs[:, :1]))
        return outputs, joined[:, length:]


class Ldnn(nn.Module):
    """LSTM layers, then dense ones. It learns on pieces as long as the context, each from an empty memory."""

    def __init__(self, shape: FrameShape, context: float, block_frames: int, classes: int) -> None:
        super().__init__()
        self.memory = nn.LSTM(FRAME_VECTOR, shape.width, shape.memories, batch_first=True)
        self.layers = dense(shape.width, shape.dense_width or shape.width, shape.depth, classes, shape.dropout)
        self.blocks = round(context / BLOCK_SECONDS)
        self.piece = self.blocks * block_frames
        self.state_shape = (2, shape.memories, self.blocks, shape.width)

    def forward(self, frames: Tensor) -> Tensor:
        batch, length, _ = frames.shape
        padding = -length % self.piece
        pieces = nn.functional.pad(frames, (0, 0, 0, padding)).reshape(-1, self.piece, FRAME_VECTOR)
        outputs, _ = self.memory(pieces)
        return self.layers(outputs).reshape(batch, length + padding, -1)[:, :length]

    def step(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """A memory starts with every block, and the oldest answers: so it has always heard just the context."""
        started = torch.cat([torch.zeros_like(state[:, :, :1]), state[:, :, :-1]], dim=2)
        outputs, (short, long) = self.memory(frames.repeat(self.blocks, 1, 1), tuple(started.unbind()))
        return self.layers(outputs[-1:]), torch.stack([short, long])

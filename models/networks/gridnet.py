"""TS-TFGridNet (Wu and Wang 2025): a TF-GridNet that maps the mixture's complex spectra to those of one class.

Between the layers, a grid is [batch, frames, bins, features].
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.knowledge_sources.segregation.gridnet import WINDOW
from casa.models.networks.shapes import GridNetShape

BINS = WINDOW // 2 + 1
PLANES = 4
"""The real and imaginary parts of both ears."""
KEY_SIZE = 512
"""About so many values make a frame's query or key in one head, as in TF-GridNet."""


class _Recurrence(nn.Module):
    """A bidirectional LSTM along the last but one axis, each of whose steps takes `kernel` neighbours."""

    def __init__(self, shape: GridNetShape) -> None:
        super().__init__()
        self.kernel = shape.kernel
        self.stride = shape.stride
        self.norm = nn.LayerNorm(shape.width)
        self.lstm = nn.LSTM(shape.kernel * shape.width, shape.units, batch_first=True, bidirectional=True)
        self.fold = nn.ConvTranspose1d(2 * shape.units, shape.width, shape.kernel, shape.stride)

    def forward(self, grid: Tensor) -> Tensor:
        rows = functional.pad(self.norm(grid).flatten(0, 1), (0, 0, 0, self.stride - 1))
        # Slices do what `unfold` does, and can be exported for any length.
        shifted = [rows[:, first : (first + 1 - self.kernel) or None : self.stride] for first in range(self.kernel)]
        steps, _ = self.lstm(torch.cat(shifted, dim=-1))
        folded = self.fold(steps.transpose(1, 2)).transpose(1, 2)
        return grid + folded[:, : grid.shape[2]].reshape(grid.shape)


class _Projection(nn.Module):
    """For each head a pointwise convolution, a PReLU, and a normalisation over all of a frame's bins and features."""

    def __init__(self, width: int, heads: int, features: int) -> None:
        super().__init__()
        self.heads = heads
        self.features = features
        self.linear = nn.Linear(width, heads * features)
        self.activation = nn.PReLU(heads)
        self.gain = nn.Parameter(torch.ones(heads, 1, BINS * features))
        self.bias = nn.Parameter(torch.zeros(heads, 1, BINS * features))

    def forward(self, grid: Tensor) -> Tensor:
        """[batch, heads, frames, BINS * features]."""
        by_head = self.linear(grid).reshape(grid.shape[0], -1, BINS, self.heads, self.features)
        frames = self.activation(by_head.permute(0, 3, 1, 2, 4).flatten(3))
        return functional.layer_norm(frames, (BINS * self.features,)) * self.gain + self.bias


class _Attention(nn.Module):
    """Each frame attends to all others, with all its bins as one vector."""

    def __init__(self, shape: GridNetShape) -> None:
        super().__init__()
        key_features = math.ceil(KEY_SIZE / BINS)
        self.query = _Projection(shape.width, shape.heads, key_features)
        self.key = _Projection(shape.width, shape.heads, key_features)
        self.value = _Projection(shape.width, shape.heads, shape.width // shape.heads)
        self.out = _Projection(shape.width, 1, shape.width)

    def forward(self, grid: Tensor) -> Tensor:
        heard = functional.scaled_dot_product_attention(self.query(grid), self.key(grid), self.value(grid))
        by_head = heard.reshape(grid.shape[0], self.value.heads, -1, BINS, self.value.features)
        return grid + self.out(by_head.permute(0, 2, 3, 1, 4).flatten(3)).reshape(grid.shape)


class _Block(nn.Module):
    def __init__(self, shape: GridNetShape) -> None:
        super().__init__()
        self.across_frequency = _Recurrence(shape)
        self.across_time = _Recurrence(shape)
        self.attention = _Attention(shape)

    def forward(self, grid: Tensor) -> Tensor:
        grid = self.across_frequency(grid)
        grid = self.across_time(grid.transpose(1, 2)).transpose(1, 2)
        return self.attention(grid)


class _Join(nn.Module):
    """Repeats the class's embedding to the grid's size, concatenates the two, and brings them back to that size."""

    def __init__(self, classes: int, shape: GridNetShape) -> None:
        super().__init__()
        self.embedding = nn.Embedding(classes, shape.embedding)
        self.before = _dense_layers(shape.embedding, shape.width)
        self.axis = 2 if shape.concatenate == "frequency" else 3
        size = BINS if shape.concatenate == "frequency" else shape.width
        self.after = _dense_layers(2 * size, size)

    def forward(self, grid: Tensor, label: Tensor) -> Tensor:
        wanted = self.before(self.embedding(label))[:, None, None].expand_as(grid)
        both = torch.cat([grid, wanted], dim=self.axis)
        return self.after(both.transpose(self.axis, 3)).transpose(self.axis, 3)


def _dense_layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.PReLU(), nn.Linear(outputs, outputs))


class GridNet(nn.Module):
    def __init__(self, classes: int, shape: GridNetShape) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Conv2d(PLANES, shape.width, 3, padding=1), nn.GroupNorm(1, shape.width))
        self.join = _Join(classes, shape)
        self.blocks = nn.Sequential(*(_Block(shape) for _ in range(shape.blocks)))
        self.decode = nn.ConvTranspose2d(shape.width, PLANES, 3, padding=1)
        with torch.no_grad():  # torch's first weights would make it start far louder than the mixture
            self.decode.weight *= 0.1

    def forward(self, spectra: Tensor, label: Tensor) -> Tensor:
        """The spectra of the class with the index `label` [batch], from the mixture's.

        Both are [batch, 2, 2 ears, frames, BINS]; the second axis holds the real and the imaginary part.
        """
        grid = self.encode(spectra.flatten(1, 2)).permute(0, 2, 3, 1)
        grid = self.blocks(self.join(grid, label))
        return self.decode(grid.permute(0, 3, 1, 2)).reshape(spectra.shape)

"""Weights that depend on the kind of head.

A level difference tells the side behind a head's shadow, but between bare microphones it only tells of echoes. And the
smaller a pair is, the more a room pulls its phases towards the middle. One set of weights serves none of them well.
"""

import math

import torch
from torch import Tensor, nn

KINDS = 4
FAINT_SHADOW = 0.05
"""Bels of mean level difference, below which a head counts as bare. A human head has about 0.7."""
SHADOW_EDGE = 0.01
"""Bels over which the one kind fades into the other."""
SMALLEST = 0.004
LARGEST = 0.34
"""The trait `size` of a pair of 3 cm and of one of 30 cm."""


def kind_of_head(traits: Tensor) -> Tensor:
    """[batch, 72, 3] traits to [batch, KINDS]: 1, and for a bare pair the powers 0 to 2 of its size from -1 to 1."""
    shadow, size, _ = traits.mean(dim=1).split(1, dim=-1)
    bare = torch.sigmoid((FAINT_SHADOW - shadow) / SHADOW_EDGE)
    size = torch.log(size.clamp(SMALLEST, LARGEST) / math.sqrt(SMALLEST * LARGEST))
    size = size * (2 / math.log(LARGEST / SMALLEST))
    return torch.cat([torch.ones_like(bare), bare, bare * size, bare * size * size], dim=-1)


class ByHead(nn.Module):
    """A parameter that is a learned linear function of `kind_of_head`. It starts as `first` for every kind."""

    def __init__(self, first: Tensor) -> None:
        super().__init__()
        self._shape = tuple(first.shape)
        self.table = nn.Parameter(torch.eye(KINDS, 1) * first.flatten())

    def forward(self, kind: Tensor) -> Tensor:
        """[batch, KINDS] to [batch, *the parameter's shape]."""
        return (kind @ self.table).reshape(-1, *self._shape)

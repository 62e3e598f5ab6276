"""Weights that depend on the kind of head.

A level difference tells the side behind a head's shadow, but between bare microphones it only tells of echoes. And the
smaller a pair is, the more a room pulls its phases towards the middle. One set of weights serves none of them well.
"""

import math

import torch
from torch import Tensor, nn

PAIR_TERMS = 3
FAINT_SHADOW = 0.05
"""Bels of mean level difference, below which a head counts as bare. A human head has about 0.7."""
SHADOW_EDGE = 0.01
"""Bels over which the one kind fades into the other."""
SMALLEST = 0.004
LARGEST = 0.34
"""The trait `size` of a pair of 3 cm and of one of 30 cm."""


def kind_of_head(traits: Tensor) -> Tensor:
    """[batch, 72, 3] traits to [batch, PAIR_TERMS]: the powers 0 to 2 of a pair's size from -1 to 1; 0 for a head."""
    shadow, size, _ = traits.mean(dim=1).split(1, dim=-1)
    bare = torch.sigmoid((FAINT_SHADOW - shadow) / SHADOW_EDGE)
    size = torch.log(size.clamp(SMALLEST, LARGEST) / math.sqrt(SMALLEST * LARGEST))
    size = size * (2 / math.log(LARGEST / SMALLEST))
    return torch.cat([bare, bare * size, bare * size * size], dim=-1)


class ByHead(nn.Module):
    """A parameter, to which a bare pair adds a learned linear function of `kind_of_head`. That starts as 0."""

    def __init__(self, first: Tensor) -> None:
        super().__init__()
        self.common = nn.Parameter(first)
        self.of_pairs = nn.Parameter(torch.zeros(PAIR_TERMS, first.numel()))

    def forward(self, kind: Tensor) -> Tensor:
        """[batch, PAIR_TERMS] to [batch, *the parameter's shape]."""
        return (self.common.flatten() + kind @ self.of_pairs).reshape(-1, *self.common.shape)


def keep_what_heads_use(network: nn.Module) -> None:
    """Freeze all weights but those that only bare pairs have."""
    network.requires_grad_(False)
    for module in network.modules():
        if isinstance(module, ByHead):
            module.of_pairs.requires_grad_(True)

"""The standardisation that the baselines' inputs pass."""

import torch
from torch import Tensor, nn

WIDEST = 6.0
"""Standard deviations. Ratios such as the spectral decrease have outliers that would decide a block alone."""


class Standardise(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(shape))

    def fit(self, rows: Tensor) -> None:
        """From [n, *shape] training inputs. One that never varies is ignored."""
        deviation, self.mean = torch.std_mean(rows, dim=0, correction=0)
        self.scale = torch.where(deviation > 1e-6, 1 / deviation, 0)

    def forward(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.mean) * self.scale).clamp(-WIDEST, WIDEST)

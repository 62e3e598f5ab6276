"""The standardisation that the baselines' inputs pass."""

import torch
from torch import Tensor, nn

WIDEST = 6.0
"""Standard deviations. Ratios such as the spectral decrease have outliers that would decide a block alone."""
LEAST_VARIANCE = 0.003
"""Whitening does not raise a direction much further whose variance, among standardised inputs, is below this."""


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


class Whiten(nn.Module):
    """Standardises, and then removes the inputs' correlations: (C + εI)^(-1/2) x for their covariance C.

    Nine tenths of the variance of the thesis's frames lie in three directions, such as the level. Gradient descent
    hardly finds the others, which tell the classes apart, unless they are made as large.
    """

    matrix: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.standardise = Standardise(inputs)
        self.register_buffer("matrix", torch.eye(inputs))

    def fit(self, rows: Tensor) -> None:
        """From [n, inputs] training inputs."""
        self.standardise.fit(rows)
        standardised = self.standardise(rows)
        variances, directions = torch.linalg.eigh(standardised.T @ standardised / len(rows))
        self.matrix = directions * (variances + LEAST_VARIANCE).rsqrt() @ directions.T

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.standardise(inputs) @ self.matrix).clamp(-WIDEST, WIDEST)

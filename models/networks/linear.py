"""Elastic-net regression, fitted at several strengths at once."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from casa.models.networks.scaling import Standardise

L1_SHARE = 0.99
NEGLIGIBLE = 2e-4
"""Gradient descent leaves the coefficients that the penalty removes near zero, not at it."""


class ElasticNet(nn.Module):
    """A coefficient is a product u·v. The least (u² + v²) / 2 is |u·v|, so a smooth penalty gives the L1 optimum."""

    strengths: Tensor

    def __init__(self, inputs: int, outputs: int, strengths: Sequence[float]) -> None:
        super().__init__()
        self.standardise = Standardise(inputs)
        self.register_buffer("strengths", torch.tensor(strengths)[:, None])
        self.gates = nn.Parameter(torch.full((inputs, len(strengths), outputs), 0.1))
        self.values = nn.Parameter(torch.zeros_like(self.gates))
        self.intercepts = nn.Parameter(torch.zeros(len(strengths), outputs))

    @property
    def coefficients(self) -> Tensor:
        return self.gates * self.values

    def forward(self, vectors: Tensor) -> Tensor:
        """[n, inputs] to [n, strengths, outputs]."""
        with torch.autocast("cpu", enabled=False):
            return torch.tensordot(self.standardise(vectors), self.coefficients, 1) + self.intercepts

    def penalty(self) -> Tensor:
        sizes = (L1_SHARE * (self.gates**2 + self.values**2) + (1 - L1_SHARE) * self.coefficients**2) / 2
        return (self.strengths * sizes.sum(dim=0)).sum()

    def chosen(self, strengths: Sequence[int]) -> nn.Sequential:
        """The model with one strength, by its index, for each output."""
        where = list(strengths), list(range(len(strengths)))
        linear, coefficients = nn.Linear(len(self.coefficients), len(strengths)), self.coefficients[:, *where]
        linear.weight.data = (coefficients * (coefficients.abs() > NEGLIGIBLE)).T.detach()
        linear.bias.data = self.intercepts[where].detach()
        return nn.Sequential(self.standardise, linear)

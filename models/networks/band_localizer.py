"""The networks of Ma, May and Brown (2017): for each band, two layers of 128 sigmoids and a softmax."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from casa.conventions import AZIMUTHS
from casa.knowledge_sources.thesis.band_localizer import CUES
from casa.knowledge_sources.thesis.features import RATEMAP_BANDS
from casa.models.networks.scaling import Standardise

_SIZES = CUES, 128, 128, len(AZIMUTHS)
INPUT_NOISE = 0.4


class BandNetworks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise(RATEMAP_BANDS, CUES)
        self.weights = nn.ParameterList(
            2 * torch.randn(RATEMAP_BANDS, *shape) / shape[0] ** 0.5 for shape in pairwise(_SIZES)
        )
        self.biases = nn.ParameterList(torch.zeros(RATEMAP_BANDS, 1, size) for size in _SIZES[1:])

    def logits(self, cues: Tensor) -> Tensor:
        """[frames, RATEMAP_BANDS, CUES] to [RATEMAP_BANDS, frames, 72]."""
        hidden = self.standardise(cues).transpose(0, 1)
        if self.training:
            hidden = hidden + INPUT_NOISE * (torch.rand_like(hidden) - 0.5)
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = (torch.sigmoid(hidden) - 0.5 if layer else hidden) @ weights + biases
        return hidden

    def forward(self, cues: Tensor) -> Tensor:
        """[72]: the mean over frames of the product of the bands' posteriors."""
        return torch.softmax(self.logits(cues).sum(dim=0), dim=-1).mean(dim=0)

"""Cheap changes to the thesis's frames, so that a network does not learn the scenes of its pool by heart."""

import torch
from torch import Tensor

from casa.knowledge_sources.front_end.modulation import CENTRES, MODULATION_BANDS
from casa.knowledge_sources.thesis.features import COMPRESSION, FRAME_VECTOR, RATEMAP_BANDS
from casa.models.data.spectral_augmentation import EQUALISER_SPREAD, RIPPLES


def _exponents() -> Tensor:
    """[FRAME_VECTOR]: each value is a power raised to this. The AMS is an amplitude, so its exponent is half."""
    return torch.where(torch.arange(FRAME_VECTOR) < RATEMAP_BANDS, COMPRESSION, COMPRESSION / 2)


def _heights() -> Tensor:
    """[FRAME_VECTOR]: where each value's band lies in the spectrum, from 0 to 1."""
    of_modulation = torch.linspace(0, 1, MODULATION_BANDS).repeat(len(CENTRES))
    return torch.cat([torch.linspace(0, 1, RATEMAP_BANDS), of_modulation])


def overlaid(frames: Tensor, others: Tensor, ratios_db: Tensor) -> Tensor:
    """Two sets of scenes [n, frames, FRAME_VECTOR] as they would sound together, if their powers just added.

    `ratios_db` [n] is the level of `frames` over `others`. The sum keeps their level, as level control would.
    """
    exponents = _exponents()
    shares = 1 / (1 + 10 ** (-ratios_db[:, None, None] / 10))
    powers = shares * frames ** (1 / exponents) + (1 - shares) * others ** (1 / exponents)
    return powers**exponents


def equalised(frames: Tensor) -> Tensor:
    """Each scene of [n, frames, FRAME_VECTOR] through a smooth filter of its own."""
    orders = torch.arange(1, RIPPLES + 1)[:, None]
    depths = EQUALISER_SPREAD * torch.randn(len(frames), 1, RIPPLES, 1) / orders**0.5
    log_gains = (depths * torch.cos(torch.pi * orders * _heights())).sum(dim=2)
    return frames * torch.exp(log_gains * _exponents())

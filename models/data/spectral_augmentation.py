"""Cheap changes to a stream's spectrogram, so that a scene looks new each time that it is used."""

import torch
from torch import Tensor

from casa.conventions import Array

RIPPLES = 6
"""The equaliser is a sum of so many cosines over the bands."""
EQUALISER_SPREAD = 0.7
"""The standard deviation of the first cosine, in nepers of power."""
CONTRAST_SPREAD = 0.1
WIDEST_BAND_STRIPE, WIDEST_TIME_STRIPE = 12, 7
HIDDEN_GAIN = 0.03


def disguised(power: Tensor, masks: Tensor, sequence: Array) -> tuple[Tensor, Tensor]:
    """Equalise, compress or expand, and hide stripes.

    `power` and `masks` are [n, frames, bands], each with bands of its own. Rows of one `sequence` [n] change alike.
    The power comes back with a mean of 1 in each row.
    """
    count = int(sequence.max()) + 1
    orders = torch.arange(1, RIPPLES + 1)
    cosines = torch.cos(torch.pi * orders[:, None] * torch.linspace(0, 1, power.shape[2]))
    with torch.autocast("cpu", enabled=False):
        gains = torch.exp((EQUALISER_SPREAD * torch.randn(count, RIPPLES) / orders**0.5) @ cosines)
    contrast = 1 + CONTRAST_SPREAD * torch.randn(count).clamp(-2, 2)
    power = (power * gains[sequence, None] + 1e-12) ** contrast[sequence, None, None]
    power = power / (power.mean(dim=(1, 2), keepdim=True) + 1e-6)
    hidden_bands = _stripes(count, masks.shape[2], WIDEST_BAND_STRIPE)[sequence, None]
    hidden_frames = _stripes(len(masks), masks.shape[1], WIDEST_TIME_STRIPE)[:, :, None]
    return power, torch.where(hidden_bands | hidden_frames, HIDDEN_GAIN * masks, masks)


def _stripes(count: int, size: int, widest: int) -> Tensor:
    """[count, size]: half of the rows have one run of True."""
    starts = torch.randint(size, (count, 1))
    widths = torch.where(torch.rand(count, 1) < 0.5, torch.randint(widest + 1, (count, 1)), 0)
    position = torch.arange(size)
    return (position >= starts) & (position < starts + widths)

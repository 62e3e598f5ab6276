"""Cheap changes to a stream's spectrogram, so that a scene looks new each time that it is used."""

import torch
from torch import Tensor

from casa.conventions import FRAMES, Array
from casa.knowledge_sources.front_end.bands import BANDS


def disguised(power: Tensor, masks: Tensor, sequence: Array) -> tuple[Tensor, Tensor]:
    """Equalise, compress or expand, and hide stripes. Rows [n, FRAMES, BANDS] of one `sequence` change alike."""
    count, orders = int(sequence.max()) + 1, torch.arange(1, 7)
    curves = torch.cos(torch.pi * orders[:, None] * torch.linspace(0, 1, BANDS))
    with torch.autocast("cpu", enabled=False):
        gains = torch.exp((0.7 * torch.randn(count, len(orders)) / orders**0.5) @ curves)
    contrast = 1 + 0.1 * torch.randn(count).clamp(-2, 2)
    power = (power * gains[sequence, None] + 1e-12) ** contrast[sequence, None, None]
    power = power / (power.mean(dim=(1, 2), keepdim=True) + 1e-6)
    hidden = _stripes(count, BANDS, 12)[sequence, None] | _stripes(len(power), FRAMES, 7)[:, :, None]
    return power, torch.where(hidden, 0.03 * masks, masks)


def _stripes(count: int, size: int, widest: int) -> Tensor:
    """[count, size]: half of the rows have one run of True."""
    starts, position = torch.randint(size, (count, 1)), torch.arange(size)
    widths = torch.randint(widest + 1, (count, 1)) * (torch.rand(count, 1) < 0.5)
    return (position >= starts) & (position < starts + widths)

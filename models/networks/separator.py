"""Improves the Wiener filter's estimate of a sound, from a whole stretch of both ears.

It is a U-Net over frequency with attention across time and across frequency at its narrowest. For each bin and ear it
gives two complex gains, and the new estimate is W + a W + b (X - W), for the mixture X and the first estimate W.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.knowledge_sources.segregation.separation import WINDOW
from casa.models.networks.shapes import SeparatorShape

BINS = WINDOW // 2
"""Those that the network sees. The one at 8 kHz keeps its first estimate."""
POOLED = 4
"""The bins, or groups of them, that each of the two steps down joins."""
HEADS = 4
_CUES = 16
_GAINS = 8
_FLOOR = 1e-6
"""A power, 60 dB under the mean of a bin."""
_SURENESS = 0.98
"""No sound is taken to have exactly one direction, which would make every other infinitely unlikely."""


class _Attention(nn.Module):
    """Self-attention along the last but one axis of [batch, rows, length, width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.head_width = width // HEADS

    def forward(self, grid: Tensor) -> Tensor:
        by_head = self.query_key_value(self.norm(grid)).reshape(-1, grid.shape[2], 3 * HEADS, self.head_width)
        query, key, value = by_head.transpose(1, 2).split(HEADS, dim=1)
        heard = functional.scaled_dot_product_attention(query, key, value)
        return grid + self.out(heard.transpose(1, 2).reshape(grid.shape))


class _Block(nn.Module):
    """On [batch, frames, groups of bins, width]. Only the convolution knows the order of the frames."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.nearby = nn.Conv2d(width, width, 3, padding=1)
        self.nearby_out = nn.Linear(width, width)
        self.across_frequency = _Attention(width)
        self.across_time = _Attention(width)

    def forward(self, grid: Tensor) -> Tensor:
        nearby = self.nearby(self.norm(grid).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        grid = self.across_frequency(grid + self.nearby_out(functional.silu(nearby)))
        return self.across_time(grid.transpose(1, 2)).transpose(1, 2)


class _Residual(nn.Sequential):
    def __init__(self, maps: int) -> None:
        super().__init__(nn.Conv2d(maps, maps, 3, padding=1), nn.ReLU(), nn.Conv2d(maps, maps, 3, padding=1))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class _Widen(nn.Linear):
    """From [batch, frames, n, features] to maps [batch, fewer features, frames, POOLED * n]."""

    def __init__(self, features: int, maps: int) -> None:
        super().__init__(features, POOLED * maps)

    def forward(self, grid: Tensor) -> Tensor:
        wide = super().forward(grid).reshape(grid.shape[0], grid.shape[1], -1, self.out_features // POOLED)
        return wide.permute(0, 3, 1, 2)


class SeparatorNetwork(nn.Module):
    """`label` is the index of the wanted sound's class, or `classes` for a sound of any kind."""

    def __init__(self, classes: int, shape: SeparatorShape) -> None:
        super().__init__()
        step = (1, POOLED)
        self.encode = nn.Conv2d(_CUES, shape.fine, 3, padding=1)
        self.to_middle = nn.Sequential(nn.Conv2d(shape.fine, shape.middle, step, step), _Residual(shape.middle))
        self.to_grid = nn.Conv2d(shape.middle, shape.width, step, step)
        self.position = nn.Parameter(0.2 * torch.randn(BINS // POOLED**2, shape.width))
        self.labels = nn.Parameter(0.05 * torch.randn(classes + 1, shape.width))
        self.blocks = nn.Sequential(*(_Block(shape.width) for _ in range(shape.blocks)), nn.LayerNorm(shape.width))
        self.from_grid = _Widen(shape.width, shape.middle)
        self.middle = _Residual(shape.middle)
        self.from_middle = _Widen(shape.middle, shape.fine)
        self.decode = nn.Sequential(nn.ReLU(), nn.Conv2d(shape.fine, shape.fine, (1, 3), padding=(0, 1)), nn.ReLU())
        self.gains = nn.Conv2d(shape.fine, _GAINS, 1)
        for parameter in self.gains.parameters():  # it starts as the Wiener filter
            nn.init.zeros_(parameter)

    def forward(self, spectra: Tensor, label: Tensor) -> Tensor:
        """[batch, 2, 2 ears, frames, bins] from `spectra` [batch, 2, SIGNALS, 2 ears, frames, bins].

        The second axis holds the real and the imaginary part.
        """
        mixture, rest, masked, filtered = spectra[..., :BINS].unbind(2)
        others = mixture - filtered
        fine = torch.relu(self.encode(_cues(mixture, rest, masked, filtered, others)))
        middle = self.to_middle(fine)
        grid = self.to_grid(middle).permute(0, 2, 3, 1) + self.position + self.labels[label][:, None, None]
        middle = self.middle(middle + self.from_grid(self.blocks(grid)))
        fine = fine + self.from_middle(middle.permute(0, 2, 3, 1))
        own_gain, others_gain = self.gains(self.decode(fine)).float().chunk(2, dim=1)
        estimate = filtered + _product(own_gain, filtered) + _product(others_gain, others)
        return torch.cat([estimate, spectra[:, :, -1, :, :, BINS:]], dim=-1)


def _product(gains: Tensor, spectra: Tensor) -> Tensor:
    """Of complex numbers. `gains` is [batch, 4, frames, bins]: both ears' real parts, then their imaginary parts."""
    gain_real, gain_imaginary = gains.chunk(2, dim=1)
    real, imaginary = spectra.unbind(1)
    return torch.stack(
        [gain_real * real - gain_imaginary * imaginary, gain_real * imaginary + gain_imaginary * real], 1
    )


def _cues(mixture: Tensor, rest: Tensor, masked: Tensor, filtered: Tensor, others: Tensor) -> Tensor:
    """[batch, _CUES, frames, bins], each of about unit size. None depends on a bin's own phase, which is noise."""
    ear_powers = _ear_powers(mixture) + _FLOOR / 2
    power = ear_powers.sum(dim=1, keepdim=True)
    direction = _interaural(mixture) / power
    cues = [torch.log(power) / 4 + 1, direction]
    for part in (masked, rest):
        share = (part * mixture).sum(dim=(1, 2))[:, None] / power
        cues.append(2 * share.clamp(-1, 2) - 1)
    in_phase = (filtered * mixture).sum(dim=1) / ear_powers
    out_of_phase = (filtered[:, 1] * mixture[:, 0] - filtered[:, 0] * mixture[:, 1]) / ear_powers
    cues += [2 * in_phase.clamp(-1, 2) - 1, 2 * out_of_phase.clamp(-1, 1)]
    for part in (filtered, others):
        share = (_ear_powers(part).sum(dim=1, keepdim=True) / power).clamp(1e-3, 4)
        cues += [torch.log(share) / 3 + 1, *_fit(direction, _interaural(part) / power, share, power)]
    return torch.cat(cues, dim=1)


def _ear_powers(spectra: Tensor) -> Tensor:
    return (spectra * spectra).sum(dim=1)


def _interaural(spectra: Tensor) -> Tensor:
    """[batch, 3, frames, bins]: |L|² - |R|², and twice Re and Im of L R*. Its length is the power of both ears."""
    (left_real, right_real), (left_imaginary, right_imaginary) = (part.unbind(1) for part in spectra.unbind(1))
    left_power, right_power = _ear_powers(spectra).unbind(1)
    real = left_real * right_real + left_imaginary * right_imaginary
    imaginary = left_imaginary * right_real - left_real * right_imaginary
    return torch.stack([left_power - right_power, 2 * real, 2 * imaginary], dim=1)


def _fit(direction: Tensor, of_part: Tensor, share: Tensor, power: Tensor) -> tuple[Tensor, Tensor]:
    """How far each bin's `direction` is from a part's mean over the stretch, and how much the part strays from that.

    These are the two terms of the log likelihood under a complex angular Gaussian: log(1 - s·m) and log(1 - |m|²).
    """
    weights = share * torch.sqrt(torch.sqrt(power))
    mean = _SURENESS * (weights * of_part).sum(dim=2, keepdim=True) / (weights * share).sum(dim=2, keepdim=True)
    length_squared = (mean * mean).sum(dim=1, keepdim=True)
    # A share is clipped, so the mean can come out too long.
    mean = mean * (_SURENESS / torch.sqrt(length_squared.clamp(min=_SURENESS**2)))
    distance = torch.log(1 - (direction * mean).sum(dim=1, keepdim=True))
    spread = torch.log(1 - length_squared.clamp(max=_SURENESS**2))
    return distance / 2 + 0.5, (spread / 2 + 0.5).expand_as(distance)

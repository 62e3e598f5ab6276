"""The transforms of `segregation.frames` in torch, so that a loss can be taken on the sound itself."""

import torch
from torch import Tensor
from torch.nn import functional

from casa.knowledge_sources.segregation.frames import sine_window


def analysed(signals: Tensor, window: int) -> Tensor:
    """[batch, ..., samples] to [batch, 2, ..., frames, bins]: the real and the imaginary parts."""
    hop = window // 2
    frames = functional.pad(signals, (hop, window)).unfold(-1, window, hop)
    spectra = torch.fft.rfft(frames * signals.new_tensor(sine_window(window)), norm="ortho")
    return torch.stack([spectra.real, spectra.imag], dim=1)


def synthesised(planes: Tensor, samples: int) -> Tensor:
    """The inverse of `analysed`."""
    frames = torch.fft.irfft(torch.complex(*planes.float().unbind(1)), norm="ortho")
    first_halves, second_halves = (frames * frames.new_tensor(sine_window(frames.shape[-1]))).chunk(2, dim=-1)
    hops = second_halves[..., :-1, :] + first_halves[..., 1:, :]
    return hops.flatten(-2)[..., :samples]

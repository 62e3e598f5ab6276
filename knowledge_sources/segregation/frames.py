"""The spectra of a whole stretch of sound, with a window of any length, and the way back."""

import numpy as np
import scipy.fft

from casa.conventions import Array


def sine_window(length: int) -> Array:
    """Applied on the way in and out to frames that overlap by half, its squares add up to 1."""
    return np.sin(np.pi * (np.arange(length) + 0.5) / length).astype(np.float32)


def analysed(signals: Array, window: int) -> Array:
    """[..., samples] to complex [..., frames, bins]. Frames overlap by half; the first is centred on sample 0."""
    hop = window // 2
    padded = np.pad(signals, [(0, 0)] * (signals.ndim - 1) + [(hop, window)])
    frames = np.lib.stride_tricks.sliding_window_view(padded, window, axis=-1)[..., ::hop, :]
    return scipy.fft.rfft(frames * sine_window(window), norm="ortho")


def synthesised(spectra: Array, samples: int) -> Array:
    """The inverse of `analysed`: [..., samples]."""
    frames = scipy.fft.irfft(spectra, norm="ortho")
    first_halves, second_halves = np.split(frames * sine_window(frames.shape[-1]), 2, axis=-1)
    hops = second_halves[..., :-1, :] + first_halves[..., 1:, :]
    return hops.reshape(*spectra.shape[:-2], -1)[..., :samples]


def as_planes(spectra: Array) -> Array:
    """Complex [...] as real [1, 2, ...], which is how a network takes a batch of one: ONNX has no complex numbers."""
    return np.stack([spectra.real, spectra.imag])[None]


def from_planes(planes: Array) -> Array:
    """The inverse of `as_planes`."""
    real, imaginary = planes[0]
    return real + 1j * imaginary

"""The streaming short-time Fourier transform that every spectral stage shares, and its inverse."""

import numpy as np
import scipy.fft

from casa.conventions import FFT_SIZE, HOP, Array
from casa.engine.compiled import compiled

BINS = FFT_SIZE // 2 + 1
WINDOW = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP)).astype(np.float32)
"""A sine window over two hops. Applied on the way in and out, its squares add up to 1."""
MEAN_SQUARE_PER_POWER = 2 / (FFT_SIZE * HOP)
"""Turns a frame's squared magnitudes, summed over bins, into the signal's mean square."""
_MEAN_WEIGHTS = WINDOW**2 / (WINDOW**2).sum()


@compiled
def _windowed(signals: Array, count: int) -> Array:
    """[signals, count, FFT_SIZE]: the frames without their mean, windowed and padded."""
    frames = np.empty((len(signals), count, FFT_SIZE), np.float32)
    for row in range(len(signals)):
        for frame in range(count):
            samples = signals[row, frame * HOP :]
            out = frames[row, frame]
            mean = np.float32(0)
            for index in range(2 * HOP):
                mean += _MEAN_WEIGHTS[index] * samples[index]
            for index in range(2 * HOP):
                out[index] = (samples[index] - mean) * WINDOW[index]
            out[2 * HOP :] = 0
    return frames


class Stft:
    """Frame t covers the hops t - 1 and t. Each frame loses its mean, so a DC offset has no effect."""

    def __init__(self) -> None:
        self._pending: Array | None = None

    def process(self, samples: Array) -> Array:
        """[..., n] float32 samples to [..., frames, BINS] complex64; an unfinished hop is kept."""
        if self._pending is None:
            self._pending = np.repeat(samples[..., :1], HOP, axis=-1)
        joined = np.concatenate([self._pending, samples], axis=-1, dtype=np.float32)
        count = joined.shape[-1] // HOP - 1
        self._pending = joined[..., count * HOP :]
        frames = _windowed(np.ascontiguousarray(joined).reshape(-1, joined.shape[-1]), count)
        return scipy.fft.rfft(frames).reshape(*joined.shape[:-1], count, BINS)


class InverseStft:
    """Overlap-add. The output lags the input of `Stft` by one hop."""

    def __init__(self) -> None:
        self._overlap: Array | float = 0.0

    def process(self, spectra: Array) -> Array:
        """[..., frames, BINS] to [..., frames * HOP] samples."""
        frames = scipy.fft.irfft(spectra, FFT_SIZE)[..., : 2 * HOP] * WINDOW
        hops = frames[..., :HOP].copy()
        hops[..., 0, :] += self._overlap
        hops[..., 1:, :] += frames[..., :-1, HOP:]
        self._overlap = frames[..., -1, HOP:]
        return hops.reshape(*hops.shape[:-2], -1)

"""The 64 frequency bands of the learned stages, and the two ears' covariance in them."""

from functools import lru_cache

import numpy as np

from casa.audio.stft import BINS
from casa.conventions import FFT_SIZE, RATE, Array
from casa.engine.compiled import compiled
from casa.heads import Head

BANDS = 64
ILD_LIMIT = 3.0
"""In bels: level differences are clipped to 30 dB."""
KNEE_HZ = 500
"""Bands are about equally wide below this frequency, and widen in proportion above it."""
_TINY = 1e-12


def band_edges(bands: int) -> Array:
    """[bands + 1] bins. Bands widen with frequency but hold at least one bin. The DC and Nyquist bins are left out."""
    knee = KNEE_HZ / RATE * FFT_SIZE
    edges = [1]
    for remaining in range(bands, 0, -1):
        growth = ((BINS - 1 + knee) / (edges[-1] + knee)) ** (1 / remaining)
        edges.append(max(edges[-1] + 1, round((edges[-1] + knee) * growth - knee)))
    return np.array(edges)


EDGES = band_edges(BANDS)
CENTRES_HZ = (EDGES[:-1] + EDGES[1:] - 1) / 2 * RATE / FFT_SIZE
BAND_OF_BIN = np.clip(np.searchsorted(EDGES, np.arange(BINS), side="right") - 1, 0, BANDS - 1)


@compiled
def _covariance(spectra: Array, edges: Array) -> Array:
    out = np.empty((spectra.shape[1], 4, len(edges) - 1), np.float32)
    for frame in range(spectra.shape[1]):
        for band in range(len(edges) - 1):
            left_power = right_power = real = imaginary = np.float32(0)
            for index in range(edges[band], edges[band + 1]):
                left = spectra[0, frame, index]
                right = spectra[1, frame, index]
                left_power += left.real * left.real + left.imag * left.imag
                right_power += right.real * right.real + right.imag * right.imag
                real += left.real * right.real + left.imag * right.imag
                imaginary += left.imag * right.real - left.real * right.imag
            out[frame, 0, band] = left_power
            out[frame, 1, band] = right_power
            out[frame, 2, band] = real
            out[frame, 3, band] = imaginary
    return out


def band_covariance(spectra: Array) -> Array:
    """[2, frames, BINS] spectra to [frames, 4, BANDS]: left power, right power, Re and Im of left·right*."""
    return _covariance(np.ascontiguousarray(spectra), EDGES)


def band_sums(values: Array) -> Array:
    """[..., BINS] to [..., BANDS]."""
    return np.add.reduceat(values[..., : EDGES[-1]], EDGES[:-1], axis=-1)


@lru_cache(maxsize=256)
def head_templates(head: Head) -> Array:
    """[360, BANDS, 3]: cosine and sine of the interaural phase, and the level difference in bels."""
    left, right, real, imaginary = band_covariance(head.spectra.transpose(1, 0, 2)).transpose(1, 0, 2)
    magnitude = np.hypot(real, imaginary) + _TINY
    difference = np.clip(np.log10((left + _TINY) / (right + _TINY)), -ILD_LIMIT, ILD_LIMIT)
    return np.stack([real / magnitude, imaginary / magnitude, difference], axis=-1)

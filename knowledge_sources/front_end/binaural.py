"""Cross-correlation, ITD, ILD and coherence of the two ears' hair cell signals."""

import numpy as np

from casa.conventions import RATE, Array
from casa.engine.compiled import compiled
from casa.hypotheses import BinauralCues
from casa.knowledge_sources.front_end.gammatone import FRAME, FRAME_HOP, Framer

MAX_LAG = 18
"""Samples: 1.1 ms, as in Two!Ears."""
_EPSILON = 2.0**-52


@compiled
def _correlate(cells: Array, frames: int, hann: Array, hop: int) -> tuple[Array, Array]:
    """Unnormalised correlations [frames, bands, lags] and energies [frames, bands, 2]."""
    bands = cells.shape[2]
    window = len(hann)
    correlation = np.empty((frames, bands, 2 * MAX_LAG + 1), np.float32)
    energy = np.empty((frames, bands, 2), np.float32)
    left = np.zeros(window + 2 * MAX_LAG, np.float32)
    right = np.empty(window, np.float32)
    for frame in range(frames):
        for band in range(bands):
            left_energy = right_energy = np.float32(0)
            for offset in range(window):
                left[MAX_LAG + offset] = hann[offset] * cells[frame * hop + offset, 0, band]
                right[offset] = hann[offset] * cells[frame * hop + offset, 1, band]
                left_energy += left[MAX_LAG + offset] * left[MAX_LAG + offset]
                right_energy += right[offset] * right[offset]
            energy[frame, band, 0] = left_energy
            energy[frame, band, 1] = right_energy
            for lag in range(2 * MAX_LAG + 1):
                total = np.float32(0)
                shifted = left[lag:]
                for offset in range(window):
                    total += shifted[offset] * right[offset]
                correlation[frame, band, lag] = total
    return correlation, energy


def _interpolated_peak(correlation: Array) -> tuple[Array, Array]:
    """The ITD in seconds and the height of each correlation's peak, from a parabola through three lags.

    For the values a, b and c at those lags, the vertex lies (a - c) / (2 (a - 2 b + c)) samples from the middle one.
    """
    best = correlation.argmax(axis=-1, keepdims=True)
    around = (best + np.arange(-1, 2)).clip(0, 2 * MAX_LAG)
    lower, peak, upper = np.moveaxis(np.take_along_axis(correlation, around, axis=-1), -1, 0)
    lag = best[..., 0] - MAX_LAG
    curvature = lower - 2 * peak + upper
    has_vertex = (np.abs(lag) < MAX_LAG) & (curvature < 0)
    refinement = np.divide(lower - upper, 2 * curvature, np.zeros_like(peak), where=has_vertex)
    itd = np.where(peak > 0, (lag + refinement) / RATE, 0).astype(np.float32)
    return itd, peak - (lower - upper) * refinement / 4


class BinauralExtractor:
    """The normalised cross-correlation of each frame and band. The coherence is the height of its peak."""

    def __init__(self, window: int = FRAME, hop: int = FRAME_HOP) -> None:
        self._framer = Framer(window, hop)

    def process(self, cells: Array) -> BinauralCues:
        """From hair cell output [n, 2, bands]. The ILD is 10 log10(right / left). Silence gives an ITD of 0."""
        hann = self._framer.hann
        correlation, energy = _correlate(*self._framer.push(cells), hann, self._framer.hop)
        correlation /= np.sqrt(energy).prod(axis=-1, keepdims=True) + _EPSILON
        itd, coherence = _interpolated_peak(correlation)
        left, right = np.moveaxis(energy / len(hann) + _EPSILON, -1, 0)
        return BinauralCues(correlation, itd, 10 * np.log10(right / left), coherence)

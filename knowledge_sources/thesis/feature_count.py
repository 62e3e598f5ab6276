"""The source count of Ma et al. (2016): a linear regression on summaries of the cues' histograms."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.signal import savgol_coeffs

from casa.conventions import FFT_SIZE, MAX_SOURCES, MIRRORED, Array
from casa.engine.blackboard import Page, View
from casa.hypotheses import BinauralCues, DirectionEvidence, Onsets, SourceCount, Spectra, SpectralFeatures
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.thesis.confusion import local_maxima
from casa.knowledge_sources.thesis.features import FEATURES
from casa.knowledge_sources.thesis.moments import l_moments, l_ratios

COUNT_VECTOR = 487
_SMOOTHING = np.outer(savgol_coeffs(5, 2), savgol_coeffs(5, 2))
_ATTENUATION_RANGE = 0.7
_DELAY_RANGE = 14.0
"""Samples. The published 3.6 covers only a third of a head's delays."""
_DUET_CELLS = (35, 51)
_ILD_RANGE_DB = 20
_ITD_RANGE_SECONDS = 1e-3
_CUE_CELLS = (21, 21)
_COMPRESSION = 0.33
_MAXIMA = 7
_DIRECTION_MAXIMA = 10
_TINY = 1e-12


def _summary(cells: Array, maxima: Array, count: int = _MAXIMA) -> Array:
    """[count + 4]: the highest maxima, padded with zeros, and the L-moments of all cells."""
    highest = np.zeros(count)
    highest[: len(maxima)] = np.sort(maxima)[::-1][:count]
    return np.concatenate([highest, l_moments(cells.reshape(-1, 1))[0]])


def _histogram_summary(first: Array, second: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """Of the smoothed joint histogram of two quantities that are scaled to lie within plus and minus 1."""
    inside = (np.abs(first) < 1) & (np.abs(second) < 1)
    places = [((each[inside] + 1) / 2 * size).astype(int) for each, size in zip((first, second), shape, strict=True)]
    counts = np.bincount(np.ravel_multi_index(places, shape, "clip"), weights[inside], shape[0] * shape[1])
    cells = ndimage.convolve(counts.reshape(shape).astype(float), _SMOOTHING).clip(0)
    cells /= cells.max() + 1e-300
    return _summary(cells, cells[cells == ndimage.maximum_filter(cells, 3)])


def _duet(spectra: Spectra) -> Array:
    """Rickard (2007): attenuation against delay, weighted by level and frequency."""
    left, right = spectra.bins[..., 1:]
    radians = 2 * np.pi * np.arange(1, left.shape[1] + 1) / FFT_SIZE
    cross = right * left.conj()
    ratio = (np.abs(right) + _TINY) / (np.abs(left) + _TINY)
    attenuation = ratio - 1 / ratio
    delay = -np.angle(cross) / radians
    weights = (np.abs(cross) * radians) ** 2
    return _histogram_summary(attenuation / _ATTENUATION_RANGE, delay / _DELAY_RANGE, weights, _DUET_CELLS)


def count_vector(board: View | Page) -> Array:
    """[COUNT_VECTOR], from the hypotheses that `FeatureCount` needs."""
    cues = board[BinauralCues]
    directions = board[DirectionEvidence].mass
    folded = (directions + directions[MIRRORED]) / 2
    monaural = np.concatenate([board[Onsets].strength, board[SpectralFeatures].values], axis=1)
    parts = [
        _duet(board[Spectra]),
        l_ratios(np.hstack([cues.ild, 1e3 * cues.itd]), 4),
        _histogram_summary(cues.ild / _ILD_RANGE_DB, cues.itd / _ITD_RANGE_SECONDS, np.ones_like(cues.ild), _CUE_CELLS),
        l_ratios((np.sign(monaural) * np.abs(monaural) ** _COMPRESSION).mean(axis=-1), 4),
        _summary(directions, directions[local_maxima(directions)], _DIRECTION_MAXIMA),
        _summary(folded, folded[local_maxima(folded)[::2]]),
    ]
    return np.concatenate(parts, dtype=np.float32)


def rounded_count(prediction: Array, offset: float) -> Array:
    """The regression's outputs, moved by the `offset` that training chose, as whole counts from 0 to 4."""
    return np.rint(prediction + offset).clip(0, MAX_SOURCES).astype(int)


class FeatureCount(LearnedSource):
    """Gives all its belief to the rounded prediction."""

    needs = (Spectra, BinauralCues, Onsets, SpectralFeatures, DirectionEvidence)
    gives = (SourceCount,)
    kind = "feature_count"
    features = FEATURES
    inputs = ("vectors",)

    def run(self, board: View) -> Iterator[SourceCount]:
        (prediction,) = self.model.run(vectors=count_vector(board)[None])
        count = rounded_count(prediction, self.model.metadata["offset"]).item()
        yield SourceCount(np.eye(MAX_SOURCES + 1)[count])

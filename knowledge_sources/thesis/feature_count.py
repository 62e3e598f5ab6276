"""The source count of Ma et al. (2016): a linear regression on summaries of the cues' histograms."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from casa.conventions import FFT_SIZE, MAX_SOURCES, MIRRORED, Array
from casa.engine.blackboard import Page, View
from casa.hypotheses import BinauralCues, DirectionEvidence, Onsets, SourceCount, Spectra, SpectralFeatures
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.thesis.confusion import local_maxima
from casa.knowledge_sources.thesis.features import FEATURES
from casa.knowledge_sources.thesis.moments import l_moments, l_ratios

COUNT_VECTOR = 487
_SAVITZKY_GOLAY = np.outer(*[np.array([-3, 12, 17, 12, -3]) / 35] * 2)
_DELAY_RANGE = 14.0
"""Samples. The published 3.6 covers only a third of a head's delays."""


def _summary(cells: Array, maxima: Array, count: int = 7) -> Array:
    highest = np.zeros(count)
    highest[: len(maxima)] = np.sort(maxima)[::-1][:count]
    return np.concatenate([highest, l_moments(cells.reshape(-1, 1))[0]])


def _histogram_summary(first: Array, second: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """Of the smoothed joint histogram of two quantities that are scaled to lie within plus and minus 1."""
    inside = (np.abs(first) < 1) & (np.abs(second) < 1)
    places = [((each[inside] + 1) / 2 * size).astype(int) for each, size in zip((first, second), shape, strict=True)]
    counts = np.bincount(np.ravel_multi_index(places, shape, "clip"), weights[inside], shape[0] * shape[1])
    cells = ndimage.convolve(counts.reshape(shape).astype(float), _SAVITZKY_GOLAY).clip(0)
    cells /= cells.max() + 1e-300
    return _summary(cells, cells[cells == ndimage.maximum_filter(cells, 3)])


def _duet(spectra: Spectra) -> Array:
    """Rickard (2007): attenuation against delay, weighted by level and frequency."""
    left, right = spectra.bins[..., 1:]
    radians = 2 * np.pi * np.arange(1, left.shape[1] + 1) / FFT_SIZE
    cross, ratio = right * left.conj(), (np.abs(right) + 1e-12) / (np.abs(left) + 1e-12)
    delay, weights = -np.angle(cross) / radians, (np.abs(cross) * radians) ** 2
    return _histogram_summary((ratio - 1 / ratio) / 0.7, delay / _DELAY_RANGE, weights, (35, 51))


def count_vector(board: View | Page) -> Array:
    """[COUNT_VECTOR], from the hypotheses that `FeatureCount` needs."""
    cues, directions = board[BinauralCues], board[DirectionEvidence].mass
    folded = (directions + directions[MIRRORED]) / 2
    monaural = np.concatenate([board[Onsets].strength, board[SpectralFeatures].values], axis=1)
    parts = [
        _duet(board[Spectra]),
        l_ratios(np.hstack([cues.ild, 1e3 * cues.itd]), 4),
        _histogram_summary(cues.ild / 20, cues.itd / 1e-3, np.ones_like(cues.ild), (21, 21)),
        l_ratios((np.sign(monaural) * np.abs(monaural) ** 0.33).mean(axis=-1), 4),
        _summary(directions, directions[local_maxima(directions)], 10),
        _summary(folded, folded[local_maxima(folded)[::2]]),
    ]
    return np.concatenate(parts, dtype=np.float32)


def rounded_count(prediction: Array, offset: float) -> Array:
    return np.rint(prediction + offset).clip(0, MAX_SOURCES).astype(int)


class FeatureCount(LearnedSource):
    needs = (Spectra, BinauralCues, Onsets, SpectralFeatures, DirectionEvidence)
    gives = (SourceCount,)
    kind, features, inputs = "feature_count", FEATURES, ("vectors",)

    def run(self, board: View) -> Iterator[SourceCount]:
        (prediction,) = self.model.run(vectors=count_vector(board)[None])
        yield SourceCount(np.eye(MAX_SOURCES + 1)[rounded_count(prediction, self.model.metadata["offset"]).item()])

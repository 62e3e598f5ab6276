"""The classic headphone stimuli: a pure time difference, or a pure level difference.

No place gives one without the other, so the network has nothing to compare them with. Listeners hear one sound, the
further to a side the greater the difference.
"""

from dataclasses import dataclass

import numpy as np

from casa.conventions import AZIMUTHS, FFT_SIZE, MAX_SOURCES, Array, angle_between, decibels
from casa.heads import Head
from casa.hypotheses import DirectionEvidence, Hypothesis, Peak, Spectra
from casa.knowledge_sources.localization.geometry import interaural_lags

SAME_LEVEL_DB = 0.2
"""The spread of the bands' level differences below which there is one for all. A real head has 1 dB at 5°."""
SAME_PHASE = 0.999
"""The correlation from which there is no time difference."""
ONE_DELAY = 0.95
"""The correlation that one delay must explain."""
LEAST_LAG = 0.5
"""Samples: 31 µs, or 3.5°. Nearer to the middle, a real source is as pure."""
LEAST_LEVEL_DB = 0.5
AT_THE_EAR_DB = 20.0
"""The level difference that is put at 90°. That puts 10 dB at 45°, about where the default head has it."""
_LAGS = np.linspace(-32, 32, 513)
"""Samples, up to 2 ms."""
_CENTRALITY = 1 - 0.001 * np.abs(_LAGS)
"""A tone fits several delays equally, and listeners hear the smallest."""
_WIDTH = 2.5
"""Degrees: the standard deviation of a source's mass on the grid."""


@dataclass(frozen=True, eq=False)
class Lateralized(Hypothesis):
    """The block is a headphone stimulus, and its `DirectionEvidence` is final."""


def lateral_angle(spectra: Spectra, head: Head) -> float | None:
    """Degrees to the left, if the channels differ only in time or only in level."""
    left, right, in_phase, _ = spectra.covariance.sum(axis=0, dtype=float)
    if not left.any() or not right.any():
        return None
    level_db = float(decibels(left.sum() / right.sum()))
    deviations = decibels(left) - decibels(right) - level_db
    if np.average(deviations**2, weights=left + right) > SAME_LEVEL_DB**2:
        return None
    perfect = np.sqrt(left * right).sum()
    if abs(level_db) >= LEAST_LEVEL_DB:
        return float(np.clip(90 * level_db / AT_THE_EAR_DB, -90, 90)) if in_phase.sum() > SAME_PHASE * perfect else None
    if abs(level_db) > SAME_LEVEL_DB:
        return None
    lag, correlation = _best_lag(spectra.bins)
    if abs(lag) < LEAST_LAG or correlation < ONE_DELAY * perfect:
        return None
    angles = np.arange(-90, 91)
    return float(np.interp(lag, np.maximum.accumulate(interaural_lags(head)[angles]), angles))


def _best_lag(bins: Array) -> tuple[float, float]:
    """The samples by which the right channel is later, and the cross-correlation there."""
    cross = (bins[1] * bins[0].conj()).sum(axis=0)
    finer = round(1 / (_LAGS[1] - _LAGS[0]))
    correlations = np.fft.irfft(cross, finer * FFT_SIZE, norm="forward")[np.rint(_LAGS * finer).astype(int)] / 2
    best = (correlations * _CENTRALITY).argmax()
    return float(_LAGS[best]), float(correlations[best])


def one_source(angle: float) -> DirectionEvidence:
    """The evidence of one source at a lateral angle, which is as likely behind as in front."""
    bumps = np.exp(-0.5 * (angle_between(AZIMUTHS, np.array([[angle], [180 - angle]])) / _WIDTH) ** 2).sum(axis=0)
    count = np.eye(MAX_SOURCES + 1, dtype=np.float32)[1]
    return DirectionEvidence((bumps / bumps.sum()).astype(np.float32), count, (Peak(angle, 1.0, 0.5),))

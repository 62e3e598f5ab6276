"""The direction of a tone, from its first milliseconds.

In a room, a steady tone's phase and level at the two ears are those of a standing wave, and say nothing. Only its
start arrives before any reflection. Its rising edge also has a delay of its own, which tells apart the several
directions that share one phase.

The errors below were chosen on smoke alarms and soft tones with the `valid` heads and rooms, against the default head.
"""

from dataclasses import dataclass

import numpy as np

from casa.conventions import FFT_SIZE, HOP, RATE, Array, decibels, mirror
from casa.heads import Head, degree_index
from casa.knowledge_sources.localization.geometry import LONGEST_LAG, interaural_lags

SHORTEST_WINDOW = 16
"""Samples over which the envelope is smoothed: 1 ms."""
LONGEST_WINDOW = 64
"""The same, against noise. Beyond 4 ms the first reflections come in."""
LITTLE_NOISE = 0.005
"""The share of the power at which the smoothing is long enough."""
RISEN = 0.03
"""The share of its greatest power at which a tone has begun. Reflections may later add 10 dB to the direct sound."""
LOWEST_FOOT = 0.001
"""The same in quiet. Only at its foot does a soft edge that is late differ from one that is weak."""
WELL_ABOVE_NOISE = 100.0
ABOVE_NOISE = 4.0
"""The two ratios to the noise from which the foot is used, and below which nothing is."""
LASTING = 64
"""Samples for which the power must stay up, so that a click is not taken for the start."""
LEAST_PURITY = 0.65
"""The share of the power that keeps its phase for `PURE_FOR` samples. With less, it is another sound that starts."""
PURE_FOR = 96
LEAST_MISFIT = 0.0005
"""What the two ears' envelopes differ by even at the right lag, since each ear colours the sound."""
LAG_WEIGHT = 4.0
"""About the number of independent samples in an edge."""
LEVEL_ERROR_DB = 2.5
PHASE_ERROR = 0.25
"""Radians, from early reflections."""
HEAD_ERROR_SECONDS = 30e-6
"""By which an unknown head's phase delay differs from that of the assumed one."""
_DEGREES_OF_FREEDOM = 4
"""Errors follow Student's t, since another sound now and then spoils a cue."""
_LAGS = np.arange(-LONGEST_LAG, LONGEST_LAG + 1)
_MIRRORED = degree_index(mirror(np.arange(360.0)))


@dataclass(frozen=True)
class OnsetCues:
    """How the left ear differs from the right one in the direct sound."""

    misfits: Array
    """For each lag of the right ear, the share of the power that the two envelopes do not have in common."""
    phase: float
    """Radians."""
    level_db: float
    noise: float
    """The power before the edge, as a share of that at its top. A soft tone is its own noise."""


def onset_cues(samples: Array, hertz: float, nearest_hertz: float) -> OnsetCues | None:
    """From [2, n] samples whose first hop lies before a tone's start; None if it has no clear start.

    The smoothing is just long enough to shut out another tone that is `nearest_hertz` away, and the noise.
    """
    width = int(np.clip(2 * RATE / min(nearest_hertz, 2 * hertz), SHORTEST_WINDOW, HOP))
    cues = _smoothed_cues(samples, hertz, width)
    while (cues is None or cues.noise > LITTLE_NOISE) and 2 * width <= LONGEST_WINDOW:
        width *= 2
        cues = _smoothed_cues(samples, hertz, width) or cues
    return cues


def _smoothed_cues(samples: Array, hertz: float, width: int) -> OnsetCues | None:
    window = np.hanning(width + 2)[1:-1]
    baseband = samples * np.exp(-2j * np.pi * hertz / RATE * np.arange(samples.shape[1]))
    envelopes = np.array([np.convolve(ear, window, "valid") for ear in baseband])
    power = (np.abs(envelopes) ** 2).sum(axis=0)
    background = power[:HOP].mean()
    start = _start_of_the_rise(power, background)
    edge = np.arange(start - width, start + width)
    if edge[0] < LONGEST_LAG or edge[-1] + LONGEST_LAG >= len(power):
        return None
    if not _is_pure(envelopes[:, start : start + width + PURE_FOR]):
        return None
    noise = max(background, power[: edge[0]][-LASTING:].mean())

    left = envelopes[0, edge - _LAGS[:, None] // 2]
    right = envelopes[1, edge + (_LAGS[:, None] + 1) // 2]
    cross = (left * right.conj()).sum(axis=1)
    left_power, right_power = (np.abs([left, right]) ** 2).sum(axis=-1) + np.finfo(np.float32).tiny
    fits = np.abs(cross) ** 2 / (left_power * right_power)
    best = fits.argmax()
    return OnsetCues(
        misfits=1 - fits,
        phase=float(np.angle(cross[best])),
        level_db=float(10 * np.log10(left_power[best] / right_power[best])),
        noise=float(noise / power[start : edge[-1]].max()),
    )


def _start_of_the_rise(power: Array, background: float) -> int:
    """The first sample from which the power stays above the edge's foot; 0 if there is none."""
    foot = np.clip(WELL_ABOVE_NOISE * background, LOWEST_FOOT * power.max(), RISEN * power.max())
    risen = power > max(foot, ABOVE_NOISE * background)
    return int((np.convolve(risen, np.ones(LASTING), "valid") == LASTING).argmax())


def _is_pure(envelopes: Array) -> bool:
    """Whether [2, n] complex envelopes are those of a tone: Σ |mean|² ≥ LEAST_PURITY · Σ mean of |·|²."""
    steady_power = (np.abs(envelopes.mean(axis=1)) ** 2).sum()
    return bool(steady_power >= LEAST_PURITY * (np.abs(envelopes) ** 2).mean(axis=1).sum())


def log_likelihoods(cues: OnsetCues, head: Head, index: int) -> Array:
    """[360]: how well each azimuth explains the cues of a tone in the bin `index`, alike in front and behind.

    -weight · ln(misfit at its lag) + ln t(level's miss / its error) + cos(phase's miss) / its error²
    """
    left, right = head.spectra[:, :, index].T
    phase_variance = PHASE_ERROR**2 + cues.noise
    if head.casts_a_shadow:
        phase_variance += (2 * np.pi * index / FFT_SIZE * RATE * HEAD_ERROR_SECONDS) ** 2
    level_db = decibels(np.abs(left) ** 2) - decibels(np.abs(right) ** 2)
    misfits = np.interp(interaural_lags(head), _LAGS, cues.misfits)
    fits = -LAG_WEIGHT * np.log(misfits + LEAST_MISFIT + cues.noise)
    fits += _log_student((cues.level_db - level_db) / LEVEL_ERROR_DB)
    fits += np.cos(cues.phase - np.angle(left * right.conj())) / phase_variance
    return np.logaddexp(fits, fits[_MIRRORED])


def _log_student(deviations: Array) -> Array:
    return -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(deviations**2 / _DEGREES_OF_FREEDOM)

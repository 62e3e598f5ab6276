"""From the expected number of sources in each direction to a short list of candidate sources."""

import math

import numpy as np

from casa.conventions import AZIMUTH_STEP, AZIMUTHS, MAX_SOURCES, MIRRORED, Array, fold, mirror
from casa.hypotheses import Peak

LEAST_MASS = 0.05
TWO_SOURCES = 1.35
"""More mass than this in one window is a source in front and one behind, or two side by side."""

_LATERAL = np.arange(-90.0, 91, AZIMUTH_STEP)
_FRONT = np.rint(_LATERAL / AZIMUTH_STEP).astype(int) % len(AZIMUTHS)
_SIDES = np.stack([_FRONT, MIRRORED[_FRONT]])
_SHARE = np.where(np.abs(_LATERAL) == 90, 0.5, 1)
_APART = np.abs(_LATERAL[:, None] - _LATERAL)
# Interaural cues change slowly near the ears, so one source spreads over more degrees there.
_REACH = np.interp(np.abs(_LATERAL), (50, 85), (7.5, 17.5))[:, None]
_WINDOWS = np.clip((_REACH - _APART) / AZIMUTH_STEP + 0.9, 0, 1)
_SEARCH = _WINDOWS * np.exp(-0.5 * (_APART / _REACH) ** 2)


def find_peaks(mass: Array) -> tuple[Peak, ...]:
    """The peaks of [72] masses, strongest first; each takes its mass away."""
    left_over = mass[_SIDES] * _SHARE
    peaks = []
    for _ in range(MAX_SOURCES):
        taken = left_over * _WINDOWS[(_SEARCH @ (left_over[0] + left_over[1])).argmax()]
        front, back = taken.sum(axis=1).tolist()
        if front + back < LEAST_MASS:
            break
        left_over = left_over - taken
        if front + back < TWO_SOURCES:
            peaks.append(_peak(taken))
        elif min(front, back) > 0.4:
            peaks += [_peak(taken * side) for side in ([[1], [0]], [[0], [1]])]
        else:
            summed = taken.sum(axis=0)
            to_the_right = np.clip(((front + back) / 2 - summed.cumsum()) / (summed + 1e-9) + 1, 0, 1)
            peaks += [_peak(taken * to_the_right), _peak(taken * (1 - to_the_right))]
    return tuple(sorted(peaks, key=lambda peak: -peak.mass))


def _peak(taken: Array) -> Peak:
    """From the mass [front and back, lateral angles] of one source."""
    front, back = taken.sum(axis=1).tolist()
    weights = (taken[0] + taken[1]) ** 1.5
    lateral = float(weights @ _LATERAL / weights.sum())
    doubt = min(front, back) / (front + back)
    return Peak(mirror(lateral) if back > front else lateral, front + back, doubt)


def lateral_error(azimuth: float) -> float:
    """The standard deviation in degrees of a peak's lateral angle."""
    return 2.5 / max(math.cos(math.radians(fold(azimuth))), 0.35)

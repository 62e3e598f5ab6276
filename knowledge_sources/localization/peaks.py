"""From the expected number of sources in each direction to a short list of candidate sources."""

import math

import numpy as np

from casa.conventions import AZIMUTH_STEP, AZIMUTHS, MAX_SOURCES, MIRRORED, Array, fold, mirror
from casa.engine.compiled import compiled
from casa.hypotheses import Peak

LEAST_MASS = 0.05
SUREST_MASS = 0.99
"""No peak is taken to be real with a higher probability."""
TWO_SOURCES = 1.35
"""More mass than this in one window is a source in front and one behind, or two side by side."""
OWN_SOURCE = 0.4
"""The mass that the weaker side of such a window needs to be a source."""
ERROR_AHEAD = 2.5
"""Degrees: half a step of the grid. Towards the ears it grows as 1 / cos, since the cues follow the sine."""
LEAST_COSINE = 0.35
"""The error stops growing at a lateral angle of 70°."""
_SHARPENING = 2
"""The power of the mass that weights a peak's mean angle, so that a neighbour's skirt pulls it less."""

_LATERAL = np.arange(-90.0, 91, AZIMUTH_STEP)
_FRONT = np.rint(_LATERAL / AZIMUTH_STEP).astype(int) % len(AZIMUTHS)
_SIDES = np.stack([_FRONT, MIRRORED[_FRONT]])
_SHARE = np.where(np.abs(_LATERAL) == 90, 0.5, 1)
_APART = np.abs(_LATERAL[:, None] - _LATERAL)
# Interaural cues change slowly near the ears, so one source spreads over more degrees there. A still wider window
# takes in stray mass, which pulls the angle: F on `valid` talkers is 0.977 with 10°, and 0.971 with 17.5°.
_REACH = np.interp(np.abs(_LATERAL), (50, 85), (7.5, 10))[:, None]
_WINDOWS = np.clip((_REACH - _APART) / AZIMUTH_STEP + 0.9, 0, 1)
_SEARCH = _WINDOWS * np.exp(-0.5 * (_APART / _REACH) ** 2)


@compiled
def _take_strongest(left_over: Array) -> Array:
    """Remove the strongest window's mass from [front and back, lateral angles], and return it."""
    best = 0
    highest = -1.0
    for centre in range(len(_LATERAL)):
        score = 0.0
        for angle in range(len(_LATERAL)):
            score += _SEARCH[centre, angle] * (left_over[0, angle] + left_over[1, angle])
        if score > highest:
            best = centre
            highest = score
    taken = left_over * _WINDOWS[best]
    left_over -= taken
    return taken


@compiled
def _sides_and_angle(taken: Array) -> tuple[float, float, float]:
    """The mass in front, that behind, and their lateral angle."""
    front = back = moment = total = 0.0
    for angle in range(len(_LATERAL)):
        weight = (taken[0, angle] + taken[1, angle]) ** _SHARPENING
        front += taken[0, angle]
        back += taken[1, angle]
        moment += weight * _LATERAL[angle]
        total += weight
    return front, back, moment / max(total, 1e-30)


def find_peaks(mass: Array) -> tuple[Peak, ...]:
    """The peaks of [72] masses, strongest first; each takes its mass away."""
    left_over = mass[_SIDES] * _SHARE
    peaks = []
    for _ in range(MAX_SOURCES):
        taken = _take_strongest(left_over)
        front, back, _ = _sides_and_angle(taken)
        if front + back < LEAST_MASS:
            break
        if front + back < TWO_SOURCES:
            peaks.append(_peak(taken))
        elif min(front, back) > OWN_SOURCE:
            peaks += [_peak(taken * side) for side in ([[1], [0]], [[0], [1]])]
        else:
            summed = taken.sum(axis=0)
            to_the_right = np.clip(((front + back) / 2 - summed.cumsum()) / (summed + 1e-9) + 1, 0, 1)
            peaks += [_peak(taken * to_the_right), _peak(taken * (1 - to_the_right))]
    return tuple(sorted(peaks, key=lambda peak: -peak.mass))


def _peak(taken: Array) -> Peak:
    """From the mass [front and back, lateral angles] of one source."""
    front, back, lateral = _sides_and_angle(taken)
    return Peak(mirror(lateral) if back > front else lateral, front + back, min(front, back) / (front + back))


def lateral_error(azimuth: float) -> float:
    """The standard deviation in degrees of a peak's lateral angle."""
    return ERROR_AHEAD / max(math.cos(math.radians(fold(azimuth))), LEAST_COSINE)

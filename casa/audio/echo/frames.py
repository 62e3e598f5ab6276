"""The spectra and bands that the echo's filter and its suppressor share."""

import numpy as np
import scipy.fft

from casa.audio.cleaning import STEP
from casa.conventions import RATE, Array

SIZE = 2 * STEP
BINS = STEP + 1
HERTZ = np.fft.rfftfreq(SIZE, 1 / RATE).astype(np.float32)
BANDS = 28
_KNEE_BINS = 40
"""Bands are about equally wide below this bin, at 640 Hz, and widen in proportion above it."""
EDGES = np.rint(np.geomspace(_KNEE_BINS, BINS + _KNEE_BINS, BANDS + 1) - _KNEE_BINS).astype(np.int64)
SILENCE = np.float32(1e-14)
"""Power far below any recording's noise; it keeps quotients finite and denormals out."""
_ONE_STEP_EARLIER = np.resize(np.array([1, -1], np.float32), BINS)


def step_spectra(samples: Array) -> Array:
    """[channels, n] to [steps, channels, BINS]: each step behind as many zeros."""
    steps = samples.reshape(len(samples), -1, STEP).swapaxes(0, 1)
    return scipy.fft.rfft(steps, SIZE) * _ONE_STEP_EARLIER


def with_step_before(spectra: Array) -> Array:
    """[1 + steps, ...] `step_spectra` to [steps, ...] spectra of each step behind the one before it."""
    return spectra[1:] + spectra[:-1] * _ONE_STEP_EARLIER

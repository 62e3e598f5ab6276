"""The spectra and bands that the echo's filter and its suppressor share.

A step's spectrum is that of `SIZE` samples: as many zeros as it has samples, and then the step.
"""

import numpy as np
import scipy.fft

from casa.audio.cleaning import STEP
from casa.conventions import RATE, Array
from casa.engine.compiled import compiled

SIZE = 2 * STEP
BINS = STEP + 1
HERTZ = np.fft.rfftfreq(SIZE, 1 / RATE).astype(np.float32)
BANDS = 28
_KNEE_BINS = 40
"""Bands are about equally wide below this bin, at 640 Hz, and widen in proportion above it."""
EDGES = np.rint(np.geomspace(_KNEE_BINS, BINS + _KNEE_BINS, BANDS + 1) - _KNEE_BINS).astype(np.int64)
SILENCE = np.float32(1e-14)
"""Power far below any recording's noise; it keeps quotients finite and denormals out."""


@compiled
def band_sums(values: Array) -> Array:
    """[rows, BINS] to [rows, BANDS]."""
    sums = np.empty((len(values), BANDS), np.float32)
    for row in range(len(values)):
        for band in range(BANDS):
            in_band = values[row, EDGES[band] : EDGES[band + 1]]
            total = np.float32(0)
            for index in range(len(in_band)):
                total += in_band[index]
            sums[row, band] = total
    return sums


def step_powers(ears: Array) -> Array:
    """[2, n] to [steps, BANDS]: the mean of the ears' powers."""
    spectra = scipy.fft.rfft(ears.reshape(2, -1, STEP), SIZE)
    return band_sums((np.abs(spectra) ** 2).mean(axis=0))

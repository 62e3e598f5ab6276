"""Finds how much later the ears hear the reference, and thereby whether they hear it at all."""

import numpy as np
import scipy.fft

from casa.conventions import Array
from casa.engine.compiled import compiled

HEARD = 4_000
"""Samples of the ears that one look compares."""
LONGEST_DELAY = 5_000
"""Samples: 250 ms, and some more for the sound's way and the bus."""
SPAN = HEARD + LONGEST_DELAY
"""Samples of the reference that one look compares."""
EARLIEST = -32
"""The first lag that is searched. A microphone that is mistaken for the reference may lag the ears."""
MEMORY = 0.6
"""The weight that the earlier looks keep."""
CLEAR_PEAK = 12.0
"""How many times the correlation's RMS a peak must be."""
SAME_DELAY = 24
"""Samples by which a turn of the head can move the peak."""
STILL_THERE = 0.5
"""The share of the highest peak that a known one needs."""
_WINDOW = np.hanning(HEARD).astype(np.float32)
_TINY = np.float32(1e-20)


@compiled
def _add_whitened(spectra: Array, mean: Array) -> None:
    """Add Y X* / |Y X*| of the [3, bins] spectra of the ears and the reference to the fading [2, bins] `mean`."""
    for ear in range(2):
        for index in range(spectra.shape[1]):
            cross = spectra[ear, index] * spectra[2, index].conjugate()
            size = np.sqrt(np.float64(cross.real) ** 2 + np.float64(cross.imag) ** 2)
            mean[ear, index] = MEMORY * mean[ear, index] + cross * np.float32(1 / (size + _TINY))


@compiled
def _searched_lags(circular: Array) -> tuple[Array, Array]:
    """The size of each ear's correlation at the [2, LONGEST_DELAY] lags from `EARLIEST` on, and its [2] RMS."""
    sizes = np.empty((2, LONGEST_DELAY), np.float32)
    rms = np.empty(2, np.float32)
    for ear in range(2):
        total = np.float32(0)
        for index in range(LONGEST_DELAY):
            sizes[ear, index] = abs(circular[ear, EARLIEST + index])
            total += sizes[ear, index] ** 2
        rms[ear] = np.sqrt(total / LONGEST_DELAY)
    return sizes, rms


class DelayFinder:
    """GCC-PHAT: the inverse transform of the running mean of Y X* / |Y X*|, for the ears Y and the reference X."""

    def __init__(self) -> None:
        self._cross = np.zeros((2, SPAN // 2 + 1), np.complex64)

    def look(self, ears: Array, reference: Array, known: int | None) -> int | None:
        """The delay in samples at the nearer ear, if it is clear. [2, HEARD] and [SPAN] samples end together.

        A `known` delay is kept while its peak is strong, so that two loudspeakers or a reflection do not take turns.
        """
        signals = np.zeros((3, SPAN), np.float32)
        signals[:2, -HEARD:] = ears * _WINDOW
        signals[2] = reference
        _add_whitened(scipy.fft.rfft(signals), self._cross)
        correlation, rms = _searched_lags(scipy.fft.irfft(self._cross))
        peaks = correlation.max(axis=1)
        is_clear = peaks > CLEAR_PEAK * rms
        if not is_clear.any():
            return None
        if known is not None:
            around = correlation[:, max(0, known - EARLIEST - SAME_DELAY) : known - EARLIEST + SAME_DELAY]
            if around.max() > STILL_THERE * peaks.max():
                return known
        return int(correlation.argmax(axis=1)[is_clear].min()) + EARLIEST

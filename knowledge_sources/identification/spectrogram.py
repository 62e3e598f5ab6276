"""The picture of a stream that the second look reads: finer in frequency than the cues, and coarser in time."""

import numpy as np

from casa.conventions import FRAMES, Array
from casa.engine.compiled import compiled
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN, band_edges

FEATURES = "spectrogram-1"
"""Named in the model's metadata; it changes whenever a value computed here does."""
FINE_BANDS = 128
FRAMES_A_COLUMN = 2
COLUMNS = FRAMES // FRAMES_A_COLUMN
"""Of one block; each lasts 31 ms."""
_EDGES = band_edges(FINE_BANDS)
BAND_OF_FINE_BAND = BAND_OF_BIN[(_EDGES[:-1] + _EDGES[1:] - 1) // 2]
"""For each fine band, the band of the masks in which its middle lies."""


@compiled
def _mean_power(bins: Array, edges: Array) -> Array:
    power = np.zeros((COLUMNS, FINE_BANDS), np.float32)
    for ear in range(len(bins)):
        for frame in range(FRAMES):
            for band in range(FINE_BANDS):
                total = np.float32(0)
                for value in bins[ear, frame, edges[band] : edges[band + 1]]:
                    total += value.real * value.real + value.imag * value.imag
                power[frame // FRAMES_A_COLUMN, band] += total / np.float32(edges[band + 1] - edges[band])
    return power


def fine_power(bins: Array) -> Array:
    """[COLUMNS, FINE_BANDS]: the power of a bin in each band, summed over the ears, from `Spectra.bins`."""
    return _mean_power(bins, _EDGES)


def power_gains(masks: Array) -> Array:
    """Amplitude masks [..., FRAMES, BANDS] as gains of power [..., COLUMNS, BANDS]."""
    squares = masks * masks
    return (squares[..., 0::FRAMES_A_COLUMN, :] + squares[..., 1::FRAMES_A_COLUMN, :]) / FRAMES_A_COLUMN

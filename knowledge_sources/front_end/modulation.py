"""The amplitude modulation spectrogram (May and Dau 2014) of the Two!Ears front end."""

from functools import cache

import numpy as np

from casa.conventions import RATE, Array
from casa.engine.compiled import compiled
from casa.knowledge_sources.front_end.gammatone import GammatoneBank, hair_cells

MODULATION_BANDS = 16
CENTRES = 2.0 ** np.arange(1, 9)
"""Of the modulation filters, in Hz."""
DECIMATION = 4
HOP = 128
HOPS_A_FRAME = 4
"""In decimated samples: 128 ms frames every 32 ms."""
_EDGES = np.array([5**0.5 - 1, 5**0.5 + 1]) / 2
"""Of a band-pass with Q = 1, over its centre: their difference and their product are 1."""
_NEGLIGIBLE = 1e-30
"""Smaller outputs are set to zero: in silence they would become denormal, which is slow."""


@cache
def _coefficients() -> Array:
    """[filters, (b0, b1, b2, a1, a2)]: a first-order low-pass, then Butterworth band-passes with Q = 1."""
    from scipy.signal import butter  # slow to import, and the default preset does not need it

    rate = RATE / DECIMATION
    low_pass = butter(1, CENTRES[0], "lowpass", output="sos", fs=rate)
    band_passes = [butter(1, centre * _EDGES, "bandpass", output="sos", fs=rate) for centre in CENTRES[1:]]
    return np.ascontiguousarray(np.vstack([low_pass, *band_passes])[:, [0, 1, 2, 4, 5]])


@compiled
def _hop_sums(envelopes: Array, coefficients: Array, state: Array) -> Array:
    """[hops, filters, channels] sums of the absolute outputs. Poles this near to 1 need double precision."""
    sums = np.zeros((len(envelopes) // HOP, len(coefficients), envelopes.shape[1]))
    for time in range(len(sums) * HOP):
        now = envelopes[time]
        for index in range(len(coefficients)):
            b0, b1, b2, a1, a2 = coefficients[index]
            first, second = state[0, index], state[1, index]
            total = sums[time // HOP, index]
            for channel in range(len(now)):
                value = b0 * now[channel] + first[channel]
                value = value if abs(value) > _NEGLIGIBLE else 0.0
                first[channel] = b1 * now[channel] - a1 * value + second[channel]
                second[channel] = b2 * now[channel] - a2 * value
                total[channel] += abs(value)
    return sums


class ModulationExtractor:
    """The mean absolute output of each modulation filter, applied to each band's envelope.

    It has a gammatone bank of its own, with half as many bands as the ratemap's.
    """

    def __init__(self) -> None:
        self._bank = GammatoneBank(MODULATION_BANDS)
        self._skip = 0
        """Samples until the next one that the decimation keeps."""
        self._state = np.zeros((2, len(CENTRES), 2 * MODULATION_BANDS))
        self._pending = np.zeros((0, 2 * MODULATION_BANDS))
        self._sums = np.zeros((0, len(CENTRES), 2 * MODULATION_BANDS))

    def process(self, samples: Array) -> Array:
        """[2, n] samples to [frames, MODULATION_BANDS, filters, 2]."""
        kept = hair_cells(self._bank.process(samples)[self._skip :: DECIMATION])
        self._skip = (self._skip - samples.shape[1]) % DECIMATION
        envelopes = np.concatenate([self._pending, kept.reshape(-1, 2 * MODULATION_BANDS)])
        self._pending = envelopes[len(envelopes) // HOP * HOP :]
        sums = np.concatenate([self._sums, _hop_sums(envelopes, _coefficients(), self._state)])
        frames = max(0, len(sums) - HOPS_A_FRAME + 1)
        self._sums = sums[frames:]
        means = np.sum([sums[hop : hop + frames] for hop in range(HOPS_A_FRAME)], axis=0) / (HOP * HOPS_A_FRAME)
        return means.reshape(frames, len(CENTRES), 2, MODULATION_BANDS).transpose(0, 3, 1, 2).astype(np.float32)

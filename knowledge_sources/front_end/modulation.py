"""The amplitude modulation spectrogram (May and Dau 2014) of the Two!Ears front end."""

import math
from functools import cache

import numpy as np

from casa.conventions import RATE, Array
from casa.engine.compiled import compiled
from casa.knowledge_sources.front_end.gammatone import GammatoneBank, hair_cells

MODULATION_BANDS = 16
CENTRES = 2.0 ** np.arange(1, 9)
"""Of the modulation filters, in Hz."""
DECIMATION = 4
WINDOW = 2048
HOP = 512
"""Samples: by default, 128 ms frames every 32 ms."""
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
def _step_sums(envelopes: Array, step: int, coefficients: Array, state: Array) -> Array:
    """[steps, filters, channels] sums of the absolute outputs. Poles this near to 1 need double precision."""
    sums = np.zeros((len(envelopes) // step, len(coefficients), envelopes.shape[1]))
    for time in range(len(sums) * step):
        now = envelopes[time]
        for index in range(len(coefficients)):
            b0, b1, b2, a1, a2 = coefficients[index]
            first, second = state[0, index], state[1, index]
            total = sums[time // step, index]
            for channel in range(len(now)):
                value = b0 * now[channel] + first[channel]
                value = value if abs(value) > _NEGLIGIBLE else 0.0
                first[channel] = b1 * now[channel] - a1 * value + second[channel]
                second[channel] = b2 * now[channel] - a2 * value
                total[channel] += abs(value)
    return sums


class ModulationExtractor:
    """The mean absolute output of each modulation filter, applied to each band's envelope.

    It has a gammatone bank of its own, by default with half as many bands as the ratemap's. `window` and `hop` are in
    samples, and multiples of `DECIMATION`.
    """

    def __init__(self, bank: GammatoneBank | None = None, window: int = WINDOW, hop: int = HOP) -> None:
        self._bank = bank or GammatoneBank(MODULATION_BANDS)
        self._bands = len(self._bank.centres)
        common = math.gcd(window, hop)
        self._step = common // DECIMATION
        """Decimated samples that are summed once for all the frames which hold them."""
        self._steps_a_frame = window // common
        self._steps_a_hop = hop // common
        self._skip = 0
        """Samples until the next one that the decimation keeps."""
        self._state = np.zeros((2, len(CENTRES), 2 * self._bands))
        self._pending = np.zeros((0, 2 * self._bands))
        self._sums = np.zeros((0, len(CENTRES), 2 * self._bands))

    def process(self, samples: Array) -> Array:
        """[2, n] samples to [frames, bands, filters, 2]."""
        kept = hair_cells(self._bank.process(samples)[self._skip :: DECIMATION])
        self._skip = (self._skip - samples.shape[1]) % DECIMATION
        envelopes = np.concatenate([self._pending, kept.reshape(-1, 2 * self._bands)])
        self._pending = envelopes[len(envelopes) // self._step * self._step :]
        sums = np.concatenate([self._sums, _step_sums(envelopes, self._step, _coefficients(), self._state)])
        frames = max(0, (len(sums) - self._steps_a_frame) // self._steps_a_hop + 1)
        self._sums = sums[frames * self._steps_a_hop :]
        totals = sum(sums[step :: self._steps_a_hop][:frames] for step in range(self._steps_a_frame))
        means = np.reshape(totals, (frames, len(CENTRES), 2, self._bands)) / (self._step * self._steps_a_frame)
        return means.transpose(0, 3, 1, 2).astype(np.float32)

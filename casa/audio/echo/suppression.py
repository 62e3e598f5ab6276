"""Turns down the bands in which the echo is still heard, and fills them with noise as loud as the background.

Both ears get the same filter, so a talker keeps their differences in time and level. It has minimum phase, and so
needs no later samples.
"""

from functools import cache

import numpy as np
import scipy.fft

from casa.audio.cleaning import STEP
from casa.audio.echo.frames import BANDS, BINS, EDGES, SILENCE, SIZE, with_step_before
from casa.conventions import Array
from casa.engine.compiled import compiled

MARGIN = 4.0
"""How many times its expected power the echo may have. gain = 1 - MARGIN · echo / power."""
LEAST_GAIN = 0.01
"""-40 dB."""
STANDS_OUT = 8.0
"""How many times the power of echo and background a band needs to hold another sound for sure."""
BACKGROUND_WEIGHT = 0.1
"""The weight of a step in the background's mean, if it is not much louder."""
MUCH_LOUDER = 3.0
"""A ratio of powers."""
BACKGROUND_RISE = 1.02
"""By this the background's power may grow in a louder step: 3 dB a second."""
FADE = 64
"""Samples over which one step's filter gives way to the next."""
NOISE_STEPS = 97
"""After so many steps the noise repeats."""
_FADING = np.linspace(1, 0, FADE, dtype=np.float32)


@cache
def _tables() -> tuple[Array, Array, Array]:
    """Two [BANDS, BINS] maps from the bands' log gains to the bins' log gain and phase, and the noise's spectra."""
    centres = (EDGES[:-1] + EDGES[1:] - 1) / 2
    spread = np.array([np.interp(np.arange(BINS), centres, band) for band in np.eye(BANDS)])
    cepstra = scipy.fft.irfft(spread)
    phase = 2 * scipy.fft.rfft(cepstra[:, :STEP], SIZE).imag
    white = np.random.default_rng(0).standard_normal((NOISE_STEPS, 2, SIZE)) / np.sqrt(STEP)
    return spread.astype(np.float32), phase.astype(np.float32), scipy.fft.rfft(white).astype(np.complex64)


@compiled
def _judge(powers: Array, background: Array, gains: Array, fills: Array, own_voice: Array) -> None:
    """For each step, fill in each band's gain and noise amplitude, and whether only the robot is heard."""
    for step in range(len(powers)):
        is_alone = True
        for band in range(BANDS):
            power = powers[step, 0, band]
            echo = powers[step, 1, band]
            if power < MUCH_LOUDER * background[band]:
                background[band] += BACKGROUND_WEIGHT * (power + SILENCE - background[band])
            elif power > MARGIN * echo:
                background[band] *= BACKGROUND_RISE
            gain = max(LEAST_GAIN, 1 - MARGIN * echo / max(power, background[band]))
            gains[step, band] = gain
            fills[step, band] = np.sqrt((1 - gain**2) * background[band] / (EDGES[band + 1] - EDGES[band]))
            is_alone &= power < STANDS_OUT * (echo + background[band])
        own_voice[step] = is_alone and MARGIN * powers[step, 1].sum() > background.sum()


class Suppressor:
    """Takes what `EchoPath` leaves."""

    def __init__(self, background: Array) -> None:
        """`background` [BANDS] is a first guess of the power that is there when nothing sounds."""
        self._background = (background + SILENCE).astype(np.float32)
        self._left = np.zeros((1, 2, BINS), np.complex64)
        self._filter = np.ones((1, 1, BINS), np.complex64)
        self._steps = 0

    def process(self, left: Array, powers: Array) -> tuple[Array, Array]:
        """The ears [2, n], and for each step whether only the robot is heard. See `EchoPath.subtract`."""
        spread, to_phase, noise = _tables()
        gains, fills = np.empty((2, len(left), BANDS), np.float32)
        own_voice = np.empty(len(left), np.bool_)
        _judge(powers, self._background, gains, fills, own_voice)
        log_gains = np.log(gains)
        magnitude = np.exp(log_gains @ spread)
        phase = log_gains @ to_phase
        filters = np.concatenate([self._filter, (magnitude * (np.cos(phase) + 1j * np.sin(phase)))[:, None]])
        spectra = with_step_before(np.concatenate([self._left, left]))
        filling = noise[(self._steps + np.arange(len(left))) % NOISE_STEPS] * (fills @ spread)[:, None]
        samples = scipy.fft.irfft(spectra * filters[1:] + filling)[..., STEP:]
        change = scipy.fft.irfft(spectra * (filters[:-1] - filters[1:]))
        samples[..., :FADE] += _FADING * change[..., STEP : STEP + FADE]
        self._left = left[-1:]
        self._filter = filters[-1:]
        self._steps += len(left)
        return samples.swapaxes(0, 1).reshape(2, -1), own_voice

"""Turns down the bands in which the echo is still heard, and fills them with noise as loud as the background.

Both ears get the same filter, so a talker keeps their differences in time and level. It has minimum phase, and so
needs no later samples.
"""

from functools import cache

import numpy as np
import scipy.fft

from casa.audio.cleaning import STEP
from casa.audio.echo.frames import BANDS, BINS, EDGES, SILENCE, SIZE
from casa.conventions import Array
from casa.engine.compiled import compiled

MARGIN = 4.0
"""How many times its expected power the echo may have. gain = 1 - MARGIN · echo / power."""
LEAST_GAIN = 0.01
"""-40 dB."""
STANDS_OUT = 8.0
"""How many times the power of echo and background a band needs to hold another sound for sure."""
FEW_BANDS = 2
"""If no more bands than this stand out in a step, nobody is talking, and the step shows how much echo is left."""
UNDERRATED = 2.0
"""How many times the power of echo and background a band must then have for its echo to count as underrated."""
EXCESS_RISE = 1.2
EXCESS_FALL = 0.99
"""The factors on a band's excess after a step in which its echo was underrated, and after one in which it was not.
They balance where one step in twenty is underrated. Chosen on the trials of benchmarks/interruptions.py."""
MOST_EXCESS = 50.0
"""17 dB. A band that holds more holds another sound, such as a tone, so what it seemed to show is unlearned."""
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
_ONE_STEP_EARLIER = np.resize(np.array([1, -1], np.float32), BINS)
"""Times a step's spectrum, it moves the step to the front of its frame."""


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
def _learn_excess(powers: Array, background: Array, excess: Array) -> None:
    """Follow the factor by which each band's echo exceeds what the filter expects, from one step's [2, BANDS].

    The filter underrates a hall's long tail, and the bass that a small loudspeaker hardly plays.
    """
    for band in range(BANDS):
        power = powers[0, band]
        echo = powers[1, band]
        if power <= UNDERRATED * (excess[band] * echo + background[band]):
            excess[band] = max(1, EXCESS_FALL * excess[band])
        elif power < MOST_EXCESS * echo:
            excess[band] *= EXCESS_RISE
        else:
            excess[band] = max(1, excess[band] / EXCESS_RISE)


@compiled
def _judge(powers: Array, background: Array, excess: Array) -> tuple[Array, Array, Array]:
    """Each band's log gain and noise amplitude, both [steps, BANDS], and whether only the robot is heard."""
    log_gains = np.empty((len(powers), BANDS), np.float32)
    fills = np.empty((len(powers), BANDS), np.float32)
    own_voice = np.empty(len(powers), np.bool_)
    for step in range(len(powers)):
        standing_out = 0
        all_echo = 0.0
        for band in range(BANDS):
            power = powers[step, 0, band]
            echo = excess[band] * powers[step, 1, band]
            all_echo += echo
            if power < MUCH_LOUDER * background[band]:
                background[band] += BACKGROUND_WEIGHT * (power + SILENCE - background[band])
            elif power > MARGIN * echo:
                background[band] *= BACKGROUND_RISE
            gain = max(LEAST_GAIN, 1 - MARGIN * echo / max(power, background[band]))
            log_gains[step, band] = np.log(gain)
            fills[step, band] = np.sqrt((1 - gain**2) * background[band] / (EDGES[band + 1] - EDGES[band]))
            standing_out += power >= STANDS_OUT * (echo + background[band])
        own_voice[step] = not standing_out and MARGIN * all_echo > background.sum()
        if standing_out <= FEW_BANDS:
            _learn_excess(powers[step], background, excess)
    return log_gains, fills, own_voice


@compiled
def _in_bins(by_band: Array, table: Array) -> Array:
    """[BANDS] @ [BANDS, BINS]."""
    by_bin = np.zeros(BINS, np.float32)
    for band in range(BANDS):
        for index in range(BINS):
            by_bin[index] += by_band[band] * table[band, index]
    return by_bin


@compiled
def _filtered(left: Array, log_gains: Array, fills: Array, steps: int, last: Array, *tables: Array) -> Array:
    """[steps, 4, BINS]: each ear filtered and filled, and what the step before's filter would have added to that.

    `last` [3, BINS] holds that step's two spectra and its filter, and is kept up to date. `steps` came before.
    """
    spread, to_phase, noises = tables
    spectra = np.empty((len(left), 4, BINS), np.complex64)
    response = np.empty(BINS, np.complex64)
    for step in range(len(left)):
        log_gain = _in_bins(log_gains[step], spread)
        phase = _in_bins(log_gains[step], to_phase)
        fill = _in_bins(fills[step], spread)
        noise = noises[(steps + step) % NOISE_STEPS]
        for index in range(BINS):
            gain = np.exp(log_gain[index])
            response[index] = complex(gain * np.cos(phase[index]), gain * np.sin(phase[index]))
        for ear in range(2):
            for index in range(BINS):
                both_steps = left[step, ear, index] + last[ear, index] * _ONE_STEP_EARLIER[index]
                spectra[step, ear, index] = both_steps * response[index] + noise[ear, index] * fill[index]
                spectra[step, 2 + ear, index] = both_steps * (last[2, index] - response[index])
                last[ear, index] = left[step, ear, index]
        for index in range(BINS):
            last[2, index] = response[index]
    return spectra


@compiled
def _replace(ears: Array, signals: Array) -> None:
    """Put the [steps, 4, SIZE] transforms of `_filtered` in place of the ears' [2, n] samples."""
    for step in range(len(signals)):
        for ear in range(2):
            samples = ears[ear, step * STEP : (step + 1) * STEP]
            if _is_constant(samples):
                continue  # a muted microphone must stay silent, or the channel check could not name it
            for index in range(STEP):
                samples[index] = signals[step, ear, STEP + index]
            for index in range(FADE):
                samples[index] += _FADING[index] * signals[step, 2 + ear, STEP + index]


@compiled
def _is_constant(samples: Array) -> bool:
    return (samples == samples[0]).all()


class Suppressor:
    """Takes what `EchoPath` leaves."""

    def __init__(self, background: Array) -> None:
        """`background` [BANDS] is a first guess of the power that is there when nothing sounds."""
        self._background = (background + SILENCE).astype(np.float32)
        self._excess = np.ones(BANDS, np.float32)
        self._last = np.outer([0, 0, 1], np.ones(BINS)).astype(np.complex64)
        self._steps = 0

    def process(self, ears: Array, left: Array, powers: Array) -> Array:
        """Clean the [2, n] `ears` in place. Gives for each step whether only the robot is heard."""
        log_gains, fills, own_voice = _judge(powers, self._background, self._excess)
        spectra = _filtered(left, log_gains, fills, self._steps, self._last, *_tables())
        _replace(ears, scipy.fft.irfft(spectra))
        self._steps += len(left)
        return own_voice

"""Noise that is no source: the diffuse background, and the robot's own fan and motor.

The ranges of the robot's noise were set by hand, to cover many machines and no particular one.
"""

import numpy as np
import scipy.fft

from casa.conventions import HOP, RATE, Array
from casa.heads import Head

Rng = np.random.Generator
FIELD_STEP = 5
"""Degrees between the directions from which diffuse noise comes."""
FLAT_BELOW_HERTZ = 100.0
DB_AN_OCTAVE = 6.02
"""The slope of an amplitude that is in proportion to the frequency."""
CORNER_HERTZ = (200.0, 2000.0)
ROLL_OFF = (0.3, 1.2)
"""Above its corner, the amplitude of rushing air falls with this power of the frequency."""
LOWEST_HERTZ = 40.0
HUM_HARMONICS = 8
STRONGEST_HUM = 0.06
LONGEST_BODY_DELAY = 6e-4
"""Seconds by which a machine may be nearer to one ear."""
BODY_RIPPLES = 12
RIPPLE_NEPERS = 0.35
RIPPLE_RADIANS = 0.3
"""The way through the body has a random gain and phase at so many frequencies, with these standard deviations."""
UNSHARED_AIR = (0.1, 0.6)
"""The amplitude of the noise that each ear has to itself."""
FULL_MOTOR_SPEED = 40.0
"""Degrees a second."""


def unit_rms(signal: Array) -> Array:
    """Scaled to a root mean square of 1, as float32. Silence stays silent."""
    return (signal / (np.sqrt(np.mean(signal**2)) + 1e-20)).astype(np.float32)


def looped(signal: Array, start: int, samples: int) -> Array:
    """`samples` values along the last axis from `start` on, going round as often as needed."""
    start %= signal.shape[-1]
    rounds = (start + samples - 1) // signal.shape[-1] + 1
    return (signal if rounds == 1 else np.tile(signal, rounds))[..., start : start + samples]


def _white_spectra(rows: int, samples: int, rng: Rng) -> Array:
    """[rows, samples / 2 + 1]. Noise that is made as a spectrum loops without a seam."""
    return rng.standard_normal((rows, samples // 2 + 1, 2), np.float32).view(np.complex64)[..., 0]


def _at(hertz: Array, gains: Array) -> Array:
    """Gains that are evenly spaced from 0 Hz to half the rate, interpolated at `hertz`."""
    return np.interp(hertz, np.linspace(0, RATE / 2, len(gains)), gains)


def diffuse_noise(head: Head, samples: int, rng: Rng, slope: float = 0.0, unevenness: float = 0.0) -> Array:
    """[2, samples] noise from all around, which loops without a seam. It has unit RMS.

    `slope` is in dB an octave above 100 Hz. `unevenness` is the spread of the directions' log power.
    Two independent noises are mixed by the Cholesky factor of the ears' covariance at each frequency.
    """
    spectra = head.spectra[::FIELD_STEP]
    powers = np.exp(unevenness * rng.standard_normal(len(spectra)))
    covariance = np.einsum("d,def,dgf->egf", powers, spectra, spectra.conj())
    left_gain = np.sqrt(covariance[0, 0].real + 1e-12)
    shared_gain = covariance[1, 0] / left_gain
    own_gain = np.sqrt(np.maximum(covariance[1, 1].real - np.abs(shared_gain) ** 2, 0))

    hertz = np.fft.rfftfreq(samples, 1 / RATE)
    colour = np.maximum(hertz / FLAT_BELOW_HERTZ, 1) ** (slope / DB_AN_OCTAVE)
    first, second = _white_spectra(2, samples, rng) * colour
    left = _at(hertz, left_gain) * first
    right = _at(hertz, shared_gain) * first + _at(hertz, own_gain) * second
    return unit_rms(scipy.fft.irfft([left, right], samples))


def body_noise(samples: int, hum_hz: float, rng: Rng) -> Array:
    """[2, samples] of a machine inside the robot: a hum and rushing air, by a path fixed to the head.

    It loops without a seam and has unit RMS.
    """
    hertz = np.fft.rfftfreq(samples, 1 / RATE)
    colour = np.maximum(hertz / rng.uniform(*CORNER_HERTZ), 1) ** -rng.uniform(*ROLL_OFF)
    colour[hertz <= LOWEST_HERTZ] = 0
    machine, *unshared = _white_spectra(3, samples, rng)
    hum_bins = np.rint(np.arange(1, HUM_HARMONICS + 1) * hum_hz * samples / RATE).astype(int)
    machine[hum_bins[hum_bins < len(machine)]] *= rng.uniform(0, STRONGEST_HUM) * samples**0.5
    at_the_ears = machine * _paths_through_the_body(hertz, rng) + rng.uniform(*UNSHARED_AIR) * np.array(unshared)
    return unit_rms(scipy.fft.irfft(at_the_ears * colour, samples))


def _paths_through_the_body(hertz: Array, rng: Rng) -> Array:
    """[2, frequencies] random transfer functions."""
    delays = [0, rng.uniform(-LONGEST_BODY_DELAY, LONGEST_BODY_DELAY)]
    paths = []
    for delay in delays:
        log_gains = rng.normal(0, RIPPLE_NEPERS, BODY_RIPPLES) + 1j * rng.normal(0, RIPPLE_RADIANS, BODY_RIPPLES)
        paths.append(np.exp(_at(hertz, log_gains) - 2j * np.pi * hertz * delay))
    return np.array(paths)


def motor_gate(yaw: Array) -> Array:
    """[n] gains from n / HOP + 2 yaw readings: 1 at 40°/s, and 0 at rest. The power follows the speed.

    Each hop fades in from the speed of the hop before it, so `yaw` holds one earlier reading in front.
    """
    speeds = np.abs(np.diff(yaw)) * RATE / HOP
    gains = np.sqrt(speeds / FULL_MOTOR_SPEED)
    hops = np.arange((len(gains) - 1) * HOP) / HOP
    return np.interp(hops, np.arange(len(gains)), gains).astype(np.float32)

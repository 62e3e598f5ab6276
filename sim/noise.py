"""Noise that is no source: the diffuse background, and the robot's own fan and motor."""

import numpy as np
import scipy.fft

from casa.conventions import HOP, RATE, Array
from casa.heads import Head


def unit_rms(signal: Array) -> Array:
    return (signal / (np.sqrt(np.mean(signal**2)) + 1e-20)).astype(np.float32)


def looped(signal: Array, start: int, samples: int) -> Array:
    """`samples` values along the last axis from `start` on, going round as often as needed."""
    start %= signal.shape[-1]
    rounds = (start + samples - 1) // signal.shape[-1] + 1
    return (signal if rounds == 1 else np.tile(signal, rounds))[..., start : start + samples]


def _white_spectra(rows: int, samples: int, rng: np.random.Generator) -> Array:
    return rng.standard_normal((rows, samples // 2 + 1, 2), np.float32).view(np.complex64)[..., 0]


def diffuse_noise(
    head: Head, samples: int, rng: np.random.Generator, slope: float = 0.0, unevenness: float = 0.0
) -> Array:
    """[2, samples] noise from all around, which loops without a seam. It has unit RMS.

    `slope` is in dB an octave above 100 Hz. `unevenness` is the spread of the directions' log power.
    """
    spectra = head.spectra[::5]
    weights = np.exp(unevenness * rng.standard_normal(len(spectra)))
    covariance = np.einsum("d,def,dgf->egf", weights, spectra, spectra.conj())
    left = np.sqrt(covariance[0, 0].real + 1e-12)
    shared = covariance[1, 0] / left
    own = np.sqrt(np.maximum(covariance[1, 1].real - np.abs(shared) ** 2, 0))
    hertz = np.fft.rfftfreq(samples, 1 / RATE)
    grid = np.linspace(0, RATE / 2, len(left))
    left, shared, own = (np.interp(hertz, grid, gain) for gain in (left, shared, own))
    first, second = _white_spectra(2, samples, rng) * np.maximum(hertz / 100, 1) ** (slope / 6.02)
    return unit_rms(scipy.fft.irfft([left * first, shared * first + own * second], samples))


def body_noise(samples: int, hum_hz: float, rng: np.random.Generator) -> Array:
    """[2, samples] of a machine inside the robot: a hum and rushing air, by a path fixed to the head.

    It loops without a seam and has unit RMS.
    """
    hertz = np.fft.rfftfreq(samples, 1 / RATE)
    grid = np.linspace(0, RATE / 2, 12)
    shape = np.maximum(hertz / rng.uniform(200, 2000), 1) ** -rng.uniform(0.3, 1.2)
    common, *apart = _white_spectra(3, samples, rng)
    harmonics = np.rint(np.arange(1, 9) * hum_hz * samples / RATE).astype(int)
    common[harmonics[harmonics < len(common)]] *= rng.uniform(0, 0.06) * samples**0.5
    delays = np.array([[0], [rng.uniform(-6e-4, 6e-4)]])
    paths = np.exp([np.interp(hertz, grid, rng.normal(0, 0.35, 12) + 0.3j * rng.normal(size=12)) for _ in "lr"])
    spectra = common * paths * np.exp(-2j * np.pi * hertz * delays) + rng.uniform(0.1, 0.6) * np.array(apart)
    return unit_rms(scipy.fft.irfft(spectra * shape * (hertz > 40), samples))


def motor_gate(yaw: Array) -> Array:
    """[n] gains from n / HOP + 2 yaw readings: 1 at 40°/s, and 0 at rest.

    Each hop fades in from the speed of the hop before it, so `yaw` holds one earlier reading in front.
    """
    gains = np.sqrt(np.abs(np.diff(yaw)) * RATE / HOP / 40)
    return np.interp(np.arange((len(gains) - 1) * HOP) / HOP, np.arange(len(gains)), gains).astype(np.float32)

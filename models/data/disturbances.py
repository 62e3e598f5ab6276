"""What a training scene holds beside its sources: noise, and unequal microphones.

Levels are in dB below a source. The shares and ranges were set by hand.
"""

import numpy as np
from scipy.signal import lfilter

from casa.audio.stft import Stft
from casa.conventions import HOP, RATE, Array
from casa.knowledge_sources.front_end.bands import band_covariance
from casa.models.data.augmentation import coloured
from casa.sim.noise import body_noise, looped, motor_gate, unit_rms

Rng = np.random.Generator
BACKGROUND_DB = (5.0, 55.0)
WITH_UNSHARED_NOISE = 0.3
"""The share of backgrounds in which each microphone has noise of its own."""
RECOLOURED = 0.3
LOG_CORNERS = (-2.0, 0.0)
"""Of the background's low-pass, in radians a sample: from 25 Hz to white."""
FAN_HERTZ = (60.0, 300.0)
FAN_DB = (6.0, 28.0)
MOTOR_HERTZ = (200.0, 900.0)
MOTOR_DB = (8.0, 30.0)
PROFILE_ERROR = 0.15
"""The standard deviation, in bels, of a noise profile's level."""
MICROPHONE_ERROR_DB = 0.7
_ANY_START = 10**6


def draw_background(field: Array, samples: int, rng: Rng) -> Array:
    """[2, samples] of any colour and level, from white diffuse noise [2, n]."""
    noise = looped(field, int(rng.integers(_ANY_START)), samples)
    if rng.random() < WITH_UNSHARED_NOISE:
        for ear in range(2):  # the other ear's noise of a second or two ago has nothing in common with it
            unshared = rng.uniform(0, 1) * np.roll(noise[::-1], (ear + 1) * RATE, axis=1)
            noise = noise + unshared * np.eye(2)[ear, :, None]
    pole = 1 - 10 ** rng.uniform(*LOG_CORNERS)
    noise = lfilter([1], [1, -pole], noise)
    if rng.random() < RECOLOURED:
        noise = coloured(noise, rng)
    return unit_rms(noise) * _gain_within(BACKGROUND_DB, rng)


def draw_own_noise(yaw: Array, known: bool, rng: Rng) -> tuple[Array, Array | None]:
    """Fan and motor noise [2, samples], and the fan's profile [BANDS] if it is `known`."""
    samples = (len(yaw) - 1) * HOP
    fan = body_noise(2 * RATE, rng.uniform(*FAN_HERTZ), rng) * _gain_within(FAN_DB, rng)
    motor = body_noise(RATE, rng.uniform(*MOTOR_HERTZ), rng) * _gain_within(MOTOR_DB, rng)
    noise = looped(fan, 0, samples) + looped(motor, 0, samples) * motor_gate(np.r_[yaw[0], yaw])
    if not known:
        return noise, None
    powers = band_covariance(Stft().process(fan))[:, :2]
    return noise, powers.sum(axis=1).mean(axis=0) * np.float32(10 ** rng.normal(0, PROFILE_ERROR))


def draw_microphone_gains(rng: Rng) -> Array:
    """[2, 1], near 1."""
    return 10 ** (rng.normal(0, MICROPHONE_ERROR_DB, (2, 1)) / 20).astype(np.float32)


def _gain_within(decibels_down: tuple[float, float], rng: Rng) -> float:
    return 10 ** (-rng.uniform(*decibels_down) / 20)

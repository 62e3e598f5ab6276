"""What one block shows of the phase and level between the channels, whatever the sound is.

L and R are a unit's left and right power, and C is left·right*. Its coherence is C / √(L R), and its balance is
(L - R) / (L + R).
"""

from typing import NamedTuple

import numpy as np

from casa.audio.stft import BINS
from casa.conventions import Array
from casa.engine.compiled import compiled
from casa.knowledge_sources.front_end.bands import BANDS, CENTRES_HZ, EDGES, band_sums
from casa.knowledge_sources.front_end.cues import SILENCE

LEAKAGE_MARGIN = 10.0
"""How many times a unit's power must exceed what the window lets in from other bands."""
STEADY_WITHIN = np.float32(3)
"""A unit whose power is within this factor of its band's lowest in the block may belong to a steady tone."""
BASS = np.searchsorted(CENTRES_HZ, [50, 290])
"""The bands whose quarter wavelength exceeds 30 cm, so that the two ears are less than 90° out of phase."""
REGIONS = np.searchsorted(CENTRES_HZ, [150, 500, 1000, 1600, 2600, 4000, 7000])
"""The edges, in bands, of six regions of the spectrum that a head shadows differently."""
IN_REGION = (np.digitize(np.arange(BANDS), REGIONS)[:, None] == np.arange(1, len(REGIONS))).astype(np.float32)
"""[BANDS, regions]."""
STANDS_OUT = 4.0
"""So far above its lowest power in the block, a region holds more than steady noise such as the robot's fan."""
RISE = np.float32(1.5)
PEAK_KEPT = np.float32(0.7)
"""A unit is direct sound by how far it exceeds RISE times its band's peak, of which so much outlasts a frame."""
DELAYS = np.linspace(-1e-3, 1e-3, 81)
"""The seconds by which the left channel may lead."""
_PHASES = 2 * np.pi * DELAYS[:, None] * CENTRES_HZ
_STEERING = np.stack([np.cos(_PHASES), np.sin(_PHASES)], axis=1).astype(np.float32)
_TINY = np.float32(SILENCE)


class DirectSound(NamedTuple):
    """The strongest direct sound of one block. The arrays are sums over the rising units of each region."""

    delay: int
    """An index of `DELAYS`."""
    units: Array
    """Their number."""
    fitting: Array
    """The real part of their coherence, once the delay is undone."""
    balance: Array
    """The same, with each unit multiplied by its balance. Over `fitting`, it is the direct sound's balance."""


def _leakage() -> Array:
    """[BANDS, BANDS]: the share of each band's power that shows in each other band.

    k bins from a tone, the sine window's sidelobes reach 1 / (4 k² - 1) of its amplitude. The tone may lie half
    a bin nearer than its bin does, and its own lobe covers the bins on either side.
    """
    distance = np.abs(np.arange(BINS)[:, None] - np.arange(BINS))
    by_bin = np.where(distance > 1, 1 / (4 * (np.maximum(distance, 2) - 0.5) ** 2 - 1) ** 2, 0)
    by_band = band_sums(band_sums(by_bin).T) / np.diff(EDGES)[:, None]
    np.fill_diagonal(by_band, 0)
    return by_band


LEAKAGE = (LEAKAGE_MARGIN * _leakage()).astype(np.float32)
"""`power @ LEAKAGE` is the power below which a band holds nothing of its own."""


@compiled
def _powers(covariance: Array) -> tuple[Array, Array]:
    """Each unit's power [frames, BANDS], and the [BANDS] power up to which a unit may be steady."""
    power = np.empty((len(covariance), BANDS), np.float32)
    steady = np.full(BANDS, np.finfo(np.float32).max, np.float32)
    for frame in range(len(power)):
        for band in range(BANDS):
            power[frame, band] = covariance[frame, 0, band] + covariance[frame, 1, band]
            steady[band] = min(steady[band], STEADY_WITHIN * power[frame, band])
    return power, steady


_INTO_BASS = np.ascontiguousarray(LEAKAGE[:, BASS[0] : BASS[1]].T)


@compiled
def bass_agreement(covariance: Array) -> float:
    """The mean real part of the coherence in the `BASS` of a block's [FRAMES, 4, BANDS] covariance.

    It is positive for sound in air, and negative if one channel is inverted. Steady and leaked units count as 0.
    """
    power, steady = _powers(covariance)
    total = 0.0
    for frame in range(len(power)):
        for row, band in enumerate(range(BASS[0], BASS[1])):
            leaked = np.float32(0)
            for source in range(BANDS):
                leaked += power[frame, source] * _INTO_BASS[row, source]
            if power[frame, band] > max(leaked, steady[band]):
                left, right, real, _ = covariance[frame, :, band]
                total += real / (np.sqrt(left + _TINY) * np.sqrt(right + _TINY))
    return total / (len(power) * len(_INTO_BASS))


@compiled
def _rising(power: Array, floor: Array) -> Array:
    """[frames, BANDS]: weight = max(0, 1 - RISE · peak / power), and 0 for a unit that is not above the `floor`."""
    weights = np.zeros_like(power)
    peaks = power[0].copy()
    for frame in range(1, len(power)):
        for band in range(BANDS):
            now = power[frame, band]
            if now > floor[frame, band]:
                weights[frame, band] = max(0, 1 - RISE * peaks[band] / now)
            peaks[band] = max(PEAK_KEPT * peaks[band], now)
    return weights


@compiled
def _band_sums(covariance: Array, weights: Array) -> Array:
    """[2, 2, BANDS]: the weighted sums of the coherence, and of coherence times balance; real and imaginary parts."""
    sums = np.zeros((2, 2, BANDS), np.float32)
    for frame in range(len(weights)):
        now = covariance[frame]
        for part in range(2):
            for band in range(BANDS):
                left = now[0, band] + _TINY
                right = now[1, band] + _TINY
                coherence = weights[frame, band] * now[2 + part, band] / (np.sqrt(left) * np.sqrt(right))
                sums[0, part, band] += coherence
                sums[1, part, band] += coherence * (left - right) / (left + right)
    return sums


def best_delay(coherence: Array) -> Array:
    """From [..., 2, BANDS] real and imaginary parts to the index of the one of `DELAYS` that fits them best."""
    return (coherence.reshape(*coherence.shape[:-2], -1) @ _STEERING.reshape(len(DELAYS), -1).T).argmax(axis=-1)


def direct_sound(covariance: Array) -> DirectSound:
    """From one block's [FRAMES, 4, BANDS] covariance. What rises has come the direct way, ahead of its reflections."""
    power, steady = _powers(covariance)
    by_region = power @ IN_REGION
    stands_out = by_region > STANDS_OUT * by_region.min(axis=0)
    weights = _rising(power, np.maximum(power @ LEAKAGE, steady)) * (stands_out @ IN_REGION.T)
    sums = _band_sums(covariance, weights)
    delay = int(best_delay(sums[0]))
    fitting, balance = (sums * _STEERING[delay]).sum(axis=1) @ IN_REGION
    return DirectSound(delay, weights.sum(axis=0) @ IN_REGION, fitting, balance)

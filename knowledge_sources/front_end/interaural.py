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
STEADY_WITHIN = 3.0
"""A unit whose power is within this factor of its band's lowest in the block may belong to a steady tone."""
BASS = np.searchsorted(CENTRES_HZ, [50, 290])
"""The bands whose quarter wavelength exceeds 30 cm, so that the two ears are less than 90° out of phase."""
REGIONS = np.searchsorted(CENTRES_HZ, [150, 500, 1000, 1600, 2600, 4000, 7000])
"""The edges, in bands, of six regions of the spectrum that a head shadows differently."""
STANDS_OUT = 4.0
"""So far above its lowest power in the block, a region holds more than steady noise such as the robot's fan."""
DELAYS = np.linspace(-1e-3, 1e-3, 81)
"""The seconds by which the left channel may lead."""
_IN_REGION = (np.digitize(np.arange(BANDS), REGIONS)[:, None] == np.arange(1, len(REGIONS))).astype(np.float32)
_PHASES = 2 * np.pi * DELAYS[:, None] * CENTRES_HZ
_STEERING = np.stack([np.cos(_PHASES), np.sin(_PHASES)], axis=1).astype(np.float32)


class Interaural(NamedTuple):
    """The measures of one block. Each is a mean over all its units, in which steady and leaked ones count as 0."""

    bass_agreement: float
    """The real part of the coherence in `BASS`: positive for sound in air, and negative if one channel is inverted."""
    delay: float
    """The one of `DELAYS` that fits the most units: the strongest direct sound."""
    fit: Array
    """[regions]: the real part of the coherence once that delay is undone. Only frames that stand out count."""
    balance: Array
    """[regions]: the same, with each unit multiplied by its balance. Over `fit`, it is the direct sound's balance."""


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
def _unit_weights(covariance: Array, power: Array, leaked: Array) -> Array:
    """[frames, BANDS]: what turns a unit's C into its share of the mean coherence; 0 if steady or leaked."""
    lowest = power[0].copy()
    for frame in range(len(power)):
        for band in range(BANDS):
            lowest[band] = min(lowest[band], power[frame, band])
    weights = np.empty_like(power)
    share = np.float32(1 / len(power))
    for frame in range(len(power)):
        for band in range(BANDS):
            left = covariance[frame, 0, band] + np.float32(SILENCE)
            right = covariance[frame, 1, band] + np.float32(SILENCE)
            counts = power[frame, band] > max(leaked[frame, band], np.float32(STEADY_WITHIN) * lowest[band])
            weights[frame, band] = (share if counts else np.float32(0)) / (np.sqrt(left) * np.sqrt(right))
    return weights


@compiled
def _bass_agreement(covariance: Array, weights: Array) -> float:
    total = 0.0
    for frame in range(len(weights)):
        for band in range(BASS[0], BASS[1]):
            total += weights[frame, band] * covariance[frame, 2, band]
    return total / (BASS[1] - BASS[0])


@compiled
def _silence_steady_regions(by_region: Array, weights: Array) -> None:
    """Zero the weights outside all regions, and where a region's power [frames, regions] does not stand out."""
    weights[:, : REGIONS[0]] = 0
    weights[:, REGIONS[-1] :] = 0
    for region in range(len(REGIONS) - 1):
        steady = STANDS_OUT * by_region[:, region].min()
        for frame in range(len(weights)):
            if by_region[frame, region] <= steady:
                weights[frame, REGIONS[region] : REGIONS[region + 1]] = 0


@compiled
def _band_means(covariance: Array, power: Array, weights: Array) -> Array:
    """[2, 2, BANDS]: the mean coherence, and the mean of coherence times balance; real and imaginary parts."""
    means = np.zeros((2, 2, BANDS), np.float32)
    for frame in range(len(power)):
        now = covariance[frame]
        for part in range(2):
            for band in range(BANDS):
                balance = (now[0, band] - now[1, band]) / (power[frame, band] + np.float32(SILENCE))
                coherence = weights[frame, band] * now[2 + part, band]
                means[0, part, band] += coherence
                means[1, part, band] += coherence * balance
    return means


@compiled
def _along_delay(means: Array, steering: Array) -> tuple[Array, Array]:
    """`Interaural.fit` and `balance`, for one delay's cosines and sines [2, BANDS]."""
    fit = np.zeros(len(REGIONS) - 1)
    balance = np.zeros(len(REGIONS) - 1)
    for region in range(len(fit)):
        first, end = REGIONS[region], REGIONS[region + 1]
        for band in range(first, end):
            for part in range(2):
                fit[region] += steering[part, band] * means[0, part, band] / (end - first)
                balance[region] += steering[part, band] * means[1, part, band] / (end - first)
    return fit, balance


def measure_interaural(covariance: Array) -> Interaural:
    """From one block's [FRAMES, 4, BANDS] covariance."""
    power = covariance[:, 0] + covariance[:, 1]
    weights = _unit_weights(covariance, power, power @ LEAKAGE)
    agreement = _bass_agreement(covariance, weights)
    _silence_steady_regions(power @ _IN_REGION, weights)
    means = _band_means(covariance, power, weights)
    best = (_STEERING.reshape(len(DELAYS), -1) @ means[0].ravel()).argmax()
    return Interaural(agreement, DELAYS.item(best), *_along_delay(means, _STEERING[best]))

"""Undoes a room's pull on what a small bare pair hears.

Reverberation is nearly in phase at two microphones that are close together, as a sound from straight ahead is. It
therefore pulls every source towards the median plane, the more so the smaller the pair and the more diffuse the sound:

    pull = STRONGEST_PULL · (1 - spacing / WIDE_ENOUGH) · diffuseness · share at the source's lateral angle

The numbers were fitted to `train` sounds in 530 random rooms, half of them the simulator's and half pyroomacoustics'.
"""

from dataclasses import replace

import numpy as np

from casa.conventions import RATE, SPEED_OF_SOUND, Array, fold, mirror
from casa.heads import Head
from casa.hypotheses import Peak
from casa.knowledge_sources.front_end.bands import CENTRES_HZ
from casa.knowledge_sources.front_end.cues import COHERENCE, LEVEL
from casa.knowledge_sources.localization.geometry import interaural_lags

STRONGEST_PULL = 13.0
"""Degrees."""
WIDE_ENOUGH = 0.13
"""Metres between the microphones from which there is no pull."""
LATERAL_ANGLES = (-90, -75, -55, 55, 75, 90)
SHARES = (0, -1, -1, 1, 1, 0)
"""Of the pull at those angles, and in between."""


class RoomPull:
    """For one head. It leaves the peaks of a wide pair, and of a head with a shadow, as they are."""

    def __init__(self, head: Head) -> None:
        spacing = WIDE_ENOUGH if head.casts_a_shadow else interaural_lags(head)[90] / RATE * SPEED_OF_SOUND
        self._strongest = STRONGEST_PULL * (1 - spacing / WIDE_ENOUGH)
        self._diffuse_incoherence = 1 - np.sinc(2 * CENTRES_HZ * spacing / SPEED_OF_SOUND) ** 2

    def undone(self, peaks: tuple[Peak, ...], units: Array) -> tuple[Peak, ...]:
        """The peaks of a block whose cues are [1, CUES, FRAMES, BANDS], moved back outwards."""
        if self._strongest <= 0 or not peaks:
            return peaks
        pull = self._strongest * self._diffuseness(units[0])
        return tuple(replace(peak, azimuth=_moved_outwards(peak.azimuth, pull)) for peak in peaks)

    def _diffuseness(self, cues: Array) -> float:
        """0 for one direct sound and 1 for a diffuse field: the units' mean incoherence, weighted by amplitude."""
        amplitudes = 10 ** cues[LEVEL]
        incoherence = (amplitudes * (1 - cues[COHERENCE])).sum()
        return min(1.0, float(incoherence / (amplitudes * self._diffuse_incoherence).sum()))


def _moved_outwards(azimuth: float, pull: float) -> float:
    lateral = fold(azimuth)
    moved = lateral + pull * float(np.interp(lateral, LATERAL_ANGLES, SHARES))
    return moved if abs(azimuth) <= 90 else mirror(moved)

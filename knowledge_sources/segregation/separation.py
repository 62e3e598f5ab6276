"""First estimates of each source in a stretch, and what the separator's network is told of them."""

import numpy as np

from casa.conventions import Array
from casa.knowledge_sources.segregation.stretch import Stretch, split
from casa.knowledge_sources.segregation.wiener import refine

FEATURES = "stretch-1"
"""Model files name this, so that none is fed with inputs that were made in another way."""
WINDOW = 1024
"""Samples in a frame of the network. 64 ms resolve the harmonics of a low voice."""
WIENER_WINDOW = 8192
"""Samples in a frame of the Wiener filter. On validation scenes each doubling from 1024 gained about 0.2 dB with a
still head, and this length cost a turning one nothing."""
STILL_DEGREES = 5.0
"""If the head turns less within a stretch, the filter learns a second time, from its own result. That gains 0.2 dB,
and would cost a turning head as much."""
SIGNALS = ("mixture", "rest", "masked", "filtered")
"""What the network hears, in order. The last two are first estimates of the sound that is wanted."""
SILENCE = 1e-9
"""An amplitude."""


class Separation:
    """A stretch that has been split by its masks, and then by the Wiener filter. Sounds are in units of `level`."""

    def __init__(self, stretch: Stretch) -> None:
        self.mixture, self.level = normalised(stretch.ears)
        """[2, samples], and its root mean square as it was."""
        parts = split(self.mixture, stretch.masks)
        self.masked = parts[:-1]
        """[sources, 2, samples]."""
        self.rest = parts[-1]
        """[2, samples]: what the masks give to no source."""
        parts = refine(parts, stretch.azimuths, WIENER_WINDOW)
        if np.ptp(np.unwrap(stretch.azimuths[-1], period=360)) < STILL_DEGREES:
            parts = refine(parts, stretch.azimuths, WIENER_WINDOW)
        self.filtered = parts[:-1]
        """[sources, 2, samples]."""
        self.filtered_rest = parts[-1:]
        """[1, 2, samples]."""

    def signals(self, chosen: Array) -> tuple[Array, ...]:
        """The `SIGNALS`, each [2, samples], when the `chosen` sources are wanted: see `weighted_sum`."""
        return self.mixture, self.rest, weighted_sum(chosen, self.masked), weighted_sum(chosen, self.filtered)


def normalised(ears: Array) -> tuple[Array, np.float32]:
    """[2, samples] without an offset and with a root mean square of 1, and the one that they had."""
    centred = ears - ears.mean(axis=1, keepdims=True)
    level = np.float32(centred.std() + SILENCE)
    return centred / level, level


def weighted_sum(weights: Array, sounds: Array) -> Array:
    """[2, samples] of `sounds` [sources, 2, samples], with `weights` [sources, 1] or [sources, samples]."""
    return (weights[:, None].astype(np.float32) * sounds).sum(axis=0)

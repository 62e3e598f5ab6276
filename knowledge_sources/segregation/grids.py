"""Carries masks between the ratemap's frames and bands and those of the spectra."""

from functools import lru_cache

import numpy as np

from casa.conventions import FRAMES, HOP, Array
from casa.knowledge_sources.front_end.bands import CENTRES_HZ
from casa.knowledge_sources.front_end.gammatone import FRAME_HOP, centre_frequencies


def interpolation(wanted: Array, known: Array) -> Array:
    """[wanted, known] weights of linear interpolation."""
    position = np.interp(wanted, known, np.arange(len(known)))
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(len(known))))


@lru_cache(maxsize=8)
def _weights(frames: int, bands: int, direction: int) -> tuple[Array, Array]:
    # Both kinds of frame are counted back from the block's end.
    times = np.arange(-FRAMES, 0) * HOP, np.arange(-frames, 0) * FRAME_HOP
    return interpolation(*times[::direction]), interpolation(*(CENTRES_HZ, centre_frequencies(bands))[::direction]).T


def on_spectral_grid(masks: Array) -> Array:
    """[streams, ratemap frames, gammatone bands] to [streams, FRAMES, 64]."""
    in_time, in_frequency = _weights(*masks.shape[1:], 1)
    return in_time @ masks @ in_frequency


def on_ratemap_grid(masks: Array, frames: int, bands: int) -> Array:
    """[streams, FRAMES, 64] to [streams, frames, bands]."""
    in_time, in_frequency = _weights(frames, bands, -1)
    return in_time @ masks @ in_frequency

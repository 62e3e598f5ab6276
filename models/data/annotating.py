"""The truth of a drawn scene, as exactly as it is known."""

from typing import NamedTuple

import numpy as np

from casa.conventions import HOP, RATE, Array, wrap
from casa.knowledge_sources.front_end.gammatone import FRAME_HOP
from casa.models.data.labels import find_events
from casa.models.data.mixtures import Mixture


class TrueEvent(NamedTuple):
    """From the first to the last sample, in seconds. `source` is an index into the scene's sounds."""

    onset: float
    offset: float
    source: int


def exact_events(mixture: Mixture) -> list[TrueEvent]:
    """Training's events of each dry sound, with their edges moved from their 10 ms frames to the very samples."""
    events = []
    for source, sound in enumerate(mixture.sounds):
        frames = sound.samples.reshape(-1, FRAME_HOP)
        for first, end in find_events(sound.samples).tolist():
            onset = first * FRAME_HOP + _loud_samples(frames[first])[0]
            offset = (end - 1) * FRAME_HOP + _loud_samples(frames[end - 1])[-1] + 1
            events.append(TrueEvent(onset / RATE, offset / RATE, source))
    return sorted(events)


def azimuths_at(mixture: Mixture, source: int, seconds: Array) -> Array:
    """One source's direction from the nose at these times."""
    from_the_nose = mixture.azimuths[source] - mixture.yaw
    return wrap(np.interp(seconds * RATE / HOP, np.arange(len(from_the_nose)), from_the_nose))


def _loud_samples(frame: Array) -> list[int]:
    """The indices of those that reach half the frame's RMS."""
    return np.flatnonzero(np.abs(frame) >= np.sqrt(np.mean(frame**2)) / 2).tolist()

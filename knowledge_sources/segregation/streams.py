"""What every way of making masks shares: which sources get one, where they are, and their level."""

import numpy as np

from casa.audio.stft import MEAN_SQUARE_PER_POWER
from casa.conventions import FRAMES, HOP, RATE, Array
from casa.engine.compiled import compiled
from casa.hypotheses import Block, Masks, Spectra, Track, Tracks

_SECONDS_FROM_MIDDLE = (np.arange(FRAMES) - FRAMES // 2) * HOP / RATE


def sounding(tracks: Tracks) -> list[Track]:
    """The active sources, and those whose reverberation may still be heard."""
    return [track for track in tracks.tracks if track.silent_blocks <= 1]


def frame_azimuths(tracks: list[Track], block: Block) -> Array:
    """[sources, FRAMES] degrees from the nose."""
    motion = np.array([(track.world_azimuth, track.speed) for track in tracks]).reshape(-1, 2)
    return motion[:, :1] + motion[:, 1:] * _SECONDS_FROM_MIDDLE - block.yaw[:-1]


@compiled
def _levels_db(masks: Array, covariance: Array) -> Array:
    levels = np.empty(len(masks), np.float32)
    for stream in range(len(masks)):
        energy = np.float32(0)
        for ear in range(2):
            for frame in range(FRAMES):
                for band in range(masks.shape[3]):
                    energy += masks[stream, ear, frame, band] ** 2 * covariance[frame, ear, band]
        levels[stream] = 10 * np.log10(energy * MEAN_SQUARE_PER_POWER / (2 * FRAMES) + 1e-20)
    return levels


def as_hypothesis(tracks: list[Track], masks: Array, spectra: Spectra) -> Masks:
    """`masks` is [sources, 2, FRAMES, BANDS]."""
    return Masks(np.array([track.id for track in tracks], int), masks, _levels_db(masks, spectra.covariance))

"""What every way of making masks shares: which sources get one, where they are, and their level."""

import numpy as np

from casa.audio.stft import MEAN_SQUARE_PER_POWER
from casa.conventions import FRAMES, HOP, RATE, Array, level_equivalent
from casa.engine.compiled import compiled
from casa.hypotheses import Block, Masks, Spectra, Track, Tracks

_SECONDS_FROM_MIDDLE = (np.arange(FRAMES) - FRAMES // 2) * HOP / RATE


def sounding(tracks: Tracks) -> list[Track]:
    """The active sources, and those whose reverberation may still be heard."""
    return [track for track in tracks.tracks if track.silent_blocks <= 1]


def frame_azimuths(tracks: list[Track], block: Block) -> Array:
    """[sources, FRAMES] degrees from the nose. A raised source has the level direction that sounds like it."""
    motion = np.array([(track.world_azimuth, track.speed) for track in tracks]).reshape(-1, 2)
    azimuths = motion[:, :1] + motion[:, 1:] * _SECONDS_FROM_MIDDLE - block.yaw[:-1]
    for row, track in enumerate(tracks):
        if track.elevation:
            azimuths[row] = level_equivalent(azimuths[row], track.elevation)
    return azimuths


def with_tones_placed(masks: Array, tracks: list[Track], unplaced_bands: tuple[int, ...]) -> Array:
    """Masks [sources, 2, FRAMES, BANDS] in which each tone belongs to its own source alone, or to none.

    In a room a steady tone's cues fit any direction or none, so it would else end up in a neighbour's stream.
    """
    claimed = [band for track in tracks for band in track.tone_bands]
    if not claimed and not unplaced_bands:
        return masks
    placed = masks.copy()
    placed[..., [*claimed, *unplaced_bands]] = 0
    for row, track in enumerate(tracks):
        for band in set(track.tone_bands):
            placed[row, ..., band] = 1 / sum(band in other.tone_bands for other in tracks)
    return placed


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

"""The geometric inputs of the networks: what the head predicts for a direction, and how it moved."""

from functools import lru_cache

import numpy as np

from casa.conventions import AZIMUTH_STEP, FFT_SIZE, FRAMES, MIRRORED, Array
from casa.engine.compiled import compiled
from casa.heads import Head, degree_index
from casa.knowledge_sources.front_end.bands import head_templates

PARTS = 4
"""The localizer undoes the head's motion in this many parts of a block."""
TURNING = 5.0
"""Degrees of turn from which the localizer can tell front from back, and a source from noise fixed to the head."""
LONGEST_LAG = 16
"""Samples: more than the widest pair's delay."""
_FIRST_ROWS = 360 * np.arange(3)[:, None]


@lru_cache(maxsize=256)
def grid_templates(head: Head) -> dict[str, Array]:
    """The localizer's two inputs for a head.

    `keys` [BANDS / 2, 8, 72] holds, for each pair of bands, the cosine and sine of the interaural phase and the
    level difference and its square. `traits` [72, 3] holds the head's shadow, its size, and how unlike its
    mirror each direction is.
    """
    templates = head_templates(head)[::AZIMUTH_STEP]
    cosine, level = templates[..., 0], templates[..., 2]
    keys = np.concatenate([templates, level[..., None] ** 2], axis=-1).reshape(len(templates), -1, 2, 4)
    traits = [np.abs(level), 1 - cosine[:, :12], 3 * np.abs(level - level[MIRRORED])]
    return {
        "keys": keys.transpose(1, 3, 2, 0).reshape(-1, 8, len(templates)),
        "traits": np.stack([each.mean(axis=1) for each in traits], axis=-1),
    }


@lru_cache(maxsize=256)
def _by_kind(head: Head) -> Array:
    """[3 * 360, BANDS], so that a lookup copies whole rows."""
    return np.concatenate(np.moveaxis(head_templates(head), -1, 0)).copy()


@lru_cache(maxsize=256)
def interaural_lags(head: Head) -> Array:
    """[360] samples by which the right ear is later, from the peak of the whitened cross-correlation."""
    bins = np.arange(FFT_SIZE // 32, FFT_SIZE * 5 // 16)  # 500 Hz to 5 kHz
    left, right = head.spectra[:, :, bins].swapaxes(0, 1)
    trials = np.arange(-LONGEST_LAG, LONGEST_LAG, 0.125)
    correlation = np.exp(1j * np.angle(right * left.conj())) @ np.exp(2j * np.pi / FFT_SIZE * np.outer(bins, trials))
    return trials[correlation.real.argmax(axis=1)]


def source_templates(head: Head, azimuths: Array) -> Array:
    """[sources, 3, frames, BANDS] for azimuths [sources, frames] from the nose."""
    return _by_kind(head).take(degree_index(azimuths)[:, None] + _FIRST_ROWS, axis=0)


@compiled
def head_turns(yaw: Array, previous_yaw: float) -> Array:
    """[blocks, PARTS + 1] degrees that the head has turned by each block's middle.

    The first columns count from each part of the block, the last from the middle of the block before.
    `yaw` is unwrapped, [blocks * FRAMES + 1].
    """
    turns = np.empty((len(yaw) // FRAMES, PARTS + 1), np.float32)
    for block in range(len(turns)):
        middle, size = yaw[block * FRAMES + FRAMES // 2], FRAMES // PARTS
        for part in range(PARTS + 1):
            earlier = yaw[block * FRAMES + part * size :][:size].mean() if part < PARTS else previous_yaw
            turns[block, part] = (middle - earlier + 180) % 360 - 180
        previous_yaw = middle
    return turns

"""The geometric inputs of the networks: what the head predicts for a direction, and how it moved."""

from functools import lru_cache

import numpy as np

from casa.conventions import AZIMUTH_STEP, FRAMES, MIRRORED, Array
from casa.heads import Head, degree_index
from casa.knowledge_sources.front_end.bands import head_templates

PARTS = 4
"""The localizer undoes the head's motion in this many parts of a block."""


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


def source_templates(head: Head, azimuths: Array) -> Array:
    """[sources, 3, frames, BANDS] for azimuths [sources, frames] from the nose."""
    return np.ascontiguousarray(head_templates(head)[degree_index(azimuths)].transpose(0, 3, 1, 2))


def head_turns(yaw: Array, previous_yaw: float) -> Array:
    """[blocks, PARTS + 1] degrees that the head has turned by each block's middle.

    The first columns count from each part of the block, the last from the middle of the block before.
    `yaw` is unwrapped, [blocks * FRAMES + 1].
    """
    middles = yaw[FRAMES // 2 :: FRAMES]
    parts = yaw[:-1].reshape(len(middles), PARTS, -1).mean(axis=2)
    earlier = np.column_stack([parts, np.concatenate([[previous_yaw], middles[:-1]])])
    return ((middles[:, None] - earlier + 180) % 360 - 180).astype(np.float32)

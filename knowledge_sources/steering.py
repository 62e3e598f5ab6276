"""The geometric inputs of the networks: what the head predicts for a direction, and how it moved."""

import numpy as np

from casa.conventions import AZIMUTH_STEP, FRAMES, Array
from casa.heads import Head, degree_index
from casa.knowledge_sources.front_end.bands import head_templates

PARTS = 4
"""The localizer undoes the head's motion in this many parts of a block."""


def grid_templates(head: Head) -> Array:
    """[72, BANDS, 3]: the head's interaural cues on the localizer's grid."""
    return np.ascontiguousarray(head_templates(head)[::AZIMUTH_STEP])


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

"""What a detector should say of the mixture and of each stream, by the truth of a training scene."""

import numpy as np

from casa.conventions import Array, angle_between, fold
from casa.engine.blackboard import Page
from casa.hypotheses import Tracks
from casa.models.data.mixtures import Mixture

SOUNDING_DB, SILENT_DB = -15, -30
"""Between these levels under a source's loudest block, the mixture's answer is not judged."""
NEAR_DEGREES = 20
_SIDE_WEIGHT = 0.05
"""Of two streams at one lateral angle, the one on the source's own side of the ears is nearer."""


def nearest_streams(mixture: Mixture, page: Page, ids: list[int]) -> Array:
    """[streams, sources]: True where a stream is the nearest to a source, within 20° of lateral angle."""
    world = {track.id: track.world_azimuth for track in page[Tracks].tracks}
    heard = np.array([world[each] for each in ids])[:, None] - page.block.head_yaw
    true = mixture.block_azimuths[:, page.block.index]
    lateral = np.abs(fold(heard) - fold(true))
    distance = lateral + _SIDE_WEIGHT * angle_between(heard, true)
    return (distance == distance.min(axis=0, initial=np.inf)) & (lateral <= NEAR_DEGREES)


def detector_targets(mixture: Mixture, page: Page, ids: list[int], classes: list[str]) -> tuple[Array, Array]:
    """For the mixture and then each stream: its targets [rows, classes], and which sources it holds [rows, sources].

    A target is 1, 0, or NaN where it is not judged.
    """
    index = page.block.index
    is_class = mixture.is_class(classes)
    recent = mixture.activity_db[:, max(0, index - 1) : index + 1].max(axis=1) > SILENT_DB
    held = np.vstack([mixture.activity_db[:, index] > SOUNDING_DB, nearest_streams(mixture, page, ids) & recent])
    targets = (held @ is_class).clip(max=1)
    targets[0, (targets[0] == 0) & (recent @ is_class > 0)] = np.nan
    return targets, held

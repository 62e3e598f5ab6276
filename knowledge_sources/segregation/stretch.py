"""Blocks that follow each other, taken as one stretch of sound that can be split among its sources."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.audio.stft import InverseStft, Stft
from casa.conventions import BLOCK, FRAMES, HOP, Array
from casa.hypotheses import Block, Masks
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN, BANDS
from casa.records import Scene


@dataclass(frozen=True)
class Heard:
    """One block, with its scene, and its masks if it has any."""

    block: Block
    scene: Scene
    masks: Masks | None

    @property
    def ids(self) -> list[int]:
        """Of the sources that have a mask."""
        return self.masks.ids.tolist() if self.masks else []


class Stretch:
    """The sound of some blocks, with a row for each source that has a mask in any of them."""

    def __init__(self, blocks: Sequence[Heard]) -> None:
        self.ears = np.concatenate([each.block.samples for each in blocks], axis=1)
        """[2, samples]."""
        self.length = (len(blocks) - 1) * BLOCK + blocks[-1].block.length
        """How many of the samples are real."""
        self.ids = sorted({source for each in blocks for source in each.ids})
        self.masks = np.zeros((len(self.ids), 2, len(blocks) * FRAMES, BANDS), np.float32)
        """[sources, 2, frames, BANDS], and 0 where a source has none."""
        for index, each in enumerate(blocks):
            if each.masks:
                rows = [self.ids.index(source) for source in each.ids]
                self.masks[rows, :, index * FRAMES : (index + 1) * FRAMES] = each.masks.masks
        in_the_world = [_world_azimuths(source, blocks) for source in self.ids]
        self.azimuths = np.array([*in_the_world, np.zeros(len(blocks))]) - [each.block.head_yaw for each in blocks]
        """[sources + 1, blocks] degrees from the nose. The last row is for the rest, which stays with the room."""


def split(sound: Array, masks: Array) -> Array:
    """[2, samples] into [sources + 1, 2, samples]: what each of a stretch's masks lets through, and the rest."""
    # One more frame completes the last hop.
    spectra = Stft().process(np.pad(sound, ((0, 0), (0, HOP))))
    masks = np.concatenate([masks, masks[:, :, -1:]], axis=2)
    parts = [InverseStft().process(mask[..., BAND_OF_BIN] * spectra)[:, HOP:] for mask in masks]
    return np.array([*parts, sound - sum(parts)], np.float32)


def _world_azimuths(source_id: int, blocks: Sequence[Heard]) -> Array:
    """[blocks]. Where the source is not listed, it is taken to be where it is in the nearest block that lists it."""
    listed = {
        index: source.world_azimuth
        for index, each in enumerate(blocks)
        for source in each.scene.sources
        if source.id == source_id
    }
    nearest = np.abs(np.arange(len(blocks))[:, None] - list(listed)).argmin(axis=1)
    return np.array(list(listed.values()))[nearest]

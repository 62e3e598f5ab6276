"""The labels of Trowitzsch (2019), by frame and by block. NaN is not judged."""

import numpy as np

from casa.conventions import BLOCK, Array, decibels
from casa.knowledge_sources.front_end.gammatone import FRAME_HOP
from casa.knowledge_sources.thesis.features import RATEMAP_FRAMES
from casa.models.data.mixtures import Mixture

EVENT_WITHIN_DB = 25
SHORTEST_PAUSE = 20
"""Frames. A shorter dip, as between two syllables, does not end an event."""
COVERED = 0.75


def find_events(dry: Array) -> Array:
    """[events, 2]: the first frame of each, and the one after its last."""
    levels = decibels((dry.reshape(-1, FRAME_HOP) ** 2).mean(axis=1))
    loud = np.flatnonzero(levels > max(levels.max() - EVENT_WITHIN_DB, -100))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > SHORTEST_PAUSE) + 1)
    return np.array([(run[0], run[-1] + 1) for run in runs if len(run)], int).reshape(-1, 2)


def block_labels(events: Array, blocks: int) -> Array:
    """[blocks]: 1 where an event covers 75 % of the block or the block holds 75 % of an event, 0 where none is."""
    starts = np.arange(blocks)[:, None] * RATEMAP_FRAMES
    overlaps = (np.minimum(events[:, 1], starts + RATEMAP_FRAMES) - np.maximum(events[:, 0], starts)).clip(0)
    positive = (overlaps >= COVERED * np.minimum(RATEMAP_FRAMES, events[:, 1] - events[:, 0])).any(axis=1)
    return np.where(positive, 1, np.where(overlaps.any(axis=1), np.nan, 0))


def source_labels(mixture: Mixture, by_frame: bool = False) -> Array:
    """[sources, blocks or frames]."""
    blocks = mixture.ears.shape[1] // BLOCK
    frames = np.arange(blocks * RATEMAP_FRAMES)[:, None]
    rows = [
        ((frames >= events[:, 0]) & (frames < events[:, 1])).any(axis=1) if by_frame else block_labels(events, blocks)
        for events in (find_events(sound.samples) for sound in mixture.sounds)
    ]
    return np.array(rows, np.float32).reshape(len(rows), len(frames) if by_frame else blocks)


def class_labels(by_source: Array, is_class: Array) -> Array:
    """[n, classes] from labels [sources, n] and `is_class` [sources, classes]."""
    positive, doubtful = ((each.T @ is_class) > 0 for each in (by_source == 1, np.isnan(by_source)))
    return np.where(positive, 1, np.where(doubtful, np.nan, 0)).astype(np.float32)

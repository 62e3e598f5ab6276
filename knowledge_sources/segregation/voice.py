"""One talker's sound as a speech recogniser wants it.

A recogniser bears noise and reverberation better than the holes that masks leave. So only the other sources are
turned down, and not all the way. A talker who is alone is not filtered at all.
"""

import numpy as np

from casa.conventions import Array
from casa.knowledge_sources.segregation.stretch import Stretch, split
from casa.knowledge_sources.segregation.wiener import refine

WINDOW = 2048
"""Samples in a frame of the Wiener filter."""
OTHERS_GAIN = 0.1
"""What is left of the other sources' amplitude, so that a syllable that was given to one of them is still there."""
UNTRACKED_SHARE = 0.5
"""Where the talker has no mask, as just before the tracker finds her, she is given this share of everything."""


def voice_of(source: int | None, stretch: Stretch) -> Array:
    """[samples] at the ear in which the talker is louder. One who has no mask in the stretch gets the mixture."""
    ears = stretch.ears
    if source in stretch.ids and len(stretch.ids) > 1:
        ears = _without_the_others(stretch.ids.index(source), stretch)
    return ears[ears.var(axis=1).argmax()]


def _without_the_others(row: int, stretch: Stretch) -> Array:
    """[2, samples]."""
    masks = stretch.masks.copy()
    is_untracked = ~masks[row].any(axis=(0, 2))
    masks[:, :, is_untracked] *= 1 - UNTRACKED_SHARE
    masks[row][:, is_untracked] = UNTRACKED_SHARE
    parts = refine(split(stretch.ears, masks), stretch.azimuths, WINDOW)
    others = np.delete(parts[:-1], row, axis=0).sum(axis=0)
    return stretch.ears - (1 - OTHERS_GAIN) * others

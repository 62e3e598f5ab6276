"""Notices where a codec has thrown the interaural phase away.

At low bit rates, Vorbis, Opus and AAC keep only the level difference in the treble. Every sound then seems to have a
twin straight ahead. It shows in units whose ears are exactly in phase although their levels differ: 30 % of the
treble's units in such a file, and under 1 % in the same recording before it was packed.
"""

import numpy as np

from casa.conventions import AZIMUTHS, FRAMES, Array, fold
from casa.engine.compiled import compiled
from casa.knowledge_sources.front_end.bands import BANDS, CENTRES_HZ
from casa.knowledge_sources.front_end.cues import COHERENCE, INSTANT, SMOOTHED, STABILITY

IN_PHASE = 0.03
"""Radians."""
COHERENT = 0.98
UNEQUAL = 0.15
"""Bels."""
MERGED = 0.06
"""The share of such units from which a band's phase is taken to be lost."""
LEAST_BANDS = 8
"""A real sound's phase passes through 0 in a few bands."""
RATE = 0.5
"""The weight of the latest block in each band's share."""
_TREBLE = CENTRES_HZ > 1000
_COSINE, _SINE, _LEVEL = range(INSTANT.start, INSTANT.stop)
_BINAURAL = [COHERENCE, STABILITY, *range(INSTANT.start, SMOOTHED.stop)]
NEAR_THE_MEDIAN_PLANE = np.abs(fold(AZIMUTHS)) <= 10
"""The directions of the grid at which the twins lie."""


@compiled
def _merged_shares(cues: Array) -> Array:
    shares = np.zeros(BANDS, np.float32)
    for frame in range(FRAMES):
        for band in range(BANDS):
            in_phase = cues[_COSINE, frame, band] > COHERENT and abs(cues[_SINE, frame, band]) < IN_PHASE
            if in_phase and abs(cues[_LEVEL, frame, band]) > UNEQUAL:
                shares[band] += 1 / FRAMES
    return shares


class JointStereoGuard:
    """Keeps each band's share of such units."""

    def __init__(self) -> None:
        self._shares: Array = np.zeros(BANDS, np.float32)

    def bass_only(self, units: Array) -> Array | None:
        """Cues [1, CUES, FRAMES, BANDS] in which the merged bands sound diffuse; None if no phase is lost."""
        self._shares += RATE * (_merged_shares(units[0]) - self._shares)
        merged = self._shares > MERGED
        # A source straight ahead of two microphones with unequal gains is in phase in the bass too.
        if merged[_TREBLE].sum() < LEAST_BANDS or merged[~_TREBLE].mean() > merged[_TREBLE].mean() / 2:
            return None
        cleaned = units.copy()
        cleaned[0, _BINAURAL, :, (merged & _TREBLE).argmax() :] = 0
        return cleaned

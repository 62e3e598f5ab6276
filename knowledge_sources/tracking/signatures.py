"""What each peak sounds like, so that a source can be known again by more than its direction.

A signature is a spectrum: the power of the units that fit the peak best, in each band, to the power 0.3 and scaled to
length 1. Two are compared by their scalar product. With `valid` sounds in a measured room, half a second of a talker
has a median similarity of 0.92 to that talker's earlier speech (0.80 or more in 98 % of the blocks), 0.84 to another
talker's, and 0.49 to an alarm.
"""

from collections.abc import Sequence

import numpy as np

from casa.conventions import FRAMES, Array
from casa.engine.compiled import compiled
from casa.heads import Head, degree_index
from casa.hypotheses import Block, Cues, Peak, Spectra
from casa.knowledge_sources.front_end.bands import BANDS, head_templates
from casa.knowledge_sources.front_end.cues import INSTANT, SILENCE

COMPRESSION = 0.3
"""As in loudness. It told talkers apart a little better than 0.5, and better than logarithms."""
FREE, NOBODY = -2, -1
"""In place of a peak's index: a band whose units go to whichever peak they fit, and one that goes to none."""
_COSINE, _SINE, _LEVEL = range(INSTANT.start, INSTANT.stop)


@compiled
def _signatures(cues: Array, power: Array, templates: Array, rows: Array, owners: Array) -> Array:
    """A unit's misfit is (level difference - template's)² in bels, less the cosine of the phases' difference."""
    sums = np.full((len(rows), BANDS), np.float32(SILENCE))
    for frame in range(FRAMES):
        for band in range(BANDS):
            owner = owners[band]
            if owner == FREE:
                least = np.float32(1e9)
                for peak in range(len(rows)):
                    row = rows[peak, frame]
                    misfit = (cues[_LEVEL, frame, band] - templates[row, band, 2]) ** 2
                    misfit -= cues[_COSINE, frame, band] * templates[row, band, 0]
                    misfit -= cues[_SINE, frame, band] * templates[row, band, 1]
                    if misfit < least:
                        least = misfit
                        owner = peak
            if owner >= 0:
                sums[owner, band] += power[frame, band]
    for peak in range(len(rows)):
        sums[peak] **= np.float32(COMPRESSION)
        sums[peak] /= np.sqrt((sums[peak] ** 2).sum())
    return sums


def signatures(peaks: Sequence[Peak], owners: Array, head: Head, block: Block, spectra: Spectra, cues: Cues) -> Array:
    """[peaks, BANDS]. `owners` [BANDS] holds a peak's index for each band that a tone fills, `NOBODY` or `FREE`."""
    turned = block.yaw[:FRAMES] - block.yaw[FRAMES // 2]
    rows = degree_index(np.array([[peak.azimuth] for peak in peaks]) - turned)
    return _signatures(cues.units[0], spectra.power, head_templates(head), rows, owners)

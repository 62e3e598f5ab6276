"""Whether both microphones hear the same sounds, as two that are within 30 cm of each other must."""

from typing import NamedTuple

import numpy as np

from casa.conventions import HOP, RATE, Array
from casa.engine.compiled import compiled
from casa.knowledge_sources.front_end.bands import BANDS, CENTRES_HZ
from casa.knowledge_sources.front_end.cues import SILENCE
from casa.knowledge_sources.front_end.interaural import LEAKAGE

HALVES = np.searchsorted(CENTRES_HZ, [50, 1000, 8000])
"""The edges, in bands, of the lower half of the spectrum, which bends round a head, and of the upper."""
RISE = 10 ** (np.array([13, 25]) / 10)
"""For each half: a sound that lifts one channel's power so far above its lowest must lift the other's too."""
LEAD = 10 ** (np.array([20, 35]) / 10)
"""For each half: a ratio of the channels' powers that is more than a head's shadow."""
UNMOVED = 10 ** (6 / 10)
"""Hiss stays within this factor of its lowest power in a block."""
FAINT = 10 ** (25 / 10)
"""A channel that is so much weaker in most bands holds crosstalk at best."""
UNRELATED = 0.2
RELATED = 0.4
"""Squared coherences over a block. That of independent noises is about 0.06."""
UNRELATED_BASS = 0.12
RELATED_BASS = 0.2
"""The same for the size of `bass_agreement`, which weighs loud and faint units alike."""
BRIEF_FRAMES = 2
"""A click reaches into two frames."""
LASTING_FRAMES = round(0.1 * RATE / HOP)
"""A sound that lasts 0.1 s is no crackle."""


class Liveness(NamedTuple):
    """What one block shows. In silence it shows neither of the first two."""

    one_sided: bool
    """One channel holds sounds that the other lacks."""
    shared: bool
    """Both channels hold the same sounds."""
    dead_ear: int
    """0 or 1 for the ear that missed a lasting sound, and otherwise -1."""


@compiled
def _half_powers(covariance: Array, half: int) -> Array:
    """[2, frames]: each ear's power in one half of the spectrum."""
    power = np.full((2, len(covariance)), SILENCE, np.float32)
    for ear in range(2):
        for frame in range(len(covariance)):
            power[ear, frame] += covariance[frame, ear, HALVES[half] : HALVES[half + 1]].sum()
    return power


@compiled
def _squared_coherence(total: Array, half: int) -> float:
    """|C|² / (L R) of a block's [4, BANDS] sums, averaged over one half's bands with their power as weight."""
    weighted = weights = SILENCE
    for band in range(HALVES[half], HALVES[half + 1]):
        left = np.float64(total[0, band]) + SILENCE
        right = np.float64(total[1, band]) + SILENCE
        cross = np.float64(total[2, band]) ** 2 + np.float64(total[3, band]) ** 2
        weighted += (left + right) * cross / (left * right)
        weights += left + right
    return (weighted - SILENCE) / weights


@compiled
def _count_frames(power: Array, half: int) -> tuple[int, int, int]:
    """The frames with sound in one ear alone, those with sound in both, and `Liveness.dead_ear`."""
    lowest = power[0].min(), power[1].min()
    alone = together = 0
    longest = LASTING_FRAMES - 1
    dead_ear = -1
    for ear in range(2):
        run = 0
        for frame in range(power.shape[1]):
            own, other = power[ear, frame], power[1 - ear, frame]
            rises = own > RISE[half] * lowest[ear]
            other_rises = other > UNMOVED * lowest[1 - ear]
            if (rises and not other_rises) or own > LEAD[half] * other:
                alone += 1
                run += 1
            else:
                together += rises and other_rises
                run = 0
            if run > longest:
                longest = run
                dead_ear = 1 - ear
    return alone, together, dead_ear


@compiled
def _faint_ear(total: Array, leaked: Array) -> int:
    """The ear that is `FAINT` in most bands, or -1. `leaked` keeps a tone's sidelobes from counting as bands."""
    for ear in range(2):
        bands = 0
        for band in range(BANDS):
            bands += total[1 - ear, band] > max(FAINT * total[ear, band], leaked[band])
        if bands > BANDS // 2:
            return ear
    return -1


@compiled
def _totals(covariance: Array) -> tuple[Array, Array]:
    """The block's sums [4, BANDS], and the [BANDS] power that leaks into each band."""
    total = np.zeros((4, BANDS), np.float32)
    for frame in range(len(covariance)):
        for part in range(4):
            for band in range(BANDS):
                total[part, band] += covariance[frame, part, band]
    leaked = np.zeros(BANDS, np.float32)
    for source in range(BANDS):
        for band in range(BANDS):
            leaked[band] += (total[0, source] + total[1, source]) * LEAKAGE[source, band]
    return total, leaked


@compiled
def _liveness(covariance: Array, bass_agreement: float) -> tuple[bool, bool, int]:
    total, leaked = _totals(covariance)
    faint_ear = _faint_ear(total, leaked)
    if faint_ear >= 0:
        return True, False, faint_ear
    if abs(bass_agreement) > RELATED_BASS:
        return False, True, -1
    one_sided = shared = False
    dead_ear = -1
    for half in range(2):
        alone, together, deaf = _count_frames(_half_powers(covariance, half), half)
        coherence = _squared_coherence(total, half)
        if coherence > RELATED or (together >= LASTING_FRAMES and not alone):
            shared = True
        elif coherence < UNRELATED and abs(bass_agreement) < UNRELATED_BASS and alone >= max(BRIEF_FRAMES, together):
            one_sided = True
            dead_ear = max(dead_ear, deaf)
    return one_sided and not shared, shared and not one_sided, dead_ear


def measure_liveness(covariance: Array, bass_agreement: float) -> Liveness:
    """From one block's [FRAMES, 4, BANDS] covariance, and its `bass_agreement`."""
    return Liveness(*_liveness(covariance, bass_agreement))

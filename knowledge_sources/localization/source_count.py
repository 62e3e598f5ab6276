"""How many sources are active. The odds and limits here were set by hand on simulated scenes."""

from collections.abc import Iterator, Sequence

import numpy as np

from casa.conventions import BLOCK_SECONDS, MAX_SOURCES, Array, fold, lateral_of
from casa.engine.blackboard import View
from casa.hypotheses import DirectionEvidence, OwnNoise, Peak, SourceCount, Spectra, Tracks
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.cues import OWN_NOISE_MARGIN
from casa.knowledge_sources.front_end.own_voice import is_own_voice
from casa.knowledge_sources.localization.peaks import SUREST_MASS

EXPECTED = 2.0
"""How much likelier a peak is real where a well-established source has just been heard."""
JUST_HEARD_SECONDS = 1.0
WELL_ESTABLISHED = 0.8
"""A track's confidence."""
SAME_PLACE = 10.0
"""Degrees of lateral angle."""
ANOTHER = 1.2
"""The odds given to each further source. Hidden sources make the likeliest count fall short of the mean."""
LEAST_UNITS = 0.01
"""Without this share of the units standing out from the robot's own noise, a block holds nothing else."""


class SourceCounter(KnowledgeSource):
    """P(count) ∝ (the localizer's own belief + the belief from its peaks' masses) · prior odds."""

    needs = (DirectionEvidence,)
    wants = (Spectra, OwnNoise)
    feedback = (Tracks,)
    gives = (SourceCount,)

    def run(self, board: View) -> Iterator[SourceCount]:
        if only_the_robot(board):
            yield SourceCount(np.eye(MAX_SOURCES + 1)[0])
            return
        evidence = board[DirectionEvidence]
        peaks = evidence.peaks[:MAX_SOURCES]
        expected = _expected_angles(board.earlier(Tracks), board.block.head_yaw)
        weights = (evidence.count + _count_of_peaks(peaks)) * _prior_odds(peaks, expected)
        yield SourceCount(weights / weights.sum())


def only_the_robot(board: View) -> bool:
    """Whether the block holds nothing but the robot's own voice or noise."""
    spectra = board.get(Spectra)
    own_noise = board.get(OwnNoise)
    if is_own_voice(board.block, spectra):
        return True
    if spectra is None or own_noise is None:
        return False
    return bool((spectra.power > OWN_NOISE_MARGIN * own_noise.power).mean() < LEAST_UNITS)


def _expected_angles(before: Tracks | None, yaw: float) -> list[float]:
    """The lateral angles of the well-established sources that have just been heard."""
    return [
        lateral_of(track.world_azimuth - yaw, track.elevation)
        for track in (before.tracks if before else ())
        if track.silent_blocks * BLOCK_SECONDS < JUST_HEARD_SECONDS and track.confidence > WELL_ESTABLISHED
    ]


def _count_of_peaks(peaks: Sequence[Peak]) -> Array:
    """[MAX_SOURCES + 1]: the distribution of the number of real peaks, if each is real with its mass."""
    counts = [1.0] + [0.0] * MAX_SOURCES
    for peak in peaks:
        real = min(peak.mass, SUREST_MASS)
        counts = [same * (1 - real) + fewer * real for same, fewer in zip(counts, [0, *counts], strict=False)]
    return np.array(counts)


def _prior_odds(peaks: Sequence[Peak], expected: list[float]) -> list[float]:
    """For each count n, the odds that the n strongest peaks are real. An expected angle serves one peak."""
    odds = [1.0]
    unclaimed = list(expected)
    for peak in peaks:
        nearest = min(unclaimed, key=lambda angle: abs(angle - fold(peak.azimuth)), default=None)
        if nearest is not None and abs(nearest - fold(peak.azimuth)) <= SAME_PLACE:
            unclaimed.remove(nearest)
            odds.append(odds[-1] * ANOTHER * EXPECTED)
        else:
            odds.append(odds[-1] * ANOTHER)
    return odds + odds[-1:] * (MAX_SOURCES + 1 - len(odds))

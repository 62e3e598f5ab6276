"""How many sources are active."""

from collections.abc import Iterator

import numpy as np

from casa.conventions import MAX_SOURCES, fold
from casa.engine.blackboard import View
from casa.hypotheses import DirectionEvidence, OwnNoise, SourceCount, Spectra, Tracks
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.cues import OWN_NOISE_MARGIN

EXPECTED = 2.0
"""How much likelier a peak is real where a well-established source has just been heard."""
ANOTHER = 1.2
"""The odds given to each further source. Hidden sources make the likeliest count fall short of the mean."""
RECENT_BLOCKS = 2
LEAST_UNITS = 0.01
"""Without this share of the units standing out from the robot's own noise, a block holds nothing else."""


class SourceCounter(KnowledgeSource):
    """Averages the localizer's own count with the count of its peaks, each real with its mass."""

    needs = (DirectionEvidence,)
    wants = (Spectra, OwnNoise)
    feedback = (Tracks,)
    gives = (SourceCount,)

    def run(self, board: View) -> Iterator[SourceCount]:
        evidence, before, yaw = board[DirectionEvidence], board.earlier(Tracks), board.block.head_yaw
        spectra, own_noise = board.get(Spectra), board.get(OwnNoise)
        if spectra and own_noise and (spectra.power > OWN_NOISE_MARGIN * own_noise.power).mean() < LEAST_UNITS:
            yield SourceCount(np.eye(MAX_SOURCES + 1)[0])
            return
        tracks = before.tracks if before else ()
        expected = [
            fold(each.world_azimuth - yaw)
            for each in tracks
            if each.silent_blocks < RECENT_BLOCKS and each.confidence > 0.8
        ]
        of_peaks, prior = [1.0] + [0.0] * MAX_SOURCES, [1.0]
        for peak in evidence.peaks[:MAX_SOURCES]:
            real = min(peak.mass, 0.99)
            of_peaks = [same * (1 - real) + fewer * real for same, fewer in zip(of_peaks, [0, *of_peaks], strict=False)]
            nearest = min(expected, key=lambda each: abs(each - fold(peak.azimuth)), default=None)
            if nearest is not None and abs(nearest - fold(peak.azimuth)) <= 10:
                expected.remove(nearest)
                prior.append(prior[-1] * ANOTHER * EXPECTED)
            else:
                prior.append(prior[-1] * ANOTHER)
        prior += prior[-1:] * (MAX_SOURCES + 1 - len(prior))
        weights = [
            (own + other) * odds for own, other, odds in zip(evidence.count.tolist(), of_peaks, prior, strict=True)
        ]
        yield SourceCount(np.array(weights) / sum(weights))

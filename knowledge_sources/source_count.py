"""How many sources are active."""

from collections.abc import Iterator

import numpy as np

from casa.blackboard import View
from casa.conventions import MAX_SOURCES
from casa.hypotheses import DirectionEvidence, SourceCount
from casa.knowledge import KnowledgeSource


class SourceCounter(KnowledgeSource):
    """Averages the localizer's own count with the count of its peaks, each real with its mass."""

    needs = (DirectionEvidence,)
    gives = (SourceCount,)

    def run(self, board: View) -> Iterator[SourceCount]:
        evidence = board[DirectionEvidence]
        of_peaks = [1.0] + [0.0] * MAX_SOURCES
        for peak in evidence.peaks[:MAX_SOURCES]:
            real = min(peak.mass, 0.99)
            of_peaks = [same * (1 - real) + fewer * real for same, fewer in zip(of_peaks, [0, *of_peaks], strict=False)]
        yield SourceCount((evidence.count + np.array(of_peaks)) / 2)

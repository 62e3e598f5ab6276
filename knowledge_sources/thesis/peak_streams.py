"""The thesis has no tracker: a block's sources are the highest peaks, as many as were counted."""

import itertools
from collections.abc import Iterator
from typing import Any

from casa.conventions import angle_between, wrap
from casa.engine.blackboard import View
from casa.hypotheses import DirectionEvidence, SourceCount, Track, Tracks
from casa.knowledge import KnowledgeSource, Setup

SAME_WITHIN = 10.0
"""A peak this near to one of the block before takes its id, so that events can span blocks."""


class PeakStreams(KnowledgeSource):
    """Stands in for the tracker. Its sources are always active, and have no speed."""

    needs = (DirectionEvidence, SourceCount)
    feedback = (Tracks,)
    gives = (Tracks,)

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._ids = itertools.count(1)

    def run(self, board: View) -> Iterator[Tracks]:
        before = board.earlier(Tracks)
        free = {track.id: track.world_azimuth for track in (before.tracks if before else ())}
        peaks = board[DirectionEvidence].peaks[: board[SourceCount].likeliest]
        tracks = []
        for peak in peaks:
            azimuth = wrap(peak.azimuth + board.block.head_yaw)
            gap, nearest = min(((angle_between(at, azimuth), each) for each, at in free.items()), default=(180, 0))
            own = nearest if gap <= SAME_WITHIN else next(self._ids)
            free.pop(own, None)
            confidence = min(1.0, peak.mass / peaks[0].mass)
            tracks.append(Track(own, azimuth, 0.0, 0, confidence, peak.mirror_probability, 0.0))
        yield Tracks(tuple(tracks))

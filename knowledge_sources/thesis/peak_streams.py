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
    needs = (DirectionEvidence, SourceCount)
    feedback = (Tracks,)
    gives = (Tracks,)

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._ids = itertools.count(1)

    def run(self, board: View) -> Iterator[Tracks]:
        before, peaks = board.earlier(Tracks), board[DirectionEvidence].peaks[: board[SourceCount].likeliest]
        free, tracks = {track.id: track.world_azimuth for track in (before.tracks if before else ())}, []
        for peak in peaks:
            azimuth = wrap(peak.azimuth + board.block.head_yaw)
            near = [(gap, each) for each, at in free.items() if (gap := angle_between(at, azimuth)) <= SAME_WITHIN]
            own = min(near)[1] if near else next(self._ids)
            free.pop(own, None)
            confidence = min(1.0, peak.mass / peaks[0].mass)
            tracks.append(Track(own, azimuth, 0.0, 0, confidence, peak.mirror_probability, 0.0))
        yield Tracks(tuple(tracks))

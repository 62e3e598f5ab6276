"""Sources with lasting ids in the world frame."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from casa.config import Settings
from casa.engine.blackboard import View
from casa.hypotheses import DirectionEvidence, Peak, SourceCount, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.tracking.belief import Belief

MAX_TRACKS = 8
"""Twice as many as can sound at once."""
LEAST_PATIENCE = 0.15
"""The share of `hold` for which a source is kept that was barely heard. Set by hand."""


class Tracker(KnowledgeSource):
    """Gives each block's peaks to the sources that are known, and makes new sources of the others."""

    needs = (DirectionEvidence, SourceCount)
    gives = (Tracks,)

    class Options(Settings):
        hold: float = Field(8.0, ge=0)
        """Seconds of silence after which a well-established source is dropped."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._beliefs: list[Belief] = []
        self._ids = itertools.count(1)

    def run(self, board: View) -> Iterator[Tracks]:
        now = board.block.start
        yaw = board.block.head_yaw
        peaks = board[DirectionEvidence].peaks[: board[SourceCount].likeliest]
        self._beliefs = [belief for belief in self._beliefs if belief.silence(now) <= self._patience(belief)]
        for belief in self._beliefs:
            belief.predict(now)
        for peak in self._associate(peaks, yaw, now):
            self._beliefs.append(Belief(next(self._ids), peak, yaw, now))
        if len(self._beliefs) > MAX_TRACKS:
            kept = sorted(self._beliefs, key=lambda belief: -belief.heard_at)[:MAX_TRACKS]
            self._beliefs = sorted(kept, key=lambda belief: belief.id)
        for belief in self._beliefs:
            if belief.heard_at != now:
                belief.miss()
        yield Tracks(tuple(belief.as_track(now) for belief in self._beliefs))

    def _patience(self, belief: Belief) -> float:
        """Seconds of silence for which a source is waited for."""
        return self.options.hold * min(1, LEAST_PATIENCE + (1 - LEAST_PATIENCE) * belief.evidence**2)

    def _associate(self, peaks: tuple[Peak, ...], yaw: float, now: float) -> list[Peak]:
        """Give each peak to a track, best pairs first. Returns the peaks that are new sources."""
        pairs = sorted(
            (belief.cost(peak, yaw, now), row, column)
            for row, belief in enumerate(self._beliefs)
            for column, peak in enumerate(peaks)
        )
        free = dict(enumerate(peaks))
        for cost, row, column in pairs:
            if cost < math.inf and column in free and self._beliefs[row].heard_at != now:
                self._beliefs[row].update(free.pop(column), yaw, now)
        return list(free.values())

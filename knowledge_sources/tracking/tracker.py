"""Sources with lasting ids in the world frame. Numbers that give no other origin were set by hand."""

import itertools
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from casa.config import Settings
from casa.engine.blackboard import View
from casa.hypotheses import Cues, DirectionEvidence, SourceCount, Spectra, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end.motor_noise import MotorIntrudes
from casa.knowledge_sources.localization.tones import Tones
from casa.knowledge_sources.tracking.belief import Belief
from casa.knowledge_sources.tracking.leaps import find_leap
from casa.knowledge_sources.tracking.matching import find_takers, has_moved_with_its_tone, has_returned
from casa.knowledge_sources.tracking.passing import note_passing, share_merged_peaks
from casa.knowledge_sources.tracking.sounds import Moment, Sound, gather_sounds
from casa.knowledge_sources.tracking.strays import is_trail, is_wake, was_stray
from casa.knowledge_sources.tracking.walkers import find_lost_walker

MAX_TRACKS = 8
"""Twice as many as can sound at once."""
MAX_REMEMBERED = 32
LEAST_PATIENCE = 0.15
"""The share of `hold` for which a source is kept that was barely heard."""


class Tracker(KnowledgeSource):
    """Gives each block's sounds to the sources that are known, and makes new sources of the others."""

    needs = (DirectionEvidence, SourceCount)
    wants = (Spectra, Cues, Tones, MotorIntrudes)
    gives = (Tracks,)

    class Options(Settings):
        hold: float = Field(8.0, ge=0)
        """Seconds of silence after which a well-established source is no longer listed."""
        memory: float = Field(60.0, ge=0)
        """Seconds of silence within which a source gets its id back, if it is in its place and sounds the same."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._beliefs: list[Belief] = []
        self._remembered: list[Belief] = []
        self._ids = itertools.count(1)

    def run(self, board: View) -> Iterator[Tracks]:
        now = Moment(board.block.start, board.block.head_yaw)
        sounds, unplaced_bands = gather_sounds(board, self.setup.head)
        self._retire([belief for belief in self._beliefs if belief.silence(now) > self._patience(belief)])
        for belief in self._beliefs:
            belief.predict(now)
        self._associate(sounds, now)
        share_merged_peaks(self._beliefs, now)
        self._beliefs = [
            each for each in self._beliefs if not any(was_stray(each, other, now) for other in self._beliefs)
        ]
        self._retire(sorted(self._beliefs, key=lambda belief: -belief.heard.time)[MAX_TRACKS:])
        self._beliefs.sort(key=lambda belief: belief.id)
        for belief in self._beliefs:
            if belief.heard != now:
                belief.miss()
        yield Tracks(tuple(belief.as_track(now) for belief in self._beliefs), unplaced_bands)

    def _patience(self, belief: Belief) -> float:
        """Seconds of silence for which a source is listed."""
        return self.options.hold * min(1, LEAST_PATIENCE + (1 - LEAST_PATIENCE) * belief.evidence**2)

    def _retire(self, beliefs: list[Belief]) -> None:
        for belief in beliefs:
            self._beliefs.remove(belief)
            if belief.is_worth_remembering:
                self._remembered = [*self._remembered, belief][-MAX_REMEMBERED:]

    def _associate(self, sounds: list[Sound], now: Moment) -> None:
        """Give the sounds to the sources at the least total cost. Sources that were just heard go first."""
        takers = find_takers(sounds, self._beliefs, now)
        note_passing(self._beliefs, {taker: sound for sound, taker in zip(sounds, takers, strict=True) if taker})
        doubtful = []
        for sound, taker in zip(sounds, takers, strict=True):
            if taker and taker.is_going_on(now):
                taker.update(sound, now)
            else:
                doubtful.append((sound, taker))
        for sound, taker in doubtful:
            if self._is_of_a_fast_source(sound, sounds, now):
                continue
            if taker and taker.heard != now:
                taker.update(sound, now)
            elif moved := next((each for each in self._beliefs if has_moved_with_its_tone(each, sound, now)), None):
                moved.restart(sound, now, sound.peak.azimuth + now.yaw, speed=0.0)
            elif sound.is_suspect or any(is_wake(sound, each, now) for each in self._beliefs):
                continue
            elif walker := find_lost_walker(sound, self._beliefs, now):
                walker.catch_up(sound, now)
            else:
                self._beliefs.append(self._recall(sound, now) or Belief(next(self._ids), sound, now))

    def _is_of_a_fast_source(self, sound: Sound, sounds: list[Sound], now: Moment) -> bool:
        """Whether the sound is the trail of a fast source, or shows that a known one has become fast."""
        if any(is_trail(sound, belief, now) for belief in self._beliefs):
            return True
        gone = [belief for belief in self._beliefs if belief.heard != now and not belief.stays(sounds, now)]
        if leap := find_leap(sound, gone, now):
            self._beliefs.remove(leap.passed)
            leap.source.restart(sound, now, leap.azimuth, leap.speed)
        return leap is not None

    def _recall(self, sound: Sound, now: Moment) -> Belief | None:
        """The source that has come back with this sound, if there is one."""
        returning = [
            belief
            for belief in self._remembered
            if belief.silence(now) <= self.options.memory and has_returned(belief, sound, now)
        ]
        if not returning:
            return None
        belief = max(returning, key=lambda each: each.similarity(sound))
        self._remembered.remove(belief)
        belief.resume(sound, now)
        return belief

"""Tells which wave fronts begin a new sound, and gives an onset for each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from casa.conventions import (
    BLOCK_SECONDS,
    HOPS_IN_A_TICK,
    TICK_SECONDS,
    Array,
    angle_between,
    decibels,
    level_equivalent,
    mirror,
    wrap,
)
from casa.engine.blackboard import View
from casa.hypotheses import Block, OwnNoise, Ticks, Track, Tracks, TwoEars
from casa.knowledge import FastSource, Setup
from casa.knowledge_sources.front_end.channel_check import channel_fault
from casa.knowledge_sources.reflex.hypotheses import Bearing, Rise
from casa.knowledge_sources.reflex.motor import MotorStarts
from casa.knowledge_sources.reflex.wave_fronts import FRAMES_IN_A_TICK, STEP_SECONDS, Front, WaveFronts
from casa.records import Onset

PAUSE_SECONDS = 1.2
"""After so long without a front from its direction, a sound is new again."""
SILENT_SECONDS = 1.0
"""The same for a tracked source, whose silence is counted in whole blocks."""
SAME_PLACE = 0.3
"""The difference in the lateral angle's sine within which two fronts are one sound's: 17° ahead, 45° at the side."""
SAME_SOURCE = 0.15
"""The same for a front and a silent source, which it is then taken to come from."""
ANOTHER_SOURCE = 0.2
"""A guess at how often such a front is that of another source, at the silent one's mirror."""
ECHO_SECONDS = 0.15
"""So soon after an onset, a front from elsewhere is its reflection."""
CORRECTION_SECONDS = 2.0
"""For how long after an onset it is worth telling which side of the ears it lies on."""
PROVEN_SECONDS = 2.0
"""After so much sound has passed the channel check, its verdict alone counts."""


@dataclass
class _Sound:
    """One that has had its onset."""

    bearing: Bearing
    heard: float

    def sides_that_fit(self, lateral: float, yaw: float) -> list[float]:
        """Those of its two possible directions from which a front at this lateral angle may come."""
        sides = (self.bearing.world_azimuth, self.bearing.rival)
        return [side for side in sides if _apart(side - yaw, lateral) < SAME_PLACE]


class OnsetFinder(FastSource):
    """A front is new unless a sound has just come from its direction. One whose direction is unsure gives no onset."""

    feedback = (TwoEars, OwnNoise, Tracks)
    gives = (Onset, Bearing, Rise)

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._two_ears = True
        """The channel check's last verdict, which outlasts a gap."""
        self._checked_seconds = 0.0
        """How long sources have sounded since it last found a fault."""

    def restart(self) -> None:
        self._fronts = WaveFronts(self.setup.head)
        self._motor = MotorStarts()
        self._yaw: float | None = None
        self._sounds: list[_Sound] = []
        self._tracks: tuple[Track, ...] = ()
        self._last_front = self._last_onset = -math.inf
        self._unreported: float | None = None
        """When the sound began that broke the quiet, until it has had its onset."""

    def run(self, board: View) -> Iterator[Onset | Bearing | Rise]:
        ticks = board.ticks
        if ticks.first == 0:
            self._read_last_block(board)
        yaws = ticks.yaw.tolist()
        yaws.insert(0, yaws[0] if self._yaw is None else self._yaw)
        self._yaw = yaws[-1]
        for front in self._fronts.process(ticks.samples, self._deaf_frames(ticks, yaws)):
            tick, within = divmod(front.frame, FRAMES_IN_A_TICK)
            # A frame's middle lies one step before its end.
            yaw = yaws[tick] + (yaws[tick + 1] - yaws[tick]) * within / FRAMES_IN_A_TICK
            now = ticks.start + front.frame * STEP_SECONDS
            yield from self._hear(front, now, yaw, decided=ticks.start + (tick + 1) * TICK_SECONDS)

    def _read_last_block(self, board: View) -> None:
        if board.earlier(Block):
            self._two_ears = board.earlier(TwoEars) is not None
        own_noise = board.earlier(OwnNoise)
        self._fronts.ignore(own_noise.power if own_noise else self.setup.own_noise)
        tracks = board.earlier(Tracks)
        self._tracks = tracks.tracks if tracks else ()
        if not self._two_ears:
            self._checked_seconds = 0.0
        elif any(track.active for track in self._tracks):
            self._checked_seconds += BLOCK_SECONDS

    def _deaf_frames(self, ticks: Ticks, yaws: list[float]) -> Array:
        deaf = self._motor.starting(yaws, FRAMES_IN_A_TICK)
        if ticks.own_voice is not None:
            deaf |= ticks.own_voice.repeat(FRAMES_IN_A_TICK // HOPS_IN_A_TICK)
        return deaf

    def _hear(self, front: Front, now: float, yaw: float, decided: float) -> Iterator[Onset | Bearing | Rise]:
        began = now - front.age * STEP_SECONDS
        if front.is_broad:
            if now - max(self._last_front, self._last_onset) > PAUSE_SECONDS:
                self._unreported = began
                yield Rise(round(began, 3))
            self._last_front = now
        if not self._two_ears:
            if self._unreported is not None:
                yield self._onset(front, began, decided)
        elif front.is_placed:
            self._sounds = [each for each in self._sounds if now - each.heard < PAUSE_SECONDS]
            for sound in self._sounds:
                sides = sound.sides_that_fit(front.lateral, yaw)
                if sides:
                    sound.heard = now
                    yield from _settled(sound, sides, front, yaw, decided)
                    return
            if self._is_new(front, now, yaw):
                yield from self._placed(self._onset(front, began, decided), front.lateral, yaw)

    def _is_new(self, front: Front, now: float, yaw: float) -> bool:
        sounding = [each for each in self._tracks if each.silent_blocks * BLOCK_SECONDS < SILENT_SECONDS]
        if (sounding or self._sounds) and not front.is_clear:
            return False
        is_tracked = any(_off(each, front.lateral, yaw) < SAME_PLACE for each in sounding)
        if is_tracked or now - self._last_onset < ECHO_SECONDS:
            return False
        return self.setup.trust_channels or self._checked_seconds >= PROVEN_SECONDS or not self._looks_miswired(front)

    def _looks_miswired(self, front: Front) -> bool:
        """The channel check gives its verdict only after a block with sound, so the first sounds are checked here."""
        return front.looks_miswired or channel_fault(self._fronts.samples_of(front)) is not None

    def _onset(self, front: Front, began: float, decided: float) -> Onset:
        """Without a direction yet. If the first fronts of a sound were unsure, it began with them all the same."""
        if self._unreported is not None and began - self._unreported < BLOCK_SECONDS:
            began = self._unreported
        self._unreported = None
        self._last_onset = decided
        level_db = round(float(decibels(front.mean_square)), 1)
        unplaced = dict.fromkeys(("azimuth", "world_azimuth", "mirror_probability"))
        return Onset(time=round(began, 3), decided=decided, level_db=level_db, **unplaced)

    def _placed(self, onset: Onset, lateral: float, yaw: float) -> Iterator[Onset | Bearing]:
        """In front, unless a silent source lies at this lateral angle behind."""
        near = [each for each in self._tracks if _off(each, lateral, yaw) < SAME_SOURCE]
        track = min(near, key=lambda each: each.silent_blocks, default=None)
        world_azimuth = _nearer(lateral, yaw, track.world_azimuth if track else yaw)
        source = track.id if track else None
        doubt = round(max(track.mirror_probability, ANOTHER_SOURCE), 3) if track else 0.5
        angles = {"azimuth": _degrees(world_azimuth - yaw), "world_azimuth": _degrees(world_azimuth)}
        yield onset.model_copy(update=angles | {"mirror_probability": doubt, "source": source})
        rival = wrap(yaw + mirror(world_azimuth - yaw))
        bearing = Bearing(onset.decided, onset.time, world_azimuth, rival, onset.level_db, source)
        self._sounds.append(_Sound(bearing, onset.decided))
        yield bearing


def _settled(sound: _Sound, sides: list[float], front: Front, yaw: float, decided: float) -> Iterator[Bearing]:
    """Once the head has turned, a later front fits only one of the two directions (Wallach 1940)."""
    if len(sides) == 1:
        azimuth = _nearer(front.lateral, yaw, sides[0])
        sound.bearing = replace(sound.bearing, time=decided, world_azimuth=azimuth, rival=azimuth)
        if decided - sound.bearing.onset < CORRECTION_SECONDS:
            yield sound.bearing


def _apart(azimuth: float, lateral: float) -> float:
    """The difference between the sines, which is about that between the interaural delays."""
    return abs(math.sin(math.radians(azimuth)) - math.sin(math.radians(lateral)))


def _off(track: Track, lateral: float, yaw: float) -> float:
    azimuth = track.world_azimuth - yaw
    return _apart(float(level_equivalent(azimuth, track.elevation)) if track.elevation else azimuth, lateral)


def _nearer(lateral: float, yaw: float, world_azimuth: float) -> float:
    """Of the two directions in the world that have this lateral angle, the one nearer to `world_azimuth`."""
    return min(wrap(yaw + lateral), wrap(yaw + mirror(lateral)), key=lambda each: angle_between(each, world_azimuth))


def _degrees(azimuth: float) -> float:
    return float(wrap(round(azimuth)))

"""A scene being played, block by block, to a robot that obeys neck commands."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from casa.conventions import BLOCK, BLOCK_SECONDS, HOPS_IN_A_TICK, RATE, TICK, TICK_SECONDS, TICKS, Array, wrap
from casa.engine.session import Arrival, Sink, Step
from casa.errors import CasaError
from casa.heads import Head, load_head
from casa.hypotheses import Block
from casa.records import NeckCommand, Notice, Truth
from casa.sim.emitter import Emitter, find_sound
from casa.sim.library import read_clip
from casa.sim.noise import diffuse_noise, looped
from casa.sim.robot import Robot, at_level
from casa.sim.rooms import FreeField, InShoebox, Measured, Propagation, Shoebox
from casa.sim.scene import MAX_SCENE_SOURCES, SceneSpec, SourceSpec, VoiceSpec
from casa.sim.voice import Voice
from casa.spatial.sofa import MAX_ELEVATION, Responses, read_sofa

DEFAULT_LEVEL_DB = -30.0
_TAIL_LOOP = 8 * RATE
"""Samples of the noise from which each source's reverberation is cut."""
_NOISE_LOOP = 12 * RATE


class Simulation(Sink):
    """It is the session's input, and as one of its sinks it takes the neck commands."""

    def __init__(
        self, spec: SceneSpec, head: Head, folder: Path = Path(), read: Callable[[Path], Array] = read_clip
    ) -> None:
        """Files that the scene names are looked for in `folder`, and its sounds are loaded by `read`."""
        self.spec = spec
        self._folder = folder
        self._read = read
        self._head = load_head(folder / spec.head) if spec.head else head
        self._rings = {0.0: read_sofa(folder / spec.room.file)} if spec.room.file else {}
        """A measured room's responses, by elevation."""
        rng = np.random.default_rng(spec.seed)
        self.robot = Robot(spec.robot, rng)
        self._white = at_level(0 if spec.room.t60 else None, lambda: diffuse_noise(self._head, _TAIL_LOOP, rng))
        slope = spec.noise.slope
        self._noise = at_level(spec.noise.level_db, lambda: diffuse_noise(self._head, _NOISE_LOOP, rng, slope))
        self._reference_db = spec.noise.level_db or 0.0
        self._commanded = False
        self.emitters: list[Emitter] = []
        self._in_this_block: list[Emitter] = []
        """One that is added or removed meanwhile counts from the next block on."""
        self._serial_numbers = itertools.count(1)
        self.images: Array = np.zeros((0, 2, BLOCK), np.float32)
        """Each source alone at the ears, in the latest block."""
        for source in spec.sources:
            self.add(source)
        self._voice = self._new_voice(spec.robot.voice) if spec.robot.voice else None

    def add(self, spec: SourceSpec) -> None:
        """Add a source. Like `remove` and an emitter's `drag` and `muted`, it is safe from another thread."""
        if len(self.emitters) >= MAX_SCENE_SOURCES:
            raise CasaError(f"a scene holds {MAX_SCENE_SOURCES} sources at most")
        seed = [self.spec.seed, next(self._serial_numbers)]
        clip, label = find_sound(spec.sound, self._folder, np.random.default_rng(seed), self._read)
        level = DEFAULT_LEVEL_DB if spec.level_db is None else spec.level_db
        if spec.snr_db is not None:
            level = self._reference_db + spec.snr_db
        if not self.emitters:
            self._reference_db = level
        name = self._unused_name(spec.name or Path(spec.sound).stem)
        named = spec.model_copy(update={"name": name, "label": spec.label or label})
        emitter = Emitter(named, clip, level, lambda: self._propagation(spec, seed))
        self.emitters = [*self.emitters, emitter]

    def remove(self, emitter: Emitter) -> None:
        """Take a source out of the scene, from the next block on."""
        self.emitters = [each for each in self.emitters if each is not emitter]

    def render(self, index: int) -> tuple[Block, Truth]:
        """The next block, and where its sources are."""
        yaw, own_noise = self.robot.move(index * BLOCK)
        in_scene = index % round(self.spec.duration / BLOCK_SECONDS) * BLOCK
        if self._voice:
            own_noise += self._voice.render(in_scene, yaw)
        self._in_this_block = self.emitters
        rendered = [emitter.render(in_scene, yaw) for emitter in self._in_this_block]
        self.images = np.array([image for image, _ in rendered], np.float32).reshape(-1, 2, BLOCK)
        block = Block(index, self._at_the_ears(index, own_noise), yaw, self.spec.robot.yaw)
        return block, Truth(block=index, start=block.start, end=block.end, sources=[each for _, each in rendered])

    def arrivals(self, seconds: float | None = None, paced: bool = False, ticking: bool = False) -> Iterator[Arrival]:
        """Each block is rendered only when it is asked for, so that it obeys the last block's command.

        If it is `ticking`, a block's ticks come before it, and a command between them is obeyed from the next one on.
        """
        started = time.monotonic()

        def wait_until(end: float) -> float | None:
            if paced:
                time.sleep(max(0, started + end - time.monotonic()))
            return started + end if paced else None

        for index in range(round((seconds or self.spec.duration) / BLOCK_SECONDS)):
            block, truth = self.render(index)
            for ticks in range(1, TICKS) if ticking else ():
                self._commanded = False
                complete_at = wait_until(block.start + ticks * TICK_SECONDS)
                yield Arrival(ticks=self._as_heard(block, ticks).ticks(ticks - 1, ticks), complete_at=complete_at)
                if self._commanded:
                    block, truth = self._render_again(block, truth, ticks)
            yield Arrival(self._as_heard(block, TICKS), [truth, *self._notices()], wait_until(block.end))

    def write(self, step: Step) -> None:
        for record in step.records:
            if isinstance(record, NeckCommand):
                self.robot.obey(record)
                self._commanded = True

    def _render_again(self, block: Block, truth: Truth, ticks: int) -> tuple[Block, Truth]:
        """The block as it goes on after so many ticks, now that the neck has a new command."""
        yaw, own_noise = self.robot.move_again(block.index * BLOCK, ticks * HOPS_IN_A_TICK)
        if self._voice:
            own_noise += self._voice.render_again(yaw)
        images = [emitter.render_again(yaw) for emitter in self._in_this_block]
        heard = np.arange(BLOCK) < ticks * TICK
        self.images = np.where(heard, self.images, np.array(images, np.float32).reshape(self.images.shape))
        ears = np.where(heard, block.samples, self._at_the_ears(block.index, own_noise))
        block = replace(block, samples=ears, yaw=yaw)
        azimuths = [round(wrap(each.world_azimuth - block.head_yaw), 2) for each in truth.sources]
        sources = [each.model_copy(update={"azimuth": at}) for each, at in zip(truth.sources, azimuths, strict=True)]
        return block, truth.model_copy(update={"sources": sources})

    def _new_voice(self, spec: VoiceSpec) -> Voice:
        seed = [self.spec.seed, 0]
        clip, _ = find_sound(spec.sound, self._folder, np.random.default_rng(seed), self._read)
        return Voice(spec, clip, self.spec.robot.yaw, lambda source: self._propagation(source, seed))

    def _as_heard(self, block: Block, ticks: int) -> Block:
        """The block as the stages get it, as far as so many ticks."""
        return self._voice.cleaned(block, ticks) if self._voice else block

    def _notices(self) -> list[Notice]:
        return self._voice.notices if self._voice else []

    def _at_the_ears(self, index: int, own_noise: Array) -> Array:
        return self.images.sum(axis=0) + own_noise + looped(self._noise, index * BLOCK, BLOCK)

    def _unused_name(self, name: str) -> str:
        """A second `alarm` becomes `alarm 2`."""
        taken = {emitter.spec.name for emitter in self.emitters}
        numbered = (f"{name} {number}" for number in itertools.count(2))
        return next(each for each in itertools.chain([name], numbered) if each not in taken)

    def _propagation(self, source: SourceSpec, seed: list[int]) -> Propagation:
        room = self.spec.room
        if room.file:
            return Measured(self._measured_ring(self._folder / room.file, source.elevation))
        if not room.t60:
            return FreeField(self._head, source.elevation)
        shoebox = Shoebox(np.array(room.size), np.array(room.position), room.t60)
        rng = np.random.default_rng(seed)
        return InShoebox(shoebox, self._head, source.distance, self._white, rng, source.elevation)

    def _measured_ring(self, path: Path, elevation: float) -> Responses:
        if elevation not in self._rings:
            self._rings[elevation] = read_sofa(path, elevation)
        if abs(self._rings[elevation].elevation - elevation) > MAX_ELEVATION:
            raise CasaError(f"{path}: was not measured within {MAX_ELEVATION:.0f}° of the elevation {elevation:g}°")
        return self._rings[elevation]

"""The simulated robot's own voice: a small loudspeaker in its chest, which does not turn with the head."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from casa.audio.own_voice import OwnVoice
from casa.conventions import BLOCK, FRAMES, HOPS_IN_A_TICK, RATE, TICK, Array
from casa.hypotheses import Block
from casa.records import Notice
from casa.sim.emitter import Emitter
from casa.sim.rooms import Propagation
from casa.sim.scene import SourceSpec, VoiceSpec

DISTANCE = 0.3
"""Metres from the ears."""
REFERENCE_DB = -20.0
_NEVER = 1e8
"""Seconds."""


class _Wire:
    """The way from the robot's program to the reference."""

    def render(self, dry: Array, azimuth: Array, yaw: Array) -> Array:
        return np.stack([dry, dry])


class Voice:
    """It reaches the ears later than it is played, and distorted. They are cleaned of it as a real robot's are."""

    def __init__(
        self, spec: VoiceSpec, clip: Array, base_yaw: float, new_propagation: Callable[[SourceSpec], Propagation]
    ) -> None:
        self.spec = spec
        # Aiming at the middle of a sample keeps rounding from changing the delay between one span and the next.
        spans = (np.rint(np.array([(0, _NEVER)] if spec.schedule is None else spec.schedule) * RATE) + 0.5) / RATE
        played = SourceSpec(
            sound=spec.sound, azimuth=base_yaw, distance=DISTANCE, schedule=spans.tolist(), pause=spec.pause
        )
        late = played.model_copy(update={"schedule": (spans + round(spec.delay * RATE) / RATE).tolist()})
        distorted = np.tanh(spec.drive * clip / np.abs(clip).max()) if spec.drive else clip
        self._played = Emitter(played, clip, REFERENCE_DB, _Wire)
        self._heard = Emitter(late, distorted, spec.level_db, lambda: new_propagation(late))
        self._cleaner = OwnVoice(has_reference="reference" in spec.tells)
        self.notices: list[Notice] = []
        """The cleaner's, about the present block."""

    def render(self, start: int, yaw: Array) -> Array:
        """[2, BLOCK] at the ears, from the scene's sample `start` on."""
        on_the_wire, _ = self._played.render(start, yaw)
        self._reference = on_the_wire[:1]
        self._samples = np.zeros((2, BLOCK), np.float32)
        self._own_voice = np.zeros(FRAMES, np.bool_)
        self._cleaned_ticks = 0
        self.notices = []
        return self._heard.render(start, yaw)[0]

    def render_again(self, yaw: Array) -> Array:
        """The same block, for another course of the head."""
        return self._heard.render_again(yaw)

    def cleaned(self, block: Block, ticks: int) -> Block:
        """The block that was last rendered, cleaned as far as so many ticks. Each tick is cleaned once."""
        first = self._cleaned_ticks
        self._cleaned_ticks = ticks
        if "speaking" in self.spec.tells and not first and self._reference.any():
            self._cleaner.speaking(True, block.start)
            self._cleaner.speaking(False, block.end)
        rows = [block.samples, self._reference] if "reference" in self.spec.tells else [block.samples]
        samples = slice(first * TICK, ticks * TICK)
        hops = slice(first * HOPS_IN_A_TICK, ticks * HOPS_IN_A_TICK)
        piece = np.vstack([each[:, samples] for each in rows], dtype=np.float32)
        cleaned = self._cleaner.clean(block.index * BLOCK + samples.start, piece, block.yaw[hops.start : hops.stop + 1])
        self._samples[:, samples] = cleaned.samples
        if cleaned.own_voice is not None:
            self._own_voice[hops] = cleaned.own_voice
        self.notices += cleaned.notices
        return replace(block, samples=self._samples.copy(), own_voice=self._own_voice.copy())

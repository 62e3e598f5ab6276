"""One simulated source: its sound, schedule and path."""

import math
from collections.abc import Callable
from copy import copy
from pathlib import Path

import numpy as np

from casa.audio.blocks import HOP_TIMES
from casa.conventions import BLOCK, FRAMES, HOP, RATE, Array, decibels, wrap
from casa.errors import CasaError
from casa.records import TrueSource
from casa.sim.filters import Convolver
from casa.sim.library import read_clip, sounding_power
from casa.sim.rooms import Propagation
from casa.sim.scene import SourceSpec
from casa.sim.synthesis import MAKERS, synthesise

SPOKEN = {path.stem: path for path in sorted((Path(__file__).parent / "sounds").glob("*.ogg"))}
BUILT_IN_SOUNDS = sorted([*MAKERS, *SPOKEN])
DRAG_SPEED = 90.0
"""Degrees a second."""
_FADE = 160
"""Samples in which a source starts, stops or is muted."""
_CLIP_FADE = 16
_ALWAYS = [(0.0, 1e8)]
"""A schedule of three years."""
_SILENT_DB = -100.0
_CALIBRATION_BLOCKS = 24


def find_sound(
    name: str, folder: Path, rng: np.random.Generator, read: Callable[[Path], Array]
) -> tuple[Array, str | None]:
    """A clip, and its class if it is built in. Files are looked for in `folder`."""
    if (key := name.lower()) in BUILT_IN_SOUNDS:
        return read_clip(SPOKEN[key]) if key in SPOKEN else synthesise(key, rng), key
    if not (folder / name).is_file():
        raise CasaError(f"no sound '{name}': give a file or one of {', '.join(BUILT_IN_SOUNDS)}")
    return read(folder / name), None


def _forked(propagation: Propagation) -> Propagation:
    """A copy that rings on by itself. Only its convolvers hold what changes."""
    twin = copy(propagation)
    vars(twin).update({name: copy(part) for name, part in vars(twin).items() if isinstance(part, Convolver)})
    return twin


def _with_pause(clip: Array, seconds: float) -> Array:
    """One round of a source's sound. The clip's ends are faded, or it would click each time."""
    from_the_start = np.arange(len(clip))
    from_an_end = np.minimum(from_the_start, from_the_start[::-1])
    fade = np.minimum(1, from_an_end / _CLIP_FADE).astype(np.float32)
    return np.pad(clip * fade, (0, int(seconds * RATE)))


def _loudest_power(loop: Array) -> np.float64:
    """The mean square of its loudest block, wherever that may begin."""
    energy = np.cumsum(np.resize(loop, len(loop) + BLOCK) ** 2, dtype=float)
    return (energy[BLOCK:] - energy[:-BLOCK]).max() / BLOCK


class Emitter:
    """Plays a clip round and round, as its schedule says, from where its path or a user's hand puts it."""

    def __init__(
        self, spec: SourceSpec, clip: Array, level_db: float, new_propagation: Callable[[], Propagation]
    ) -> None:
        """`spec` has its name and label filled in. `level_db` holds at the ears, from where it starts."""
        self.spec = spec
        self.muted = False
        self._path_times, self._path_azimuths = np.array(spec.path or [(0, spec.azimuth or 0)], float).T
        self._azimuth = float(self._path_azimuths[0])
        """Where it was at the end of the latest block."""
        self._dragged_to: float | None = None
        self._loop = _with_pause(clip, spec.pause)
        self._loop *= self._gain_for(level_db, new_propagation())
        self._loudest = _loudest_power(self._loop)
        self._propagation = new_propagation()
        self._volume = 1.0

    def drag(self, azimuth: float) -> None:
        """Leave the path, and glide to that world azimuth."""
        self._dragged_to = azimuth

    def render(self, start: int, yaw: Array) -> tuple[Array, TrueSource]:
        """The block from sample `start` of the scene: its image [2, BLOCK] at the ears, and its truth."""
        azimuths = self._move(start)
        dry = self._scheduled(start) * self._fade_to_mute()
        self._latest = (_forked(self._propagation), dry, azimuths)
        return self._propagation.render(dry, azimuths, yaw), self._truth(dry, azimuths, yaw)

    def render_again(self, yaw: Array) -> Array:
        """The image of the block that `render` last gave, had the head moved like this."""
        before, dry, azimuths = self._latest
        self._propagation = _forked(before)
        return self._propagation.render(dry, azimuths, yaw)

    def _move(self, start: int) -> Array:
        """[FRAMES + 1] world azimuths through the block."""
        if self._dragged_to is None:
            azimuths = np.interp(start / RATE + HOP_TIMES, self._path_times, self._path_azimuths)
        else:
            reach = DRAG_SPEED * HOP_TIMES
            azimuths = self._azimuth + np.clip(wrap(self._dragged_to - self._azimuth), -reach, reach)
        self._azimuth = float(azimuths[-1])
        return azimuths

    def _scheduled(self, start: int) -> Array:
        """[BLOCK] dry samples. Each span of the schedule starts the clip afresh."""
        dry = np.zeros(BLOCK, np.float32)
        for begin, end in _ALWAYS if self.spec.schedule is None else self.spec.schedule:
            first = int(begin * RATE)
            last = int(end * RATE)
            if first < start + BLOCK and last > start:
                now = np.arange(max(first, start), min(last, start + BLOCK))
                fade = np.minimum(1, np.minimum(now - first, last - 1 - now) / _FADE)
                dry[now - start] = self._loop[(now - first) % len(self._loop)] * fade
        return dry

    def _fade_to_mute(self) -> Array:
        """[BLOCK] gains, which follow `muted` without a click."""
        before = self._volume
        self._volume = 0.0 if self.muted else 1.0
        return np.interp(np.arange(BLOCK), (0, _FADE), (before, self._volume)).astype(np.float32)

    def _truth(self, dry: Array, azimuths: Array, yaw: Array) -> TrueSource:
        middle = float(azimuths[FRAMES // 2])
        activity_db = float(decibels(np.mean(dry**2) / self._loudest))
        return TrueSource(
            name=self.spec.name or "",
            label=self.spec.label,
            azimuth=round(wrap(middle - float(yaw[FRAMES // 2])), 2),
            world_azimuth=round(wrap(middle), 2),
            activity_db=round(max(_SILENT_DB, activity_db), 1),
            muted=self.muted,
        )

    def _gain_for(self, level_db: float, propagation: Propagation) -> float:
        """Measured on the stretch round the clip's peak, with the head facing azimuth 0."""
        length = min(_CALIBRATION_BLOCKS, math.ceil(len(self._loop) / BLOCK)) * BLOCK
        peak = int(np.abs(self._loop).argmax())
        start = max(0, min(peak - length // 2, len(self._loop) - length))
        still = np.zeros(length // HOP + 1)
        image = propagation.render(np.resize(self._loop[start:], length), still + self._azimuth, still)
        return float(10 ** (level_db / 20) / np.sqrt(sounding_power(image)))

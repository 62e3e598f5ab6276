"""One simulated source: its sound, schedule and path."""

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
_FADE = 160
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


class Emitter:
    def __init__(
        self, spec: SourceSpec, clip: Array, level_db: float, new_propagation: Callable[[], Propagation]
    ) -> None:
        """`spec` has its name and label filled in. `level_db` holds at the ears, from where it starts."""
        self.spec, self.muted = spec, False
        self._times, self._azimuths = np.array(spec.path or [(0, spec.azimuth or 0)], float).T
        ramp = np.minimum(1, np.minimum(np.arange(len(clip)), np.arange(len(clip))[::-1]) / 16)
        self._loop = np.pad(clip * ramp.astype(np.float32), (0, int(spec.pause * RATE)))
        self._loop *= self._gain_for(level_db, new_propagation())
        energy = np.cumsum(np.resize(self._loop, len(self._loop) + BLOCK) ** 2, dtype=float)
        self._loudest = (energy[BLOCK:] - energy[:-BLOCK]).max() / BLOCK
        self._propagation, self._volume = new_propagation(), 1.0
        self._azimuth = float(self._azimuths[0])
        self._dragged_to: float | None = None

    def drag(self, azimuth: float) -> None:
        """Leave the path, and glide to that world azimuth."""
        self._dragged_to = azimuth

    def render(self, start: int, yaw: Array) -> tuple[Array, TrueSource]:
        """The block from sample `start` of the scene: its image [2, BLOCK] at the ears, and its truth."""
        if self._dragged_to is None:
            azimuths = np.interp(start / RATE + HOP_TIMES, self._times, self._azimuths)
        else:
            reach = DRAG_SPEED * HOP_TIMES
            azimuths = self._azimuth + np.clip(wrap(self._dragged_to - self._azimuth), -reach, reach)
        self._azimuth = float(azimuths[-1])
        dry, middle = self._dry(start), float(azimuths[FRAMES // 2])
        truth = TrueSource(
            name=self.spec.name or "",
            label=self.spec.label,
            azimuth=round(wrap(middle - float(yaw[FRAMES // 2])), 2),
            world_azimuth=round(wrap(middle), 2),
            activity_db=round(max(-100.0, float(decibels(np.mean(dry**2) / self._loudest))), 1),
            muted=self.muted,
        )
        self._latest = (_forked(self._propagation), dry, azimuths)
        return self._propagation.render(dry, azimuths, yaw), truth

    def render_again(self, yaw: Array) -> Array:
        """The image of the block that `render` last gave, had the head moved like this."""
        before, dry, azimuths = self._latest
        self._propagation = _forked(before)
        return self._propagation.render(dry, azimuths, yaw)

    def _dry(self, start: int) -> Array:
        dry = np.zeros(BLOCK, np.float32)
        for begin, end in [(0, 1e8)] if self.spec.schedule is None else self.spec.schedule:
            first, last = int(begin * RATE), int(end * RATE)
            if first < start + BLOCK and last > start:
                now = np.arange(max(first, start), min(last, start + BLOCK))
                fade = np.minimum(1, np.minimum(now - first, last - 1 - now) / _FADE)
                dry[now - start] = self._loop[(now - first) % len(self._loop)] * fade
        volume, self._volume = self._volume, float(not self.muted)
        return dry * np.interp(np.arange(BLOCK), (0, _FADE), (volume, self._volume)).astype(np.float32)

    def _gain_for(self, level_db: float, propagation: Propagation) -> float:
        """Measured on the stretch round the clip's peak, with the head facing azimuth 0."""
        length = min(_CALIBRATION_BLOCKS, -(-len(self._loop) // BLOCK)) * BLOCK
        start = max(0, min(int(np.abs(self._loop).argmax()) - length // 2, len(self._loop) - length))
        still = np.zeros(length // HOP + 1)
        image = propagation.render(np.resize(self._loop[start:], length), still + self._azimuths[0], still)
        return float(10 ** (level_db / 20) / np.sqrt(sounding_power(image)))

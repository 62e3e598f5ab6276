"""How a source reaches the ears: in free field, in a shoebox room, or by measured responses."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import scipy.fft

from casa.conventions import HOP, RATE, SPEED_OF_SOUND, Array, angle_between, level_equivalent
from casa.engine.compiled import compiled
from casa.heads import TAPS, Head, at_elevation, degree_index
from casa.sim.filters import Convolver
from casa.sim.noise import looped
from casa.spatial.sofa import LEAD, Responses

EARLY_TAPS = 1_000
EARLY_HOPS = 16
"""Early reflections follow source and head every 250 ms; the direct sound does so every hop."""
_EARLY_FFT = 5_120
_SCATTER_SECONDS = (0.004, 0.05)
"""After the direct sound, the span in which mirror reflections give way to a diffuse tail."""
_IMAGES = np.array([n for n in itertools.product(range(-3, 4), repeat=3) if 0 < np.abs(n).sum() <= 3])
"""How often each mirror image is reflected along x, y and z."""
_WALL_CLEARANCE = 0.2
"""Metres that a source keeps from the walls, the floor and the ceiling."""
_WALL_UNEVENNESS = (0.6, 1.3)
"""The range of a random gain of each reflection, which stands for furniture and unlike walls."""
_TAIL_SHARE = 0.8
"""Of the reverberation time. The tail is cut where it has fallen by 48 dB."""
_SABINE = 0.161
"""Seconds a metre: 24 ln 10 / speed of sound."""
_NEPERS_IN_60_DB = 6.91


class Propagation(Protocol):
    """The stateful path from one source to the two ears."""

    def render(self, dry: Array, azimuth: Array, yaw: Array) -> Array:
        """[n] samples to [2, n]. World `azimuth` and `yaw` have n / HOP + 1 values, from edge to edge."""
        ...


class FreeField:
    """The direct sound alone, from `elevation` degrees above the ears."""

    def __init__(self, head: Head, elevation: float = 0.0) -> None:
        self._head = at_elevation(head, elevation)
        self._convolver = Convolver()

    def render(self, dry: Array, azimuth: Array, yaw: Array) -> Array:
        return self._convolver.gliding(dry, self._head.spectra[degree_index(azimuth - yaw)])


class Measured:
    """Measured room responses; the nearest direction is used, with a short fade at each change."""

    def __init__(self, responses: Responses) -> None:
        self._responses = responses
        self._convolver = Convolver()

    def render(self, dry: Array, azimuth: Array, yaw: Array) -> Array:
        nearest = angle_between((azimuth - yaw)[:, None], self._responses.azimuths).argmin(axis=1)
        used = np.unique(nearest)
        gates = (nearest == used[:, None]).astype(np.float32)[..., None]
        faded = gates[:, :-1] + np.diff(gates, axis=1) * (np.arange(HOP, dtype=np.float32) / HOP)
        return self._convolver.mixed(faded.reshape(len(used), -1) * dry, self._responses.impulses[used])


@dataclass(frozen=True)
class Shoebox:
    """A rectangular room. The world's azimuth 0 lies `heading` degrees from its x axis."""

    size: Array
    """[3] metres."""
    listener: Array
    """[3] metres from the corner."""
    t60: float
    heading: float = 0.0
    directivity_db: float = 3.0
    """How much more a source sends towards the listener than on average."""
    treble_decay: float = 0.7
    """The reverberation time at 8 kHz as a share of `t60`."""

    def place(self, azimuth: Array, distance: float, elevation: float = 0.0) -> Array:
        """[n, 3] positions in metres, drawn in where a wall or the ceiling is nearer than `distance`."""
        angle = np.radians(azimuth + self.heading)
        rise = np.full_like(angle, np.radians(elevation))
        direction = np.stack([np.cos(angle) * np.cos(rise), np.sin(angle) * np.cos(rise), np.sin(rise)], axis=-1)
        room_ahead = np.where(direction > 0, self.size - self.listener, self.listener) - _WALL_CLEARANCE
        reach = (room_ahead / (np.abs(direction) + 1e-9)).min(axis=-1, keepdims=True)
        return self.listener + direction * np.minimum(distance, reach)

    @property
    def wall_gain(self) -> float:
        """The amplitude left after one reflection, by Eyring's formula: exp(-0.161 · volume / (2 · area · t60))."""
        x, y, z = self.size
        area = 2 * (x * y + x * z + y * z)
        return float(np.exp(-_SABINE * x * y * z / (area * self.t60) / 2))


class InShoebox:
    """Direct sound, mirror reflections up to third order, and a diffuse tail. The direct gain is 1."""

    def __init__(
        self,
        room: Shoebox,
        head: Head,
        distance: float,
        diffuse: Array,
        rng: np.random.Generator,
        elevation: float = 0.0,
    ) -> None:
        """`diffuse` is white diffuse noise at this head, [2, samples]; the tail is cut from it."""
        self._room = room
        self._head = head
        self._raised_head = at_elevation(head, elevation)
        self._place = partial(room.place, distance=distance, elevation=elevation)
        self._direct, self._early, self._late = Convolver(), Convolver(), Convolver()
        self._wall_gains = room.wall_gain ** np.abs(_IMAGES).sum(axis=1) * rng.uniform(*_WALL_UNEVENNESS, len(_IMAGES))
        self._noise = looped(diffuse, int(rng.integers(diffuse.shape[1])), int(room.t60 * RATE * _TAIL_SHARE) + TAPS)
        self._tail: Array | None = None

    def render(self, dry: Array, azimuth: Array, yaw: Array) -> Array:
        if self._tail is None:
            self._tail = self._diffuse_tail(azimuth[0])
        if np.ptp(azimuth) == 0 and np.ptp(yaw) == 0:
            whole = self._tail.copy()
            whole[:, :EARLY_TAPS] += self._reflections(azimuth[:1], yaw[:1])[0]
            whole[:, :TAPS] += self._raised_head.impulses[degree_index(azimuth[0] - yaw[0])]
            wet = self._late.fixed(dry, whole)
            return wet + self._direct.ring_out(len(dry)) + self._early.ring_out(len(dry))
        knots = scipy.fft.rfft(self._reflections(azimuth[::EARLY_HOPS], yaw[::EARLY_HOPS]), _EARLY_FFT)
        early = self._early.gliding(dry, knots)
        direct = self._direct.gliding(dry, self._raised_head.spectra[degree_index(azimuth - yaw)])
        return direct + early + self._late.fixed(dry, self._tail)

    def _reflections(self, azimuth: Array, yaw: Array) -> Array:
        """[knots, 2, EARLY_TAPS] responses of the mirror images."""
        room = self._room
        source = self._place(azimuth)[:, None]
        images = _IMAGES * room.size + np.where(_IMAGES % 2, room.size - source, source) - room.listener
        direct = np.linalg.norm(source - room.listener, axis=-1)
        path = np.linalg.norm(images, axis=-1)
        delay = (path - direct) / SPEED_OF_SOUND
        gains = self._wall_gains * direct / path * 10 ** (-room.directivity_db / 20)
        gains = gains * np.sqrt(np.interp(delay, _SCATTER_SECONDS, (1, 0)))
        bearing = np.degrees(np.arctan2(images[..., 1], images[..., 0])) - (yaw + room.heading)[:, None]
        elevation = np.degrees(np.arcsin(images[..., 2] / path))
        # A raised image is played from the horizontal direction that has its interaural delay.
        rows = degree_index(level_equivalent(bearing, elevation))
        return _sum_reflections(self._head.impulses, rows, np.rint(delay * RATE).astype(int), gains)

    def _diffuse_tail(self, azimuth: float) -> Array:
        """[2, taps] of noise that decays faster in the treble. Its energy a second is 4π · c · distance² / volume."""
        room = self._room
        noise = self._noise
        distance = np.linalg.norm(self._place(np.array(azimuth)) - room.listener)
        delay = (np.arange(noise.shape[1]) - LEAD) / RATE
        energy = 4 * np.pi * SPEED_OF_SOUND / room.size.prod() / RATE * distance**2
        onset = np.sqrt(energy * np.interp(delay, _SCATTER_SECONDS, (0, 1)) / 10 ** (room.directivity_db / 10))
        decay = -_NEPERS_IN_60_DB * (delay + distance / SPEED_OF_SOUND) / room.t60
        bass = (2 * noise + np.roll(noise, 1, axis=1) + np.roll(noise, -1, axis=1)) / 4
        tail = onset * (bass * np.exp(decay) + (noise - bass) * np.exp(decay / room.treble_decay))
        return np.pad(tail.astype(np.float32), ((0, 0), (0, max(0, EARLY_TAPS - tail.shape[1]))))


@compiled
def _sum_reflections(impulses: Array, rows: Array, delays: Array, gains: Array) -> Array:
    out = np.zeros((len(rows), 2, EARLY_TAPS), np.float32)
    for knot in range(len(rows)):
        for image in range(rows.shape[1]):
            start = delays[knot, image]
            if start + TAPS <= EARLY_TAPS:
                for ear in range(2):
                    target, response = out[knot, ear, start:], impulses[rows[knot, image], ear]
                    for tap in range(TAPS):
                        target[tap] += np.float32(gains[knot, image]) * response[tap]
    return out

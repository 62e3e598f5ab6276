"""A lenient reader of two-ear SOFA files: heads and rooms, one ring of directions at a time."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from casa.conventions import RATE, Array, decibels, wrap
from casa.errors import CasaError
from casa.spatial.sofa_geometry import Ring, nearest_ring

LEAD = 32
"""Samples kept before the first arrival, so that band-limited onsets stay whole."""
MAX_ELEVATION = 15.0
"""Degrees from the horizontal plane within which a ring may stand in for it."""
RATE_RANGE = (4_000, 768_000)
MAX_SECONDS = 30.0
"""Of a response with its delay. A cathedral rings for about 12 s."""
MAX_VALUES = 500_000_000
MAX_DIRECTIONS = 1_000_000
MAX_COMPRESSION = 100
"""Measured responses pack to a half or a tenth of their size. Only a variable that is nearly empty packs further."""
_HARMLESS_BYTES = 50_000_000
_VALUES_AT_ONCE = 20_000_000
_ARRIVAL = 0.2
"""The share of a response's peak at which its sound is taken to arrive."""
_SIDE_MARGIN_DB = 1.0
"""It keeps a frontal set, or a bare pair with no head shadow, as it is labelled."""


@dataclass(frozen=True)
class Responses:
    """Two-ear impulse responses at 16 kHz, with a mean energy of 1 an ear."""

    azimuths: Array
    """[directions], degrees from the nose, ascending."""
    impulses: Array
    """[directions, 2, taps], left ear first."""
    elevation: float = 0.0
    """Degrees above the plane of the nose and the ears."""


def read_sofa(path: Path, elevation: float = 0.0) -> Responses:
    """The ring of directions nearest to `elevation` degrees, from a file of any rate, grid and coordinate type.

    Left and right are checked against the responses.
    """
    import h5py  # slow to import, and the default head does not need it

    if not path.is_file():
        raise CasaError(f"{path}: no such file")
    try:
        with h5py.File(path) as file:
            ring, impulses = _read_ring(file, elevation)
    except CasaError as error:
        raise CasaError(f"{path}: {error}") from error
    except (OSError, KeyError, ValueError, IndexError, TypeError, AttributeError) as error:
        raise CasaError(f"{path}: not a readable SOFA file of impulse responses ({error})") from error
    impulses = _aligned(impulses)
    azimuths = wrap(-ring.azimuths) if _runs_clockwise(ring.azimuths, impulses) else ring.azimuths
    order = np.argsort(azimuths)
    gain = (impulses**2).sum(axis=-1).mean() ** -0.5
    return Responses(azimuths[order], (impulses[order] * gain).astype(np.float32), ring.elevation)


def _read_ring(file: Any, elevation: float) -> tuple[Ring, Array]:
    """A ring, and its responses [directions, 2, taps] at 16 kHz."""
    _require_impulse_responses(file)
    for name in file:
        if name.startswith(("Data.", "Source", "Listener", "Emitter")):
            _require_unpackable(name, file[name])
    data = _Impulses(file)
    rate = _rate(file)
    ring = nearest_ring(file, data.measurements, data.emitters, elevation)
    if elevation == 0 and abs(ring.elevation) > MAX_ELEVATION:
        raise CasaError(f"has no direction within {MAX_ELEVATION:.0f}° of the horizontal plane")
    delays = data.delays(ring)
    seconds = (data.taps + np.ptp(delays)) / rate
    if not seconds <= MAX_SECONDS:
        raise CasaError(f"its responses last {seconds:.0f} s with their delays; the limit is {MAX_SECONDS:.0f} s")
    impulses = _at_our_rate(data, ring, delays, rate)
    if not np.isfinite(impulses).all() or not impulses.any():
        raise CasaError("the impulse responses are all zero or not finite")
    return ring, impulses


def _require_impulse_responses(file: Any) -> None:
    if "Data.IR" in file:
        return
    for variable, kind in (("Data.Real", "transfer functions (TF)"), ("Data.SOS", "filter sections (SOS)")):
        if variable in file:
            raise CasaError(f"holds {kind}, not impulse responses; convert it to the data type FIR")
    raise CasaError("holds no impulse responses (Data.IR)")


def _require_unpackable(name: str, variable: Any) -> None:
    """Judge a variable by its header, before any of it is read."""
    values = max(variable.size, math.prod(variable.chunks or ()))
    unpacked = values * variable.dtype.itemsize
    stored = variable.id.get_storage_size()
    if unpacked > max(_HARMLESS_BYTES, MAX_COMPRESSION * stored):
        sizes = f"from {stored / 1e6:.1f} MB to {unpacked / 1e6:.0f} MB"
        raise CasaError(f"its {name} would unpack {sizes}, which is too large for a measurement")
    if values > MAX_VALUES:
        raise CasaError(f"its {name} holds {values} values; the limit is {MAX_VALUES}")


def _rate(file: Any) -> float:
    rate = float(np.ravel(file["Data.SamplingRate"])[0])
    lowest, highest = RATE_RANGE
    if not lowest <= rate <= highest:
        raise CasaError(f"its sampling rate is {rate:g} Hz, and must be {lowest} to {highest} Hz")
    return rate


class _Impulses:
    """`Data.IR`, whose axes are [measurements, ears, taps]. Room sets add emitters, before or after the taps."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._data = file["Data.IR"]
        shape = self._data.shape
        if len(shape) not in (3, 4) or shape[1] != 2 or 0 in shape:
            raise CasaError(f"expected responses of shape [directions, 2 ears, taps], found {shape}")
        listed = len(file["EmitterPosition"]) if "EmitterPosition" in file else 1
        self._emitters_last = len(shape) == 4 and shape[3] == listed
        self.measurements: int = shape[0]
        self.taps: int = shape[2] if self._emitters_last else shape[-1]
        self.emitters: int = math.prod(shape[2:]) // self.taps
        if self.measurements * self.emitters > MAX_DIRECTIONS:
            raise CasaError(f"has {self.measurements * self.emitters} directions; the limit is {MAX_DIRECTIONS}")

    def read(self, measurements: Array, emitters: Array) -> Array:
        """[n, 2, taps] for n pairs of indices."""
        rows, row_of_each = np.unique(measurements, return_inverse=True)
        values = self._data[rows].swapaxes(2, 3) if self._emitters_last else self._data[rows]
        return values.reshape(len(rows), 2, self.emitters, self.taps)[row_of_each, :, emitters]

    def delays(self, ring: Ring) -> Array:
        """[directions, 2] samples by which the ring's responses start later than they are stored."""
        delays = np.atleast_3d(self._file["Data.Delay"][()] if "Data.Delay" in self._file else 0.0)
        return np.broadcast_to(delays, (self.measurements, 2, self.emitters))[ring.measurements, :, ring.emitters]


def _at_our_rate(data: _Impulses, ring: Ring, delays: Array, rate: float) -> Array:
    """Apply each response's own delay, then resample. A large set is read in parts, to spare memory."""
    delays = delays - delays.min() + round(2 * LEAD * rate / RATE)
    taps = data.taps + 2 * int(delays.max() + 1)
    radians_per_sample = 2 * np.pi * np.fft.rfftfreq(taps)
    at_once = max(1, _VALUES_AT_ONCE // (2 * data.emitters * data.taps))
    resampled = []
    for first in range(0, len(delays), at_once):
        part = slice(first, first + at_once)
        for pair, delay in zip(data.read(ring.measurements[part], ring.emitters[part]), delays[part], strict=True):
            shift = np.exp(-1j * radians_per_sample * delay[:, None])
            delayed = np.fft.irfft(np.fft.rfft(pair, taps) * shift, taps)
            resampled.append([soxr.resample(ear, rate, RATE) for ear in delayed])
    return np.array(resampled)


def _aligned(impulses: Array) -> Array:
    """Drop the travel time that all directions share."""
    magnitudes = np.abs(impulses).max(axis=1)
    arrivals = (magnitudes > _ARRIVAL * magnitudes.max(axis=1, keepdims=True)).argmax(axis=1)
    return impulses[..., max(0, arrivals.min() - LEAD) :]


def _runs_clockwise(azimuths: Array, impulses: Array) -> bool:
    """Whether the left ear is the louder one for sources that the file puts on the right."""
    sideways = np.sin(np.radians(azimuths))
    treble = np.diff(impulses[..., : 4 * LEAD])
    levels = decibels((treble**2).sum(axis=-1))
    return bool(((levels[:, 0] - levels[:, 1]) * sideways).mean() < -_SIDE_MARGIN_DB)

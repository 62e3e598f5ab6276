"""A lenient reader for the horizontal plane of two-ear SOFA files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from casa.conventions import RATE, Array, decibels, wrap
from casa.errors import CasaError

MAX_ELEVATION = 15.0
MAX_VALUES = 500_000_000
LEAD = 32
"""Samples kept before the first arrival, so that band-limited onsets stay whole."""


@dataclass(frozen=True)
class Responses:
    """Two-ear impulse responses at 16 kHz, with a mean energy of 1 an ear."""

    azimuths: Array
    """[directions], degrees from the nose, ascending."""
    impulses: Array
    """[directions, 2, taps], left ear first."""


def read_sofa(path: Path) -> Responses:
    """Read any rate, grid and coordinate type. Left and right are checked against the responses."""
    import h5py  # slow to import, and the default head does not need it

    if not path.is_file():
        raise CasaError(f"{path}: no such file")
    try:
        with h5py.File(path) as file:
            azimuths, impulses, delays, rate = _horizontal_plane(file, path)
    except (OSError, KeyError, ValueError, IndexError) as error:
        raise CasaError(f"{path}: not a readable SOFA file of impulse responses ({error})") from error
    if not np.isfinite(impulses).all() or not impulses.any():
        raise CasaError(f"{path}: the impulse responses are all zero or not finite")
    impulses = _aligned(_at_our_rate(impulses, delays, rate))
    if _runs_clockwise(azimuths, impulses):
        azimuths = wrap(-azimuths)
    order = np.argsort(azimuths)
    gain = (impulses**2).sum(axis=-1).mean() ** -0.5
    return Responses(azimuths[order], (impulses[order] * gain).astype(np.float32))


def _horizontal_plane(file: Any, path: Path) -> tuple[Array, Array, Array, float]:
    """Azimuths [n], responses [n, 2, taps], delays [n, 2] in samples, and the rate."""
    data = file["Data.IR"]
    if data.ndim != 3 or data.shape[1] != 2:
        raise CasaError(f"{path}: expected responses of shape [directions, 2 ears, taps], found {data.shape}")
    if data.size > MAX_VALUES:
        raise CasaError(f"{path}: holds {data.size} values; the limit is {MAX_VALUES}")
    offsets = _cartesian(file["SourcePosition"])
    if "ListenerPosition" in file:
        offsets = offsets - _cartesian(file["ListenerPosition"])
    x, y, z = np.broadcast_to(offsets, (len(data), 3)).T
    distances = np.sqrt(x**2 + y**2 + z**2)
    if not distances.any():
        raise CasaError(f"{path}: holds no source directions (headphone responses, perhaps)")
    azimuths = np.degrees(np.arctan2(y, x))
    if "ListenerView" in file:
        view = _cartesian(file["ListenerView"])
        azimuths = azimuths - np.degrees(np.arctan2(view[:, 1], view[:, 0]))
    elevations = np.abs(np.degrees(np.arctan2(z, np.hypot(x, y))))
    if elevations.min() > MAX_ELEVATION:
        raise CasaError(f"{path}: has no direction within {MAX_ELEVATION:.0f}° of the horizontal plane")
    level = np.flatnonzero(elevations <= elevations.min() + 2)
    farthest_first = level[np.argsort(-distances[level], kind="stable")]
    azimuths = wrap(azimuths.round(2))
    rows = np.sort(farthest_first[np.unique(azimuths[farthest_first], return_index=True)[1]])
    delays = np.broadcast_to(file["Data.Delay"][:] if "Data.Delay" in file else 0.0, (len(data), 2))
    return azimuths[rows], data[rows], delays[rows], float(np.ravel(file["Data.SamplingRate"])[0])


def _cartesian(variable: Any) -> Array:
    """[n, 3] metres from a SOFA position variable of either coordinate type."""
    values = np.asarray(variable, dtype=float).reshape(-1, 3)
    if "spherical" not in str(variable.attrs.get("Type", "")).lower():
        return values
    in_radians = "rad" in str(variable.attrs.get("Units", "")).lower()
    azimuth, elevation = values[:, :2].T if in_radians else np.radians(values[:, :2].T)
    directions = [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    return np.stack(directions, axis=1) * values[:, 2:]


def _at_our_rate(impulses: Array, delays: Array, rate: float) -> Array:
    """Apply each response's own delay, then resample."""
    delays = delays - delays.min() + round(2 * LEAD * rate / RATE)
    taps = impulses.shape[-1] + 2 * int(delays.max() + 1)
    shift = np.exp(-2j * np.pi * np.fft.rfftfreq(taps) * delays[..., None])
    delayed = np.fft.irfft(np.fft.rfft(impulses, taps) * shift, taps).reshape(-1, taps)
    return np.stack([soxr.resample(row, rate, RATE) for row in delayed]).reshape(len(impulses), 2, -1)


def _aligned(impulses: Array) -> Array:
    """Drop the travel time that all directions share."""
    magnitudes = np.abs(impulses).max(axis=1)
    arrivals = (magnitudes > 0.2 * magnitudes.max(axis=1, keepdims=True)).argmax(axis=1)
    return impulses[..., max(0, arrivals.min() - LEAD) :]


def _runs_clockwise(azimuths: Array, impulses: Array) -> bool:
    """Whether the left ear is the louder one for sources that the file puts on the right."""
    sideways = np.sin(np.radians(azimuths))
    levels = decibels((np.diff(impulses[..., : 4 * LEAD]) ** 2).sum(axis=-1))
    # The margin keeps a frontal set, or a bare pair with no head shadow, as it is labelled.
    return bool(((levels[:, 0] - levels[:, 1]) * sideways).mean() < -1)

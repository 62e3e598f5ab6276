"""From the positions in a SOFA file to the directions that its listener heard."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from casa.conventions import Array, wrap
from casa.errors import CasaError

RING_WIDTH = 2.0
"""Degrees of elevation within which directions belong to one ring."""
_AHEAD = np.array([1.0, 0, 0])
_UP = np.array([0.0, 0, 1])
_PERPENDICULAR = 0.1
"""The largest cosine between a view and an up vector that was measured. Many files hold a placeholder."""


@dataclass(frozen=True)
class Ring:
    """Directions of one elevation, each once, and where in the file their responses are."""

    azimuths: Array
    """[directions] degrees from the nose."""
    elevation: float
    measurements: Array
    """[directions] indices."""
    emitters: Array
    """[directions] indices."""


def nearest_ring(file: Any, measurements: int, emitters: int, elevation: float) -> Ring:
    """The ring nearest to `elevation` degrees. Of several responses from one direction, the farthest is taken."""
    listener_axes = _axes(file, "Listener")
    in_the_room = _emitter_positions(file, emitters) - _position(file, "ListenerPosition")[:, None]
    offsets = np.broadcast_to(in_the_room @ listener_axes.swapaxes(1, 2), (measurements, emitters, 3))
    if not np.isfinite(offsets).all():
        raise CasaError("its positions are not finite")
    if not offsets.any():
        raise CasaError("holds no source directions (headphone responses, perhaps)")
    ahead, left, up = offsets.reshape(-1, 3).T
    distances = np.sqrt(ahead**2 + left**2 + up**2)
    azimuths = wrap(np.degrees(np.arctan2(left, ahead)).round(2))
    elevations = np.degrees(np.arctan2(up, np.hypot(ahead, left)))

    # A tilted head has a source in its own plane at two azimuths only, and hears another room there.
    tilts = np.degrees(np.arccos(listener_axes[:, 2, 2].clip(-1, 1)))
    upright = np.broadcast_to(tilts <= tilts.min() + RING_WIDTH, measurements).repeat(emitters)
    misses = np.where(upright, np.abs(elevations - elevation), np.inf)
    same_height = np.abs(elevations - elevations[misses.argmin()]) <= RING_WIDTH
    in_ring = np.flatnonzero(upright & same_height)

    farthest_first = in_ring[np.argsort(-distances[in_ring].round(2), kind="stable")]
    _, first_of_each = np.unique(azimuths[farthest_first], return_index=True)
    chosen = np.sort(farthest_first[first_of_each])
    return Ring(azimuths[chosen], float(elevations[chosen].mean().round(2)), *np.divmod(chosen, emitters))


def _emitter_positions(file: Any, emitters: int) -> Array:
    """[measurements or 1, emitters or 1, 3] metres in the room. SOFA gives them in the source's own axes."""
    source = _position(file, "SourcePosition")[:, None]
    if "EmitterPosition" not in file:
        return source
    variable = file["EmitterPosition"]
    if "harmonics" in _attribute(variable, "Type"):
        raise CasaError("holds spherical harmonics, not responses by direction")
    own = _cartesian(np.atleast_3d(variable[()]).transpose(2, 0, 1), variable)
    if emitters == 1:  # all of them sounded at once
        own = own.mean(axis=1, keepdims=True)
    return source + own @ _axes(file, "Source")


def _position(file: Any, name: str) -> Array:
    """[measurements or 1, 3] metres."""
    return _cartesian(np.reshape(file[name], (-1, 3)), file[name]) if name in file else np.zeros((1, 3))


def _axes(file: Any, owner: str) -> Array:
    """[measurements or 1, 3, 3]: the unit vectors ahead, left and up of the `Listener` or the `Source`."""
    ahead = _unit(_position(file, f"{owner}View"), otherwise=_AHEAD)
    up = _UP
    if f"{owner}View" in file and f"{owner}Up" in file:
        written = np.reshape(file[f"{owner}Up"], (-1, 3))
        measured = _unit(_cartesian(written, file[f"{owner}View"]), otherwise=_UP)  # the two share one type
        if (written != _UP).any() and np.abs((ahead * measured).sum(axis=-1)).max() < _PERPENDICULAR:
            up = measured
    left = _unit(np.cross(up, ahead), otherwise=np.cross(_UP, _AHEAD))
    return np.stack(np.broadcast_arrays(ahead, left, np.cross(ahead, left)), axis=1)


def _unit(vectors: Array, otherwise: Array) -> Array:
    vectors = np.where(vectors.any(axis=-1, keepdims=True), vectors, otherwise)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _cartesian(values: Array, variable: Any) -> Array:
    """[..., 3] metres from `values` in the coordinate type and units of a SOFA variable."""
    values = values.astype(float)
    if "spherical" not in _attribute(variable, "Type"):
        return values
    angles = values[..., :2] if "rad" in _attribute(variable, "Units") else np.radians(values[..., :2])
    radii = values[..., 2:]
    if angles.any() and not radii.any():  # only the directions were written down
        radii = np.ones_like(radii)
    azimuth, elevation = np.moveaxis(angles, -1, 0)
    directions = [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    return np.stack(directions, axis=-1) * radii


def _attribute(variable: Any, name: str) -> str:
    return str(variable.attrs.get(name, "")).lower()

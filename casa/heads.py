"""Heads: what a sound from each whole degree of azimuth looks like at the two ears."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from casa.conventions import FFT_SIZE, RATE, SPEED_OF_SOUND, Array, angle_between, decibels, mirror, wrap
from casa.errors import CasaError
from casa.spatial.sofa import LEAD, Responses, read_sofa

TAPS = 192
MAX_GAP = 45.0
"""Degrees between two measured directions across which responses are still interpolated."""
SPACING_RANGE = (0.03, 0.30)
"""Metres between two bare microphones."""
DEFAULT_HEAD_FILE = Path(__file__).parent / "data" / "kemar.npz"
_RADIANS_PER_SAMPLE = 2 * np.pi * np.fft.rfftfreq(FFT_SIZE)
_FADE_TAPS = 16
_SHADOW = 1.1
"""The least ratio of the near ear's energy to the far ear's, for a sound from the side, that is no rounding error."""
_ALIKE = 0.999
"""The correlation from which one ear's response is a copy of the other's. A 3 cm pair has under 0.1 at the side."""
_DEAD_DB = 40.0
_ALIGNED_BELOW = 0.8
"""Radians a sample, or 2 kHz. Neighbours are aligned by their bass, whose phase is not ambiguous."""
_TRIAL_LAGS = np.linspace(-8, 8, 129)


@dataclass(frozen=True, eq=False)
class Head:
    """Anechoic responses on a one-degree grid."""

    name: str
    impulses: Array
    """[360, 2, TAPS] float32; row i is azimuth i."""
    tells_front_from_back: bool = True
    nearest_ring: Callable[[float], Responses] | None = None
    """Gives the measured responses nearest to an elevation, where the head may have any outside its plane."""

    @cached_property
    def spectra(self) -> Array:
        """[360, 2, 257] complex64 transfer functions."""
        return np.fft.rfft(self.impulses, FFT_SIZE)

    @cached_property
    def has_other_rings(self) -> bool:
        """Whether it was measured at more than one elevation."""
        return self.nearest_ring is not None and self.nearest_ring(90).elevation != self.nearest_ring(-90).elevation

    @property
    def casts_a_shadow(self) -> bool:
        """False for two bare microphones."""
        near, far = (self.impulses[90] ** 2).sum(axis=1)
        return bool(near > _SHADOW * far)


def degree_index(azimuth: Array | float) -> Array:
    """The row of a head's tables that is nearest to each azimuth."""
    return np.rint(azimuth).astype(int) % 360


@cache
def default_head() -> Head:
    """MIT's KEMAR with normal pinnae (Gardner and Martin 1994)."""
    return replace(from_responses("kemar", _default_ring(0)), nearest_ring=_default_ring)


def _default_ring(elevation: float) -> Responses:
    with np.load(DEFAULT_HEAD_FILE) as file:
        nearest = min(file["elevations"].tolist(), key=lambda each: abs(each - elevation))
        return Responses(file[f"azimuths {nearest}"], file[f"impulses {nearest}"], nearest)


def load_head(path: Path) -> Head:
    """A head from a SOFA file. Room responses are cut down to their direct sound."""
    if not path.is_file():
        raise CasaError(f"{path}: no such file")
    return _read_head(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _read_head(path: Path, _modified: int) -> Head:
    return replace(from_responses(str(path), read_sofa(path)), nearest_ring=partial(read_sofa, path))


def bare_pair(spacing: float) -> Head:
    """Two omnidirectional microphones `spacing` metres apart, with nothing between them.

    interaural delay = spacing · sin azimuth / speed of sound
    """
    low, high = SPACING_RANGE
    if not low <= spacing <= high:
        raise CasaError(f"the microphone spacing must be {low} to {high} metres, not {spacing}")
    lead = np.sin(np.radians(np.arange(360))) * spacing / 2 / SPEED_OF_SOUND * RATE
    delays = LEAD + np.stack([-lead, lead], axis=1)
    return Head(f"pair {spacing} m", _impulses(_delay(delays)), tells_front_from_back=False)


def at_elevation(head: Head, elevation: float) -> Head:
    """The head as it hears sounds from `elevation` degrees above its plane.

    Each azimuth takes, from the nearest measured ring, the direction that has its lateral angle:
    cos(ring's elevation) · sin(taken) = cos(elevation) · sin(azimuth). For a bare pair that is exact.
    """
    if not elevation:
        return head
    impulses, measured_at = _whole_ring(head, round(elevation / 10) * 10)
    azimuths = np.arange(360.0)
    sines = np.sin(np.radians(azimuths)) * np.cos(np.radians(elevation)) / np.cos(np.radians(measured_at))
    in_front = np.degrees(np.arcsin(sines.clip(-1, 1)))
    taken = np.where(angle_between(azimuths, 0) <= 90, in_front, mirror(in_front))
    return Head(head.name, impulses[degree_index(taken)], head.tells_front_from_back)


@lru_cache(maxsize=256)
def _whole_ring(head: Head, elevation: int) -> tuple[Array, float]:
    """Responses [360, 2, TAPS] from as near to the elevation as the head has a whole circle, and their elevation."""
    ring = head.nearest_ring(elevation) if head.nearest_ring and head.has_other_rings else None
    if ring is None or _widest_gap(ring.azimuths) > MAX_GAP:
        return head.impulses, 0.0
    return _interpolated(ring.azimuths, ring.impulses[..., :TAPS]), ring.elevation


def from_responses(name: str, responses: Responses) -> Head:
    """Complete a half circle by symmetry, and interpolate between the measured directions."""
    azimuths = responses.azimuths
    impulses = responses.impulses[..., :TAPS]
    azimuths, impulses = _filled(azimuths, impulses, wrap(-azimuths), impulses[:, ::-1])
    measured_all_round = _widest_gap(azimuths) <= MAX_GAP
    azimuths, impulses = _filled(azimuths, impulses, mirror(azimuths), impulses)
    if _widest_gap(azimuths) > MAX_GAP:
        raise CasaError(
            f"{name}: has {len(responses.azimuths)} horizontal direction(s); "
            f"a head needs half a circle in steps of at most {MAX_GAP:.0f}°"
        )
    _require_two_ears(name, responses.impulses[..., :TAPS])
    return Head(name, _interpolated(azimuths, impulses), measured_all_round)


def _require_two_ears(name: str, impulses: Array) -> None:
    """Directions can only be told if the difference between the ears changes with them."""
    energies = (impulses**2).sum(axis=-1)
    imbalance_db = decibels(energies[:, 0].sum()) - decibels(energies[:, 1].sum())
    if abs(imbalance_db) > _DEAD_DB:
        raise CasaError(f"{name}: its {'right' if imbalance_db > 0 else 'left'} ear is silent")
    left, right = np.fft.rfft(impulses, FFT_SIZE).swapaxes(0, 1)
    # These two products are equal where a direction has the first one's ratio of left to right.
    own, first = left * right[0], right * left[0]
    difference = (np.abs(own - first) ** 2).sum() / (np.abs(own) ** 2 + np.abs(first) ** 2).sum()
    if not difference > 1 - _ALIKE:
        raise CasaError(f"{name}: its two ears are alike in every direction, so it cannot tell directions apart")


def _widest_gap(azimuths: Array) -> float:
    ordered = np.sort(azimuths)
    return float(np.diff(ordered, append=ordered[0] + 360).max())


def _filled(azimuths: Array, impulses: Array, more_azimuths: Array, more: Array) -> tuple[Array, Array]:
    """Add the directions that are missing, if the circle has a hole."""
    if _widest_gap(azimuths) <= MAX_GAP:
        return azimuths, impulses
    new = angle_between(more_azimuths[:, None], azimuths).min(axis=1) > 1
    return np.r_[azimuths, more_azimuths[new]], np.concatenate([impulses, more[new]])


def _delay(samples: Array) -> Array:
    return np.exp(-1j * _RADIANS_PER_SAMPLE * samples[..., None])


def _impulses(spectra: Array) -> Array:
    fade_out = np.minimum(1, np.arange(TAPS, 0, -1) / _FADE_TAPS)
    return (np.fft.irfft(spectra)[..., :TAPS] * fade_out).astype(np.float32)


def _interpolated(azimuths: Array, impulses: Array) -> Array:
    """Neighbours are aligned in time before they are blended, or the blend would be a comb filter."""
    order = np.argsort(azimuths % 360)
    known = azimuths[order] % 360
    spectra = np.fft.rfft(impulses[order], FFT_SIZE)
    following = np.roll(spectra, -1, axis=0)
    cross = following * spectra.conj() / (1 + (_RADIANS_PER_SAMPLE / _ALIGNED_BELOW) ** 2)
    lags = _TRIAL_LAGS[(cross @ _delay(-_TRIAL_LAGS).T).real.argmax(axis=-1)]
    position = np.interp(np.arange(360), np.r_[known[-1] - 360, known, known[0] + 360], range(-1, len(known) + 1))
    before = np.floor(position).astype(int)
    share = (position - before)[:, None, None]
    blend = (1 - share) * spectra[before] + share * (following * _delay(-lags))[before]
    return _impulses(blend * _delay(share[..., 0] * lags[before]))

"""Heads: what a sound from each whole degree of azimuth looks like at the two ears."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np

from casa.conventions import FFT_SIZE, RATE, SPEED_OF_SOUND, Array, angle_between, mirror, wrap
from casa.errors import CasaError
from casa.spatial.sofa import LEAD, Responses, read_sofa

TAPS = 192
MAX_GAP = 45.0
SPACING_RANGE = (0.05, 0.30)
DEFAULT_HEAD_FILE = Path(__file__).parent / "data" / "kemar.npz"
_RADIANS_PER_SAMPLE = 2 * np.pi * np.fft.rfftfreq(FFT_SIZE)


@dataclass(frozen=True, eq=False)
class Head:
    """Anechoic responses on a one-degree grid."""

    name: str
    impulses: Array
    """[360, 2, TAPS] float32; row i is azimuth i."""
    tells_front_from_back: bool = True

    @cached_property
    def spectra(self) -> Array:
        """[360, 2, 257] complex64 transfer functions."""
        return np.fft.rfft(self.impulses, FFT_SIZE)

    @property
    def casts_a_shadow(self) -> bool:
        """False for two bare microphones."""
        near, far = (self.impulses[90] ** 2).sum(axis=1)
        return bool(near > 1.1 * far)


def degree_index(azimuth: Array | float) -> Array:
    """The row of a head's tables that is nearest to each azimuth."""
    return np.rint(azimuth).astype(int) % 360


@cache
def default_head() -> Head:
    """MIT's KEMAR with normal pinnae (Gardner and Martin 1994)."""
    with np.load(DEFAULT_HEAD_FILE) as file:
        return from_responses("kemar", Responses(file["azimuths"], file["impulses"]))


def load_head(path: Path) -> Head:
    """A head from a SOFA file. Room responses are cut down to their direct sound."""
    return _read_head(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _read_head(path: Path, _modified: int) -> Head:
    return from_responses(str(path), read_sofa(path))


def bare_pair(spacing: float) -> Head:
    """Two omnidirectional microphones `spacing` metres apart, with nothing between them."""
    low, high = SPACING_RANGE
    if not low <= spacing <= high:
        raise CasaError(f"the microphone spacing must be {low} to {high} metres, not {spacing}")
    lead = np.sin(np.radians(np.arange(360))) * spacing / 2 / SPEED_OF_SOUND * RATE
    delays = LEAD + np.stack([-lead, lead], axis=1)
    return Head(f"pair {spacing} m", _impulses(_delay(delays)), tells_front_from_back=False)


def from_responses(name: str, responses: Responses) -> Head:
    """Complete a half circle by symmetry, and interpolate between the measured directions."""
    azimuths, impulses = responses.azimuths, responses.impulses[..., :TAPS]
    azimuths, impulses = _filled(azimuths, impulses, wrap(-azimuths), impulses[:, ::-1])
    measured_all_round = _widest_gap(azimuths) <= MAX_GAP
    azimuths, impulses = _filled(azimuths, impulses, mirror(azimuths), impulses)
    if _widest_gap(azimuths) > MAX_GAP:
        raise CasaError(
            f"{name}: has {len(responses.azimuths)} horizontal direction(s); "
            f"a head needs half a circle in steps of at most {MAX_GAP:.0f}°"
        )
    return Head(name, _interpolated(azimuths, impulses), measured_all_round)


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
    fade_out = np.minimum(1, np.arange(TAPS, 0, -1) / 16)
    return (np.fft.irfft(spectra)[..., :TAPS] * fade_out).astype(np.float32)


def _interpolated(azimuths: Array, impulses: Array) -> Array:
    """Neighbours are aligned in time before they are blended, or the blend would be a comb filter."""
    order = np.argsort(azimuths % 360)
    known, spectra = azimuths[order] % 360, np.fft.rfft(impulses[order], FFT_SIZE)
    following = np.roll(spectra, -1, axis=0)
    trial_lags = np.arange(-8, 8.01, 0.125)
    cross = following * spectra.conj() / (1 + (_RADIANS_PER_SAMPLE / 0.8) ** 2)
    lags = trial_lags[(cross @ _delay(-trial_lags).T).real.argmax(axis=-1)]
    position = np.interp(np.arange(360), np.r_[known[-1] - 360, known, known[0] + 360], range(-1, len(known) + 1))
    before = np.floor(position).astype(int)
    share = (position - before)[:, None, None]
    blend = (1 - share) * spectra[before] + share * (following * _delay(-lags))[before]
    return _impulses(blend * _delay(share[..., 0] * lags[before]))

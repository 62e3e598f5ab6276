"""Onset strength and the 14 spectral features of the Two!Ears front end, both from the power ratemap."""

from collections.abc import Sequence

import numpy as np

from casa.conventions import Array, decibels
from casa.knowledge_sources.front_end.gammatone import centre_frequencies

SPECTRAL_FEATURE_NAMES = (
    "centroid",
    "crest",
    "spread",
    "entropy",
    "brightness",
    "high-frequency content",
    "decrease",
    "flatness",
    "flux",
    "kurtosis",
    "skewness",
    "irregularity",
    "roll-off",
    "variation",
)
ONSET_LIMIT_DB = 30
BRIGHT_ABOVE_HZ = 1500
ROLL_OFF_SHARE = 0.8
_TINY = 1e-15
_LOG_FLOOR = 1e-300
_ROLL_OFF_FLOOR = 1e-10
"""These three keep the features of silence finite."""


class Predecessors:
    """The frame before each frame, across chunks. The very first frame is its own."""

    def __init__(self) -> None:
        self._last: Array | None = None

    def of(self, frames: Array) -> Array:
        """[frames, ...]: the same frames, one step later."""
        joined = np.concatenate([frames[:1] if self._last is None else self._last, frames])
        self._last = joined[-1:] if len(joined) else None
        return joined[: len(frames)]


def onset_strength(power: Array, before: Array) -> Array:
    """The rise in dB, 0 to 30, of each unit over the frame before."""
    return (decibels(power) - decibels(before)).clip(0, ONSET_LIMIT_DB)


def spectral_features(power: Array, before: Array, centres: Sequence[float] | None = None) -> Array:
    """[frames, bands, ears] to [frames, 14, ears]. Without their `centres`, the bands span the default range."""
    now, before = (np.ascontiguousarray(each.swapaxes(1, 2), float) for each in (power, before))
    bands = now.shape[-1]
    hertz = centre_frequencies(bands) if centres is None else np.array(centres)
    total = now.sum(axis=-1)
    mean = total / bands
    shares = now / (total[..., None] + _TINY)
    level_db = 10 * np.log10(now + _TINY)
    standard = (now - mean[..., None]) / (now.std(axis=-1, ddof=1, keepdims=True) + _TINY)
    cubes = standard * standard * standard
    centroid_hz = shares @ hertz
    spread_hz = np.sqrt(np.vecdot((hertz - centroid_hz[..., None]) ** 2, shares))
    rolled_off = (now + _ROLL_OFF_FLOOR).cumsum(axis=-1) > ROLL_OFF_SHARE * total[..., None]
    norms = np.linalg.norm(now, axis=-1) * np.linalg.norm(before, axis=-1)
    features = {
        "centroid": centroid_hz / hertz[-1],
        "crest": now.max(axis=-1) / (mean + _TINY),
        "spread": spread_hz / hertz[-1],
        "entropy": -np.vecdot(shares, np.log(shares + _TINY)) / np.log(bands),
        "brightness": shares @ (hertz > BRIGHT_ABOVE_HZ),
        "high-frequency content": shares @ hertz**2,
        "decrease": (now[..., 1:] - now[..., :1]) @ (1 / np.arange(1, bands)) / (now[..., 1:].sum(axis=-1) + _TINY),
        "flatness": np.exp(np.log(now + _LOG_FLOOR).mean(axis=-1)) / (mean + _TINY),
        "flux": _rms(level_db - 10 * np.log10(before + _TINY)),
        "kurtosis": np.vecdot(cubes, standard) / bands - 3,
        "skewness": cubes.mean(axis=-1),
        "irregularity": _rms(np.diff(level_db)),
        "roll-off": hertz[rolled_off.argmax(axis=-1)] / hertz[-1],
        "variation": 1 - np.vecdot(now, before) / (norms + _TINY),
    }
    return np.stack([features[name] for name in SPECTRAL_FEATURE_NAMES], axis=1, dtype=np.float32)


def _rms(values: Array) -> Array:
    return np.sqrt(np.vecdot(values, values) / values.shape[-1])

"""Onset strength and the 14 spectral features of the Two!Ears front end, both from the power ratemap."""

import numpy as np

from casa.conventions import Array, decibels
from casa.knowledge_sources.front_end.gammatone import centre_frequencies

_TINY = 1e-15


class Predecessors:
    """The frame before each frame, across chunks. The very first frame is its own."""

    def __init__(self) -> None:
        self._last: Array | None = None

    def of(self, frames: Array) -> Array:
        joined = np.concatenate([frames[:1] if self._last is None else self._last, frames])
        self._last = joined[-1:] if len(joined) else None
        return joined[: len(frames)]


def onset_strength(power: Array, before: Array) -> Array:
    """The rise in dB, 0 to 30, of each unit over the frame before."""
    return (decibels(power) - decibels(before)).clip(0, 30)


def spectral_features(power: Array, before: Array) -> Array:
    """[frames, bands, ears] to [frames, 14, ears], in the order of `hypotheses.SpectralFeatures`."""
    now, before = (np.ascontiguousarray(each.swapaxes(1, 2), float) for each in (power, before))
    bands = now.shape[-1]
    hertz, total = centre_frequencies(bands), now.sum(axis=-1)
    mean, shares = total / bands, now / (total[..., None] + _TINY)
    centroid, level = shares @ hertz, 10 * np.log10(now + _TINY)
    standard = (now - mean[..., None]) / (now.std(axis=-1, ddof=1, keepdims=True) + _TINY)
    cubes = standard * standard * standard
    norms = np.linalg.norm(now, axis=-1) * np.linalg.norm(before, axis=-1)
    features = [
        centroid / hertz[-1],
        now.max(axis=-1) / (mean + _TINY),
        np.sqrt(np.vecdot((hertz - centroid[..., None]) ** 2, shares)) / hertz[-1],
        -np.vecdot(shares, np.log(shares + _TINY)) / np.log(bands),
        shares @ (hertz > 1500),
        shares @ hertz**2,
        (now[..., 1:] - now[..., :1]) @ (1 / np.arange(1, bands)) / (now[..., 1:].sum(axis=-1) + _TINY),
        np.exp(np.log(now + 1e-300).mean(axis=-1)) / (mean + _TINY),
        _rms(level - 10 * np.log10(before + _TINY)),
        np.vecdot(cubes, standard) / bands - 3,
        cubes.mean(axis=-1),
        _rms(np.diff(level)),
        hertz[((now + 1e-10).cumsum(axis=-1) > 0.8 * total[..., None]).argmax(axis=-1)] / hertz[-1],
        1 - np.vecdot(now, before) / (norms + _TINY),
    ]
    return np.stack(features, axis=1, dtype=np.float32)


def _rms(values: Array) -> Array:
    return np.sqrt(np.vecdot(values, values) / values.shape[-1])

"""Samples as programs hand them over: floats or PCM integers, in arrays or lists."""

import numpy as np
from numpy.typing import ArrayLike

from casa.conventions import Array
from casa.errors import CasaError

MOST_CHANNELS = 64
"""An array of two or three rows and more columns than this is taken to be transposed."""


def as_float(samples: ArrayLike) -> Array:
    """[n, channels] with the full scale at 1."""
    try:
        chunk = np.asarray(samples)
    except ValueError as error:
        raise CasaError("samples must be [n, 2 channels], but their rows differ in length") from error
    if chunk.ndim != 2:
        raise CasaError(f"samples must be [n, 2 channels], not {list(chunk.shape)}")
    if chunk.shape[0] in (2, 3) and chunk.shape[1] > MOST_CHANNELS:
        raise CasaError(f"samples must be [n, 2 channels], not {list(chunk.shape)}; transpose them")
    if chunk.dtype.kind == "f":
        return chunk
    if chunk.dtype.kind not in "iu" or chunk.dtype == np.uint64:
        raise CasaError(f"samples must be floats or PCM integers, not {chunk.dtype}")
    # No audio has 64 bits: numpy makes them of Python's integers, which nearly always come from 16-bit samples.
    pcm_type = np.dtype(np.int16) if chunk.dtype.itemsize == 8 else chunk.dtype
    limits = np.iinfo(pcm_type)
    if chunk.size and not limits.min <= chunk.min() <= chunk.max() <= limits.max:
        raise CasaError(
            "integer lists and int64 are read as 16-bit samples, but these are larger; give int32 or floats"
        )
    return full_scale_at_one(chunk.astype(pcm_type, copy=False))


def full_scale_at_one(samples: Array) -> Array:
    """PCM integers, whose full scale is their type's limits, as float32. Floats stay as they are."""
    if samples.dtype.kind == "f":
        return samples
    limits = np.iinfo(samples.dtype)
    middle = (limits.min + limits.max + 1) / 2
    full_scale = (limits.max - limits.min + 1) / 2
    return (samples.astype(np.float32) - middle) / full_scale


def as_mono(samples: ArrayLike) -> Array:
    """[n] from [n] or [n, channels], with the full scale at 1."""
    given = np.asarray(samples)
    if given.ndim not in (1, 2) or given.shape[1:] > (MOST_CHANNELS,):
        raise CasaError(f"playback must be [n] or [n, channels], not {list(given.shape)}")
    return as_float(given[:, None] if given.ndim == 1 else given).mean(axis=1)

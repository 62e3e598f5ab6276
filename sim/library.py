"""Dry sounds, and the onset files beside them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from casa.audio.files import open_sound
from casa.conventions import RATE, Array
from casa.errors import CasaError
from casa.storage.tables import read_spans

SPLITS = ("train", "valid", "test")
UNKNOWN = "general"
"""The class of sounds that have no class: they are localized but get no label."""
MAX_CLIP_SECONDS = 3_600
_FADE = 32
"""Samples at each end of an event, so that the gate does not click."""
_SOUNDING_RANGE_DB = 15


@dataclass(frozen=True)
class Entry:
    """One file of a collection."""

    path: Path
    label: str
    """A sound's class; `head` or `room` for responses."""
    split: str
    subtype: str = ""
    group: str = ""
    """Names the source recording. Files of one group are in one split."""
    licence: str = ""

    @property
    def non_commercial(self) -> bool:
        """Whether the licence forbids commercial use."""
        return "-NC" in self.licence.upper()


def read_clip(path: Path) -> Array:
    """Any sound file as [n] float32 at 16 kHz: the mean of its channels."""
    sound = open_sound(path)
    if sound.frames > MAX_CLIP_SECONDS * sound.rate:
        raise CasaError(f"{path}: a source's sound may last {MAX_CLIP_SECONDS} s at most")
    pieces = [chunk.mean(axis=1) for chunk in sound.chunks()]
    clip = np.concatenate(pieces or [np.zeros(0, np.float32)])
    if not np.isfinite(clip).all() or not clip.any():
        raise CasaError(f"{path}: is empty, silent or not finite")
    return clip if sound.rate == RATE else soxr.resample(clip, sound.rate, RATE)


def onset_file(path: Path) -> Path | None:
    """`NAME.wav.txt` as in NIGENS, or `NAME.txt` as Audacity writes it."""
    return next((each for each in (Path(f"{path}.txt"), path.with_suffix(".txt")) if each.is_file()), None)


def read_events(path: Path) -> Array:
    """A clip with silence outside the events of its onset file, so that its level tells where they are."""
    clip = read_clip(path)
    onsets = onset_file(path)
    if not onsets:
        return clip
    gate = np.zeros_like(clip)
    for onset, offset in read_spans(onsets):
        if onset * RATE >= len(clip):
            raise CasaError(f"{onsets}: an event starts at {onset:g} s, but the sound lasts {len(clip) / RATE:g} s")
        event = gate[round(onset * RATE) : round(offset * RATE)]
        edges = np.minimum(np.arange(len(event)) + 1, np.arange(len(event), 0, -1)) / _FADE
        np.maximum(event, edges.clip(max=1), out=event)
    gated = clip * gate
    sounding = np.flatnonzero(gated)
    if not len(sounding):
        raise CasaError(f"{onsets}: names no event, or only silence")
    return gated[sounding[0] : sounding[-1] + 1]


def sounding_power(signal: Array, window: int = RATE // 2) -> float:
    """The mean square of [..., n] samples over the windows within 15 dB of the loudest. It is never 0."""
    squares = (signal**2).reshape(-1, signal.shape[-1]).mean(axis=0)
    powers = np.add.reduceat(squares, np.arange(0, len(squares), window)) / min(window, len(squares))
    threshold = powers.max() * 10 ** (-_SOUNDING_RANGE_DB / 10)
    return float(powers[powers >= threshold].mean()) + 1e-20

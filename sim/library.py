"""Dry sounds, and the onset files beside them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from casa.conventions import RATE, Array
from casa.errors import CasaError
from casa.storage.tables import read_spans

SPLITS = ("train", "valid", "test")
UNKNOWN = "general"
"""The class of sounds that have no class: they are localized but get no label."""
MAX_CLIP_SECONDS = 3_600
_FADE = 32


@dataclass(frozen=True)
class Entry:
    """One file of a collection."""

    path: Path
    label: str
    """A sound's class; `head` or `room` for responses."""
    split: str
    subtype: str = ""
    group: str = ""
    licence: str = ""

    @property
    def non_commercial(self) -> bool:
        return "-NC" in self.licence.upper()


def read_clip(path: Path) -> Array:
    """Any sound file as 16 kHz mono float32."""
    if not path.is_file():
        raise CasaError(f"{path}: no such file")
    try:
        with soundfile.SoundFile(path) as file:
            if file.frames > MAX_CLIP_SECONDS * file.samplerate:
                raise CasaError(f"{path}: a source's sound may last {MAX_CLIP_SECONDS} s at most")
            clip = file.read(dtype="float32", always_2d=True).mean(axis=1)
    except soundfile.LibsndfileError as error:
        raise CasaError(f"{path}: not a sound file that can be read ({error.error_string})") from error
    if not np.isfinite(clip).all() or not clip.any():
        raise CasaError(f"{path}: is empty, silent or not finite")
    return clip if file.samplerate == RATE else soxr.resample(clip, file.samplerate, RATE)


def onset_file(path: Path) -> Path | None:
    """`NAME.wav.txt` as in NIGENS, or `NAME.txt` as Audacity writes it."""
    return next((each for each in (Path(f"{path}.txt"), path.with_suffix(".txt")) if each.is_file()), None)


def read_events(path: Path) -> Array:
    """A clip with silence outside the events of its onset file, so that its level tells where they are."""
    clip = read_clip(path)
    if not (onsets := onset_file(path)):
        return clip
    gate = np.zeros_like(clip)
    for onset, offset in read_spans(onsets):
        if onset * RATE >= len(clip):
            raise CasaError(f"{onsets}: an event starts at {onset:g} s, but the sound lasts {len(clip) / RATE:g} s")
        event = gate[round(onset * RATE) : round(offset * RATE)]
        edges = np.minimum(np.arange(len(event)) + 1, np.arange(len(event), 0, -1)) / _FADE
        np.maximum(event, edges.clip(max=1), out=event)
    if not len(sounding := np.flatnonzero(clip * gate)):
        raise CasaError(f"{onsets}: names no event, or only silence")
    return (clip * gate)[sounding[0] : sounding[-1] + 1]


def sounding_power(signal: Array, window: int = RATE // 2) -> float:
    """The mean square of [..., n] samples over the windows within 15 dB of the loudest."""
    squares = (signal**2).reshape(-1, signal.shape[-1]).mean(axis=0)
    powers = np.add.reduceat(squares, np.arange(0, len(squares), window)) / min(window, len(squares))
    return float(powers[powers >= powers.max() * 10**-1.5].mean()) + 1e-20

"""Collections of dry sounds, heads and rooms, as described by their manifests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from casa.conventions import RATE, Array
from casa.errors import CasaError
from casa.tables import read_table

SPLITS = ("train", "valid", "test")
UNKNOWN = "general"
"""The class of sounds that have no class: they are localized but get no label."""
MAX_CLIP_SECONDS = 3_600


@dataclass(frozen=True)
class Entry:
    """One row of a manifest."""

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


def read_manifest(folder: Path, label_column: str = "class") -> list[Entry]:
    """The rows of `folder/manifest.csv`. A group of clips from one source may not span two splits."""
    manifest = folder / "manifest.csv"
    if not manifest.is_file():
        raise CasaError(f"{folder}: has no manifest.csv")
    entries, split_of_group = [], dict[str, str]()
    for line, row in read_table(manifest, ["path", label_column, "split"]):
        split, group, label = row["split"].lower(), row.get("group") or row["path"], row[label_column].lower()
        path = folder / row["path"].replace("\\", "/")
        if split not in SPLITS:
            raise CasaError(f"{manifest}, line {line}: split '{split}' is not one of {', '.join(SPLITS)}")
        if split_of_group.setdefault(group, split) != split:
            raise CasaError(f"{manifest}, line {line}: the group '{group}' is in two splits")
        if not label or not path.is_file():
            raise CasaError(f"{manifest}, line {line}: needs a {label_column} and an existing file ({path})")
        entries.append(Entry(path, label, split, row.get("subtype", ""), group, row.get("licence", "")))
    return entries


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


def sounding_power(signal: Array, window: int = RATE // 2) -> float:
    """The mean square of [..., n] samples over the windows within 15 dB of the loudest."""
    squares = (signal**2).reshape(-1, signal.shape[-1]).mean(axis=0)
    powers = np.add.reduceat(squares, np.arange(0, len(squares), window)) / min(window, len(squares))
    return float(powers[powers >= powers.max() * 10**-1.5].mean()) + 1e-20

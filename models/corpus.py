"""The sounds, heads and rooms of one split, loaded on demand."""

from collections import Counter
from functools import cached_property
from pathlib import Path

import numpy as np
import soxr

from casa.conventions import RATE, Array
from casa.errors import CasaError
from casa.heads import SPACING_RANGE, TAPS, Head, bare_pair, default_head, from_responses, load_head
from casa.sim.library import Entry, read_clip, read_manifest
from casa.sim.noise import diffuse_noise
from casa.sofa import Responses, read_sofa


class Corpus:
    """`spatial` may be left out; the default head and simulated rooms then stand in."""

    def __init__(self, sounds: Path, spatial: Path | None, split: str, non_commercial: bool = True) -> None:
        def wanted(entry: Entry) -> bool:
            return entry.split == split and (non_commercial or not entry.non_commercial)

        self.split = split
        self.entries = list(filter(wanted, read_manifest(sounds)))
        if not self.entries:
            raise CasaError(f"{sounds}: has no sounds in the split '{split}'")
        self.by_label: dict[str, list[Entry]] = {}
        for entry in self.entries:
            self.by_label.setdefault(entry.label, []).append(entry)
        self._group_sizes = Counter((entry.label, entry.group) for entry in self.entries)
        self._spatial = list(filter(wanted, read_manifest(spatial, "kind"))) if spatial else []
        self._clips: dict[Path, Array] = {}
        self._noises: dict[tuple[Head, int], Array] = {}

    def pick(self, label: str, rng: np.random.Generator) -> Entry:
        """Clips of a large group are picked less often, so that no single source dominates its class."""
        entries = self.by_label[label]
        candidates = [entries[index] for index in rng.integers(len(entries), size=2)]
        return min(candidates, key=lambda entry: self._group_sizes[label, entry.group])

    def clip(self, entry: Entry) -> Array:
        if entry.path not in self._clips:
            self._clips[entry.path] = read_clip(entry.path)
        return self._clips[entry.path]

    def files(self, kind: str) -> list[Path]:
        """The SOFA files of the kind `head` or `room`."""
        return [entry.path for entry in self._spatial if entry.label == kind]

    @cached_property
    def full_circle_files(self) -> list[Path]:
        return [path for path in self.files("head") if load_head(path).tells_front_from_back]

    @cached_property
    def heads(self) -> list[Head]:
        return [load_head(path) for path in self.full_circle_files] or [default_head()]

    @cached_property
    def resized_heads(self) -> list[Head]:
        """Each measured head made smaller and larger, and mirrored."""
        azimuths = np.arange(0.0, 360, 5)
        heads = []
        for index, head in enumerate(self.heads):
            for size in (0.86 + index % 4 * 0.03, 1.04 + index % 3 * 0.02):
                columns = head.impulses[::5, ::-1].reshape(-1, TAPS).T
                impulses = soxr.resample(columns, RATE, RATE * size).T.reshape(len(azimuths), 2, -1)
                heads.append(from_responses(f"{head.name} x {size}", Responses(-azimuths, impulses)))
        return heads

    @cached_property
    def pairs(self) -> list[Head]:
        return [bare_pair(float(spacing)) for spacing in np.linspace(*SPACING_RANGE, 12)]

    @cached_property
    def rooms(self) -> list[Responses]:
        return [read_sofa(path) for path in self.files("room")]

    def white_diffuse_noise(self, head: Head, rng: np.random.Generator) -> Array:
        """[2, samples] from one of three fields at that head, from even to lopsided."""
        field = int(rng.integers(3))
        if (head, field) not in self._noises:
            own_rng = np.random.default_rng(rng.integers(2**32))
            self._noises[head, field] = diffuse_noise(head, 5 * RATE, own_rng, unevenness=0.6 * field)
        return self._noises[head, field]

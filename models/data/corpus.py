"""The sounds, heads and rooms of one split, loaded on demand."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import soxr

from casa.conventions import RATE, Array
from casa.errors import CasaError
from casa.heads import SPACING_RANGE, TAPS, Head, bare_pair, default_head, from_responses, load_head
from casa.models.data.kinds import family_of
from casa.models.data.layouts import read_manifest, read_sounds
from casa.sim.library import UNKNOWN, Entry, read_events
from casa.sim.noise import diffuse_noise
from casa.spatial.sofa import Responses, read_sofa

EVENNESS = 0.3
"""A family of sounds is drawn in proportion to this power of its number of clips."""
ODD_EVENNESS = 0.55
"""The same for the clips that belong to no family, which are far more varied."""
PAIRS = 46
"""Bare pairs, in steps of 6 mm."""


@dataclass(frozen=True)
class Data:
    """Where the sounds are, and the heads and rooms. Without these, the default head and simulated rooms stand in."""

    sounds: Path
    spatial: Path | None = None

    def corpus(self, split: str, non_commercial: bool = True, classes: Collection[str] = ()) -> Corpus:
        """A subtype that is named among the `classes` becomes a class of its own."""
        entries = read_sounds(self.sounds)
        promoted = set(classes) - {entry.label for entry in entries}
        if not (entries := [entry for entry in entries if entry.split == split]):
            raise CasaError(f"{self.sounds}: has no sounds in the split '{split}'")
        spatial = [each for each in read_manifest(self.spatial, "kind") if each.split == split] if self.spatial else []
        if not non_commercial:
            entries, spatial = ([each for each in some if not each.non_commercial] for some in (entries, spatial))
        if not entries:
            raise CasaError(f"{self.sounds}: is for non-commercial use only; the recipe needs `non_commercial = true`")
        named = [replace(each, label=each.subtype) if each.subtype in promoted else each for each in entries]
        return Corpus(named, spatial)


class Corpus:
    def __init__(self, entries: list[Entry], spatial: list[Entry]) -> None:
        self.entries, self.spatial = entries, spatial
        self.by_label: dict[str, list[Entry]] = {}
        for entry in self.entries:
            self.by_label.setdefault(entry.label, []).append(entry)
        self._group_sizes = Counter((entry.label, entry.group) for entry in self.entries)
        self._families = {label: _by_family(entries) for label, entries in self.by_label.items()}
        self._clips: dict[Path, Array] = {}
        self._noises: dict[tuple[Head, int], Array] = {}

    def classes(self, asked_for: list[str]) -> list[str]:
        """Those that a recipe names, or else all."""
        if absent := set(asked_for) - set(self.by_label):
            known = ", ".join(sorted(self.by_label))
            raise CasaError(f"the recipe's class '{min(absent)}' has no training sounds; there are: {known}")
        if not (classes := asked_for or sorted(set(self.by_label) - {UNKNOWN})):
            raise CasaError(f"the sounds have no class but '{UNKNOWN}'")
        return classes

    def pick(self, label: str, rng: np.random.Generator) -> Entry:
        """A clip of that class. Clips of a large family or group are picked less often, so that none dominates."""
        families, shares = self._families[label]
        entries = families[rng.choice(len(families), p=shares)]
        candidates = [entries[index] for index in rng.integers(len(entries), size=2)]
        return min(candidates, key=lambda entry: self._group_sizes[label, entry.group])

    def clip(self, entry: Entry) -> Array:
        if entry.path not in self._clips:
            self._clips[entry.path] = read_events(entry.path)
        return self._clips[entry.path]

    def files(self, kind: str) -> list[Path]:
        """The SOFA files of the kind `head` or `room`."""
        return [entry.path for entry in self.spatial if entry.label == kind]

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
        return [bare_pair(float(spacing)) for spacing in np.linspace(*SPACING_RANGE, PAIRS)]

    @cached_property
    def rooms(self) -> list[Responses]:
        return [read_sofa(path) for path in self.files("room")]

    def white_diffuse_noise(self, head: Head, rng: np.random.Generator) -> Array:
        """[2, samples] from one of three fields at that head, from even to lopsided."""
        field = int(rng.integers(3))
        if (head, field) not in self._noises:
            # The same whichever scene happens to ask first, and wherever the head's file lies.
            own_rng = np.random.default_rng([field, *os.fsencode(Path(head.name).name)])
            self._noises[head, field] = diffuse_noise(head, 5 * RATE, own_rng, unevenness=0.6 * field)
        return self._noises[head, field]


def _by_family(entries: list[Entry]) -> tuple[list[list[Entry]], Array]:
    """The clips of one class in groups that sound alike, and how often each group is drawn."""
    families: dict[str | None, list[Entry]] = {}
    for entry in entries:
        families.setdefault(family_of(entry), []).append(entry)
    weights = np.array([len(clips) ** (EVENNESS if name else ODD_EVENNESS) for name, clips in families.items()])
    return list(families.values()), weights / weights.sum()

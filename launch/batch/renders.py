"""A data set as jobs, one for each recording. A recording depends on its number and the `Plan` alone."""

import filecmp
import json
import os
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from casa.conventions import Array
from casa.errors import CasaError
from casa.launch.batch.jobs import Job, Outcome
from casa.launch.outputs.data_set import RenderedRecording
from casa.models.data.annotating import exact_events
from casa.models.data.augmentation import SYNTHETIC_ENTRIES
from casa.models.data.corpus import Corpus, Data
from casa.models.data.layouts import read_sounds
from casa.models.data.mixtures import MixtureSettings, draw_mixture
from casa.sim.library import SPLITS, UNKNOWN, Entry, read_events
from casa.storage.outputs import PARTIAL_PREFIX

MOST_DRAWS = 200
"""A scene without any sound is drawn again, up to so many times."""
KEPT_CLIPS = 128
NAME_DIGITS = 6


@dataclass(frozen=True)
class Plan:
    """All that decides a data set's recordings."""

    data: Data
    split: str
    seed: int
    mixtures: MixtureSettings
    with_images: bool = False
    non_commercial: bool = True
    classes: tuple[str, ...] = ()
    """Subtypes among them become classes of their own."""

    def corpus(self) -> Corpus:
        """The split's sounds, heads and rooms."""
        return self.data.corpus(self.split, self.non_commercial, self.classes)

    def class_numbers(self, corpus: Corpus) -> dict[str, int]:
        """The classes of all splits in alphabetical order, so that their data sets agree; then those of no class."""
        entries = [*read_sounds(self.data.sounds), *corpus.entries, *(SYNTHETIC_ENTRIES if self.mixtures.tones else ())]
        names = sorted({entry.label for entry in entries} | set(self.classes), key=lambda name: (name == UNKNOWN, name))
        return {name: number for number, name in enumerate(names)}


def render_job(plan: Plan, key: str, numbers: dict[str, int], out: Path, index: int) -> Job:
    """`key` is a fingerprint of the plan and its data. The result is JSON: the files' names and the manifest's rows."""
    name = f"{index:0{NAME_DIGITS}}"
    return Job(f"recording {name}", name, partial(_render, plan, key, numbers, out, index, name))


def put_in_place(new: Path, path: Path) -> None:
    """Give a new file its name. What has that name already must be the same, as a killed run's file is."""
    if os.path.lexists(path) and not filecmp.cmp(new, path, shallow=False):
        raise CasaError(f"{path}: is not as casa renders it, and is never overwritten; move it away and rerun")
    path.parent.mkdir(exist_ok=True)
    new.replace(path)


class _ForgetfulCorpus(Corpus):
    """Keeps only its latest clips, so that memory does not grow with the data set."""

    def __init__(self, whole: Corpus) -> None:
        super().__init__(whole.entries, whole.spatial)
        self._read = lru_cache(KEPT_CLIPS)(read_events)

    def clip(self, entry: Entry) -> Array:
        return self._read(entry.path)


_corpora: dict[str, Corpus] = {}
"""The one that this process used last, by its key. Its heads take seconds to load."""


def _corpus_of(plan: Plan, key: str) -> Corpus:
    corpus = _corpora.get(key) or _ForgetfulCorpus(plan.corpus())
    _corpora.clear()
    _corpora[key] = corpus
    return corpus


def _render(plan: Plan, key: str, numbers: dict[str, int], out: Path, index: int, name: str) -> Outcome:
    recording = _drawn(plan, _corpus_of(plan, key), index, name)
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=out) as scratch:
        recording.write(Path(scratch), numbers)
        files = [path.relative_to(scratch) for path in Path(scratch).rglob("*") if path.is_file()]
        # The recording comes last, so that it is never there without its annotations.
        files.sort(key=lambda file: (file.name == f"{name}.wav", file))
        for file in files:
            put_in_place(scratch / file, out / file)
    rows = list(recording.manifest_rows(plan.split, plan.data.sounds))
    return Outcome(json.dumps({"files": [file.as_posix() for file in files], "rows": rows}).encode())


def _drawn(plan: Plan, corpus: Corpus, index: int, name: str) -> RenderedRecording:
    rng = np.random.default_rng([plan.seed, SPLITS.index(plan.split), index])
    for _ in range(MOST_DRAWS):
        mixture = draw_mixture(corpus, plan.mixtures, rng)
        if events := exact_events(mixture):
            return RenderedRecording(name, mixture, events, plan.with_images)
    raise CasaError("the recipe's scenes hold no sounds; see its `mixtures.counts`")

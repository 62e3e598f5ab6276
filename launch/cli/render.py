"""`casa render`."""

import itertools
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

from casa.config import Settings, check, extended, find_toml, read_toml
from casa.conventions import BLOCK_SECONDS
from casa.errors import CasaError
from casa.launch.batch.finished import FinishedJobs, code_fingerprint, corpus_fingerprint, fingerprint
from casa.launch.batch.jobs import Job, Workers
from casa.launch.batch.renders import Plan, render_job
from casa.launch.outputs.data_set import COLUMNS
from casa.launch.outputs.reporting import with_progress
from casa.launch.outputs.spreadsheets import write_rows
from casa.messages import tell
from casa.models.data.corpus import Data
from casa.models.data.mixtures import MixtureSettings
from casa.models.training.recipe import BUILT_IN, load_recipe
from casa.sim.library import SPLITS
from casa.storage.data_sets import CLASS_MAP, MANIFEST
from casa.storage.files import content_digest
from casa.storage.outputs import whole_file

DEFAULT_SCENES = {"blocks": 20, "bare_pairs": 0}
"""Unlike training's, a data set's scenes last 10 s, and all are heard by a head."""
_PLAN = "plan"
"""Among the finished work: the fingerprint of the plan that the folder was begun with."""


class _Scenes(Settings):
    """A recipe that trains nothing."""

    seed: int = Field(0, ge=0)
    non_commercial: bool = True
    mixtures: dict[str, Any] = Field({})


def make_plan(
    data: Data, split: str, recipe: str | None, seed: int | None, seconds: float | None, images: bool
) -> Plan:
    """The scenes of a training recipe, or of a file with no more than their keys. The options hold over both."""
    if split not in SPLITS:
        raise CasaError(f"--split must be one of {', '.join(SPLITS)}")
    path = find_toml(recipe, BUILT_IN, "recipe") if recipe else None
    values = extended(read_toml(path), path, BUILT_IN, "recipe") if path else {}
    classes: list[str] = []
    if path and "task" in values:
        trained = load_recipe(path)
        scenes = _Scenes(seed=trained.seed, non_commercial=trained.non_commercial)
        mixtures, classes = trained.mixtures, trained.wanted_classes
    else:
        scenes = check(_Scenes, values, path)
        mixtures = check(MixtureSettings, DEFAULT_SCENES | scenes.mixtures, f"{path}: mixtures")
    if seconds is not None:
        if seconds % BLOCK_SECONDS:
            raise CasaError(f"--seconds must be a multiple of {BLOCK_SECONDS}")
        mixtures = mixtures.model_copy(update={"blocks": round(seconds / BLOCK_SECONDS)})
    return Plan(
        data, split, scenes.seed if seed is None else seed, mixtures, images, scenes.non_commercial, (*classes,)
    )


def render(plan: Plan, count: int, out: Path, workers: Workers) -> None:
    """Fill `out` with so many recordings. A rerun renders those that are missing, and a larger count adds more."""
    corpus = plan.corpus()
    numbers = plan.class_numbers(corpus)
    key = fingerprint(code_fingerprint(), corpus_fingerprint(corpus), vars(plan) | {"data": None}, numbers)
    with closing(FinishedJobs(out, "render")) as finished:
        _require_the_same_plan(finished, key, count, out)
        jobs = [render_job(plan, key, numbers, out.absolute(), index) for index in range(1, count + 1)]
        for job in jobs:
            if job.key in finished and not all(
                (out / file).exists() for file in json.loads(finished[job.key])["files"]
            ):
                finished.discard(job.key)
        with _replacing_our_own(out / CLASS_MAP, finished) as partial:
            lines = (f"{json.dumps(name, ensure_ascii=False)} = {number}\n" for name, number in numbers.items())
            partial.write_text("".join(lines), "utf-8")
        failures: list[str] = []
        with _replacing_our_own(out / MANIFEST, finished) as partial:
            write_rows(partial, itertools.chain([COLUMNS], _manifest_rows(jobs, workers, finished, failures)))
    if failures:
        raise CasaError(f"{len(failures)} of {count} recordings failed, and are left out")
    tell(f"{out} holds {count} recordings of {plan.mixtures.blocks * BLOCK_SECONDS:g} s")


def _require_the_same_plan(finished: FinishedJobs, key: str, count: int, out: Path) -> None:
    """One data set never holds the recordings of two."""
    rendered = [int(path.name) for path in finished.folder.iterdir() if path.name.isdecimal()]
    if rendered and finished[_PLAN] != key.encode():
        raise CasaError(f"{out}: was rendered from other sounds or settings, or by another casa; name another folder")
    if max(rendered, default=0) > count:
        raise CasaError(f"{out}: holds {max(rendered)} recordings already; for fewer, name another folder")
    finished[_PLAN] = key.encode()


def _manifest_rows(jobs: list[Job], workers: Workers, finished: FinishedJobs, failures: list[str]) -> Iterator[list]:
    """Does the jobs. Their errors are added to `failures`, and each is told once."""
    for outcome in with_progress(workers.run(jobs, finished), len(jobs), "rendering"):
        if outcome.error:
            if outcome.error not in failures:
                tell(outcome.error)
            failures.append(outcome.error)
        else:
            yield from json.loads(outcome.result)["rows"]


@contextmanager
def _replacing_our_own(path: Path, finished: FinishedJobs) -> Iterator[Path]:
    """Like `whole_file`, but it replaces a file that is as an earlier run left it."""
    if path.exists() and content_digest(path) not in finished:
        raise CasaError(f"{path}: is not as casa left it, and is never overwritten; move it away and rerun")
    with whole_file(path, replace=True) as partial:
        yield partial
        finished[content_digest(partial)] = b""

"""A study as jobs: first the models that its conditions train, then every trial under every condition."""

import json
import threading
from collections import Counter
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from casa.errors import CasaError, needing_extra
from casa.launch.assembly.preset import Preset, load_preset
from casa.launch.batch.finished import FinishedJobs, code_fingerprint, corpus_fingerprint, fingerprint
from casa.launch.batch.jobs import Job, Outcome, Workers
from casa.launch.outputs.reporting import with_progress
from casa.messages import tell
from casa.models.data.corpus import Corpus, Data
from casa.models.evaluation.scenes import Trial
from casa.models.evaluation.scoring import Tally
from casa.models.evaluation.study import Condition, Study
from casa.models.evaluation.trial import run_trial
from casa.models.publishing.card import PRESET
from casa.models.training.aids import Aids
from casa.models.training.recipe import Recipe

_TRAINING = threading.Lock()
"""torch's seed is global, and a Dask worker may have several threads."""


def train_models(
    recipes: dict[str, Recipe], data: Data, out: Path, workers: Workers, finished: FinishedJobs
) -> dict[str, Path]:
    """The preset of each recipe's model, by the name of its condition."""
    if not recipes:
        return {}
    sounds = [corpus_fingerprint(data.corpus(split)) for split in ("train", "valid")]
    keys = {
        name: fingerprint(recipe, sounds, load_preset(recipe.preset).model_hashes())[:12]
        for name, recipe in recipes.items()
    }
    folders = {key: out.absolute() / "models" / key for key in keys.values()}
    jobs = {
        key: Job(name, key, partial(_train, recipes[name], data, sounds, folders[key])) for name, key in keys.items()
    }
    for key, folder in folders.items():
        if not (folder / PRESET).exists():
            finished.discard(key)
    outcomes = with_progress(workers.run(list(jobs.values()), finished), len(jobs), "training")
    if failures := [outcome.error for outcome in outcomes if outcome.error]:
        raise CasaError(failures[0])
    return {name: folders[key] / PRESET for name, key in keys.items()}


def play_trials(
    study: Study,
    trials: list[Trial],
    presets: dict[str, Preset],
    corpus: Corpus,
    workers: Workers,
    finished: FinishedJobs,
) -> dict[str, list[Tally | None]]:
    """By the name of each condition, each trial's tally, or None where it failed."""
    jobs = []
    scoring = [study.scenes, study.classes, study.balanced, study.measures]
    shared = [code_fingerprint(), corpus_fingerprint(corpus), scoring]
    for condition in study.conditions:
        preset = presets[condition.name]
        unnamed = condition.model_copy(update={"name": "", "against": None})
        listener = fingerprint(shared, unnamed, preset.fingerprint_parts())
        jobs += [
            Job(trial.tags["scene"], fingerprint(listener, trial), partial(_play, trial, study, condition, preset))
            for trial in trials
        ]
    outcomes = list(with_progress(workers.run(jobs, finished), len(jobs), "simulating"))
    for error in dict.fromkeys(outcome.error for outcome in outcomes if outcome.error):
        tell(error)
    tallies = (None if outcome.error else tally_of(outcome) for outcome in outcomes)
    return {condition.name: list(islice(tallies, len(trials))) for condition in study.conditions}


def _train(recipe: Recipe, data: Data, sounds: list[str], folder: Path) -> Outcome:
    with needing_extra("a study with recipes", "train"):
        from casa.models.training.loop import train
    with _TRAINING:
        train(
            recipe,
            data,
            Aids(load_preset(recipe.preset)),
            folder,
            lambda _: None,
            made=_made(fingerprint(recipe.scene_settings, sounds)),
        )
    return Outcome()


@lru_cache(maxsize=1)
def _made(_key: str) -> dict[Any, Any]:
    """Rendering takes most of a small model's training, so a sweep over shapes keeps the last one's examples."""
    return {}


def _play(trial: Trial, study: Study, condition: Condition, preset: Preset) -> Outcome:
    return as_outcome(run_trial(trial, study, condition, preset.build))


def as_outcome(tally: Tally) -> Outcome:
    """A tally as a job's result."""
    return Outcome(json.dumps(sorted(tally.items(), key=str), default=float).encode())


def tally_of(outcome: Outcome) -> Tally:
    """The reverse of `as_outcome`."""
    return Counter({key if isinstance(key, str) else tuple(key): count for key, count in json.loads(outcome.result)})

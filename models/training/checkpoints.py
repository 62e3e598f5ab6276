"""Checkpoints, which know what they were trained on, so that a run never goes on with another recipe or corpus."""

import hashlib
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from casa.errors import CasaError
from casa.models.data.corpus import Corpus
from casa.models.training.optimiser import Optimiser
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.task import Task
from casa.sim.library import onset_file
from casa.storage.outputs import whole_file

CHECKPOINT = "checkpoint.pt"
Origin = dict[str, Any]
"""All that a run depends on, each part under the words that a message uses for it."""


def origin_of(recipe: Recipe, task: Task, corpora: list[Corpus], files: dict[str, Path | None]) -> Origin:
    """The number of steps is left out, so that a run can be made longer, and so is where the files lie."""
    keys = recipe.model_dump(mode="json", exclude={"steps", "preset"})
    return {
        **{f"the recipe's key '{key}'": value for key, value in keys.items()},
        "the sounds, heads or rooms": list(map(_digest_of_corpus, corpora)),
        "the models of the recipe's preset": task.pipeline.preset.model_hashes() if task.reads else {},
        **{f"the file of {option}": _digest(path) for option, path in files.items()},
    }


def _digest(path: Path | None) -> str | None:
    if not path:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest_of_corpus(corpus: Corpus) -> str:
    facts = [
        (each.label, each.subtype, each.group, each.licence, _digest(each.path), _digest(onset_file(each.path)))
        for each in corpus.entries + corpus.spatial
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def save(path: Path, task: Task, optimiser: Optimiser, step: int, origin: Origin) -> None:
    """Replace the checkpoint. A kill leaves the old one whole."""
    state = {"network": task.network.state_dict(), "optimiser": optimiser.state_dict(), "step": step, "origin": origin}
    with whole_file(path, replace=True) as partial:
        torch.save(state, partial)


def resume(path: Path, task: Task, optimiser: Optimiser, origin: Origin) -> int:
    """Load the checkpoint of this very run, and return its step."""
    state = _read(path)
    advice = f"train into a new folder, with `--start-from {path}` to keep what it has learned"
    if "origin" not in state:
        raise CasaError(f"{path}: does not say what it was trained on; {advice}")
    if changed := [part for part, value in origin.items() if state["origin"].get(part) != value]:
        raise CasaError(f"{path}: something has changed since this run began: {changed[0]}; {advice}")
    task.network.load_state_dict(state["network"])
    optimiser.load_state_dict(state["optimiser"])
    return int(state["step"])


def start(path: Path, task: Task) -> None:
    """Give the task the weights of a checkpoint or of a safetensors file."""
    state = _read(path)
    weights: dict[str, Tensor] = state.get("network", state)
    try:
        task.start_from(weights)
    except (KeyError, RuntimeError) as error:
        raise CasaError(f"{path}: its weights are of another network, or for other classes") from error


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise CasaError(f"{path}: no such file")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return dict(torch.load(path, "cpu", weights_only=True))
    except Exception as error:  # there is a different type for each way in which a file can be wrong
        raise CasaError(f"{path}: not a checkpoint or a safetensors file") from error

"""The one training loop: fresh mixtures, checkpoints that survive a kill, and an ONNX file at the end."""

import importlib
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from casa.errors import CasaError
from casa.models.corpus import Corpus
from casa.models.export import export
from casa.models.mixtures import MixtureSettings, draw_mixture
from casa.models.optimiser import Optimiser, schedule
from casa.models.recipe import Recipe
from casa.models.task import Example, Task

CHECKPOINT_SECONDS = 60
VALIDATION_STEPS = 1_000


@dataclass(frozen=True)
class Progress:
    step: int
    loss: float
    scores: dict[str, Any] | None = None


def make_task(recipe: Recipe, corpus: Corpus, teacher: Path | None) -> Task:
    torch.manual_seed(recipe.seed)
    module = importlib.import_module(f"casa.models.{recipe.task}_task")
    return getattr(module, f"{recipe.task.title()}Task")(recipe, corpus, teacher)


def examples(task: Task, corpus: Corpus, settings: MixtureSettings, seed: list[int]) -> Iterator[Example]:
    for index in itertools.count():
        rng = np.random.default_rng([*seed, index])
        if (example := task.example(draw_mixture(corpus, settings, rng), rng)) is not None:
            yield example


def train(
    recipe: Recipe,
    sounds: Path,
    spatial: Path | None,
    out: Path,
    report: Callable[[Progress], None],
    teacher: Path | None = None,
) -> Path:
    """Train into the folder `out`, going on from its checkpoint if it has one. Returns the ONNX file."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    corpus = Corpus(sounds, spatial, "train", recipe.non_commercial)
    held_out = Corpus(sounds, spatial, "valid")
    task = make_task(recipe, corpus, teacher)
    optimiser = Optimiser(task.network, recipe.weight_decay)
    checkpoint, model = out / "checkpoint.pt", out / f"{recipe.task}.onnx"
    if model.exists() and not checkpoint.exists():
        raise CasaError(f"{model}: exists already and has no checkpoint; choose another folder")
    out.mkdir(parents=True, exist_ok=True)
    first_step = _resume(checkpoint, task, optimiser) if checkpoint.exists() else 0
    plain = recipe.mixtures.model_copy(update={"augment": False})
    validation = list(itertools.islice(examples(task, held_out, plain, [1]), recipe.validation_scenes))
    fresh = examples(task, corpus, recipe.mixtures, [0, recipe.seed, first_step])
    pool = deque(itertools.islice(fresh, min(recipe.pool, 20 * recipe.batch)), maxlen=recipe.pool)
    rng, saved_at = np.random.default_rng([recipe.seed, first_step]), time.monotonic()
    in_16_bits = torch.ops.mkldnn._is_mkldnn_bf16_supported() and torch.cpu._is_avx512_bf16_supported()

    def publish() -> dict[str, Any]:
        task.network.eval()
        with torch.no_grad():
            metadata = task.validate(validation) | {"recipe": recipe.model_dump(mode="json")}
        export(task.one_block(), recipe.task, metadata, model)
        return metadata["scores"]

    for step in range(first_step + 1, recipe.steps + 1):
        new = list(itertools.islice(fresh, recipe.fresh))
        old = [pool[index] for index in rng.integers(len(pool), size=recipe.batch)]
        pool.extend(new)
        task.network.train()
        with torch.autocast("cpu", enabled=in_16_bits):
            loss = task.loss((new + old)[: recipe.batch])
        optimiser.step(loss, recipe.learning_rate * schedule(step - 1, recipe.steps, recipe.decay_share))
        validating = step % VALIDATION_STEPS == 0 or step == recipe.steps
        if validating or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            _save(checkpoint, task, optimiser, step)
            saved_at = time.monotonic()
        report(Progress(step, loss.item(), publish() if validating else None))
    if first_step >= recipe.steps:
        report(Progress(first_step, float("nan"), publish()))
    return model


def _save(path: Path, task: Task, optimiser: Optimiser, step: int) -> None:
    state = {"network": task.network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}
    torch.save(state, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def _resume(path: Path, task: Task, optimiser: Optimiser) -> int:
    try:
        state = torch.load(path, weights_only=True)
        task.network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
    except Exception as error:  # torch raises a different type for each way in which a file can be wrong
        raise CasaError(f"{path}: not a checkpoint of this recipe; choose another folder") from error
    return int(state["step"])

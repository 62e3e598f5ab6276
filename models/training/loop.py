"""The one training loop: fresh mixtures, checkpoints that survive a kill, and an ONNX file at the end."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import torch

from casa.errors import CasaError
from casa.models.data.corpus import Data
from casa.models.publishing.card import PRESET, write_card, write_preset
from casa.models.publishing.export import export
from casa.models.training import checkpoints
from casa.models.training.aids import Aids
from casa.models.training.embeddings import NEGATIVE_SCENES, collect_negatives
from casa.models.training.examples import VALIDATION, ExampleMaker, Examples, Made, compute_on_one_core, training_series
from casa.models.training.optimiser import Optimiser, schedule
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.task import Example
from casa.storage.outputs import require_absent

CHECKPOINT_SECONDS = 60
VALIDATION_STEPS = 1_000
MOST_VALIDATIONS = 4
FIRST_BATCHES = 20
"""The pool holds this many batches before the first step."""


@dataclass(frozen=True)
class Progress:
    """After one step. There are `scores` when the model has just been validated and written."""

    step: int
    loss: float
    scores: dict[str, Any] | None = None


def train(
    recipe: Recipe, data: Data, aids: Aids, out: Path, report: Callable[[Progress], None], made: Made | None = None
) -> Path:
    """Train into the folder `out`, going on from its checkpoint if it has one. Returns the ONNX file.

    Runs on the same data whose recipes have the same `scene_settings` may share their examples through `made`.
    """
    if recipe.continues and not aids.start_from:
        raise CasaError(f"this recipe goes on from other weights: give --start-from with {recipe.continues}")
    compute_on_one_core()
    run = _Run(recipe, data, aids, out)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(out / ".lock", blocking=False), closing(Examples(run.maker, made)) as examples:
            for progress in run.steps(examples):
                report(progress)
            if recipe.task == "detector":
                scenes = min(recipe.steps, NEGATIVE_SCENES)
                collect_negatives(run.model, aids.preset, run.maker.corpus, recipe.mixtures, scenes).save(run.model)
    except filelock.Timeout as error:
        raise CasaError(f"{out}: another training is running in this folder") from error
    return run.model


class _Run:
    def __init__(self, recipe: Recipe, data: Data, aids: Aids, out: Path) -> None:
        self.model = out / f"{recipe.task}.onnx"
        self._checkpoint = out / checkpoints.CHECKPOINT
        if not self._checkpoint.exists():
            for path in (self.model, self.model.with_suffix(".md"), out / PRESET):
                require_absent(path)
        self._recipe = recipe
        self.maker = ExampleMaker(recipe, data, aids)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.set_float32_matmul_precision("high" if self._device.type == "cuda" else "highest")
        with self._device:
            self._task = self.maker.task
            if aids.start_from:
                checkpoints.start(aids.start_from, self._task)
            self._optimiser = Optimiser(self._task.network, recipe.weight_decay, recipe.optimiser == "muon")
        files = {"--teacher": aids.teacher, "--start-from": aids.start_from}
        self._origin = checkpoints.origin_of(recipe, self._task, [self.maker.corpus, self.maker.held_out], files)

    def steps(self, examples: Examples) -> Iterator[Progress]:
        recipe, task = self._recipe, self._task
        done = 0
        if self._checkpoint.exists():
            done = checkpoints.resume(self._checkpoint, task, self._optimiser, self._origin)
        validation = _take(examples.of(VALIDATION), recipe.validation_scenes)
        if done >= recipe.steps:
            yield Progress(done, float("nan"), self._publish(done, validation))
            return
        fresh = examples.of(training_series(recipe, done))
        # A resumed run refills its pool, or its last steps would fit a few scenes.
        filling = min(recipe.pool, max(FIRST_BATCHES * recipe.batch, int(done * recipe.fresh)))
        pool = deque(_take(fresh, filling if recipe.fresh else recipe.pool), maxlen=recipe.pool)
        if not done:
            with self._device:
                task.prepare(list(pool))
        rng = np.random.default_rng([recipe.seed, done])
        validation_steps = max(VALIDATION_STEPS, math.ceil(recipe.steps / MOST_VALIDATIONS))
        saved_at = time.monotonic()
        for step in range(done + 1, recipe.steps + 1):
            new = _take(fresh, int(step * recipe.fresh) - int((step - 1) * recipe.fresh))
            old = [pool[index] for index in rng.integers(len(pool), size=recipe.batch)]
            pool.extend(new)
            loss = self._learn((new + old)[: recipe.batch], step)
            validating = step % validation_steps == 0 or step == recipe.steps
            if validating or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                checkpoints.save(self._checkpoint, task, self._optimiser, step, self._origin)
                saved_at = time.monotonic()
            yield Progress(step, loss, self._publish(step, validation) if validating else None)

    def _learn(self, batch: list[Example], step: int) -> float:
        recipe = self._recipe
        self._task.network.train()
        with self._device, torch.autocast(self._device.type, torch.bfloat16, enabled=recipe.bfloat16):
            loss = self._task.loss(batch)
        self._optimiser.step(loss, recipe.learning_rate * schedule(step - 1, recipe.steps, recipe.decay_share))
        return loss.item()

    def _publish(self, step: int, validation: list[Example]) -> dict[str, Any]:
        """Write the model, its card and its preset. Returns its scores."""
        recipe, task = self._recipe, self._task
        task.network.eval()
        with self._device, torch.no_grad():
            metadata = task.validate(validation)
        metadata |= {"recipe": recipe.model_dump(mode="json", exclude={"preset"}), "step": step}
        block = task.one_block()
        export(block, recipe.task, task.features, metadata, self.model)
        parameters = sum(each.numel() for each in block.module.parameters())
        write_card(self.model, recipe, self.maker.corpus, self.maker.held_out, metadata, parameters)
        write_preset(self.model, recipe.preset, recipe.lines)
        return metadata["scores"]


def _take(endless: Iterator[Example], count: int) -> list[Example]:
    return list(itertools.islice(endless, count))

"""The one training loop: fresh mixtures, checkpoints that survive a kill, and an ONNX file at the end."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import torch

from casa.errors import CasaError
from casa.models.data.corpus import Corpus, Data
from casa.models.data.mixtures import MixtureSettings, draw_mixture
from casa.models.publishing.card import PRESET, write_card, write_preset
from casa.models.publishing.export import export
from casa.models.training import checkpoints
from casa.models.training.aids import Aids
from casa.models.training.embeddings import NEGATIVE_SCENES, collect_negatives
from casa.models.training.optimiser import Optimiser, schedule
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.band_localizer import BandLocalizerTask
from casa.models.training.tasks.detector import DetectorTask
from casa.models.training.tasks.extractor import ExtractorTask
from casa.models.training.tasks.feature_count import FeatureCountTask
from casa.models.training.tasks.frame_detector import FrameDetectorTask
from casa.models.training.tasks.lasso import LassoTask, StreamLassoTask
from casa.models.training.tasks.localizer import LocalizerTask
from casa.models.training.tasks.masks import MasksTask
from casa.models.training.tasks.second_look import SecondLookTask
from casa.models.training.tasks.task import Example, Task
from casa.storage.outputs import require_absent

CHECKPOINT_SECONDS = 60
VALIDATION_STEPS = 1_000
MOST_USELESS_SCENES = 1_000
FIRST_BATCHES = 20
"""The pool holds this many batches before the first step."""
Made = dict[tuple[int, ...], Example | None]
"""Examples by their seed."""
TASKS: dict[str, Callable[[Any, Corpus, Aids], Task]] = {
    "localizer": LocalizerTask,
    "masks": MasksTask,
    "detector": DetectorTask,
    "second_look": SecondLookTask,
    "extractor": ExtractorTask,
    "band_localizer": BandLocalizerTask,
    "feature_count": FeatureCountTask,
    "lasso": LassoTask,
    "stream_lasso": StreamLassoTask,
    "frame_detector": FrameDetectorTask,
}


@dataclass(frozen=True)
class Progress:
    """After one step. There are `scores` when the model has just been validated and written."""

    step: int
    loss: float
    scores: dict[str, Any] | None = None


def make_task(recipe: Recipe, corpus: Corpus, aids: Aids) -> Task:
    """With seeded first weights."""
    torch.manual_seed(recipe.seed)
    return TASKS[recipe.task](recipe, corpus, aids)


def examples(
    task: Task, corpus: Corpus, settings: MixtureSettings, seed: list[int], made: Made | None = None
) -> Iterator[Example]:
    """Endless, and the same for the same `seed`. `made` is read, and filled with as many as the pool holds."""
    last_useful = 0
    for index in itertools.count():
        if index - last_useful > MOST_USELESS_SCENES:
            raise CasaError(f"the recipe '{task.recipe.task}' finds nothing to learn in scenes of these sounds")
        key = (*seed, index)
        rng = np.random.default_rng(key)
        example = made[key] if made and key in made else task.example(draw_mixture(corpus, settings, rng), rng)
        if made is not None and index < task.recipe.pool:
            made[key] = example
        if example is not None:
            last_useful = index
            yield example


def train(
    recipe: Recipe, data: Data, aids: Aids, out: Path, report: Callable[[Progress], None], made: Made | None = None
) -> Path:
    """Train into the folder `out`, going on from its checkpoint if it has one. Returns the ONNX file.

    Runs on the same data whose recipes have the same `scene_settings` may share their examples through `made`.
    """
    if recipe.continues and not aids.start_from:
        raise CasaError(f"this recipe goes on from other weights: give --start-from with {recipe.continues}")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    run = _Run(recipe, data, aids, out, made)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(out / ".lock", blocking=False):
            for progress in run.steps():
                report(progress)
            if recipe.task == "detector":
                scenes = min(recipe.steps, NEGATIVE_SCENES)
                collect_negatives(run.model, aids.preset, run.corpus, recipe.mixtures, scenes).save(run.model)
    except filelock.Timeout as error:
        raise CasaError(f"{out}: another training is running in this folder") from error
    return run.model


class _Run:
    def __init__(self, recipe: Recipe, data: Data, aids: Aids, out: Path, made: Made | None) -> None:
        self.model = out / f"{recipe.task}.onnx"
        self._checkpoint = out / checkpoints.CHECKPOINT
        if not self._checkpoint.exists():
            for path in (self.model, self.model.with_suffix(".md"), out / PRESET):
                require_absent(path)
        self._recipe = recipe
        self._made = made
        self.corpus = data.corpus("train", recipe.non_commercial, recipe.wanted_classes)
        self._held_out = data.corpus("valid", classes=recipe.wanted_classes)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        with self._device:
            self._task = make_task(recipe, self.corpus, aids)
            if aids.start_from:
                checkpoints.start(aids.start_from, self._task)
            self._optimiser = Optimiser(self._task.network, recipe.weight_decay, recipe.optimiser == "muon")
        files = {"--teacher": aids.teacher, "--start-from": aids.start_from}
        self._origin = checkpoints.origin_of(recipe, self._task, [self.corpus, self._held_out], files)

    def steps(self) -> Iterator[Progress]:
        recipe, task = self._recipe, self._task
        done = 0
        if self._checkpoint.exists():
            done = checkpoints.resume(self._checkpoint, task, self._optimiser, self._origin)
        plain = recipe.mixtures.model_copy(update={"augment": False})
        validation = _take(examples(task, self._held_out, plain, [1], self._made), recipe.validation_scenes)
        if done >= recipe.steps:
            yield Progress(done, float("nan"), self._publish(done, validation))
            return
        fresh = examples(task, self.corpus, recipe.mixtures, [0, recipe.seed, done], self._made)
        # A resumed run refills its pool, or its last steps would fit a few scenes.
        filling = min(recipe.pool, max(FIRST_BATCHES * recipe.batch, int(done * recipe.fresh)))
        pool = deque(_take(fresh, filling), maxlen=recipe.pool)
        if not done:
            with self._device:
                task.prepare(list(pool))
        rng = np.random.default_rng([recipe.seed, done])
        saved_at = time.monotonic()
        for step in range(done + 1, recipe.steps + 1):
            new = _take(fresh, int(step * recipe.fresh) - int((step - 1) * recipe.fresh))
            old = [pool[index] for index in rng.integers(len(pool), size=recipe.batch)]
            pool.extend(new)
            loss = self._learn((new + old)[: recipe.batch], step)
            validating = step % VALIDATION_STEPS == 0 or step == recipe.steps
            if validating or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                checkpoints.save(self._checkpoint, task, self._optimiser, step, self._origin)
                saved_at = time.monotonic()
            yield Progress(step, loss, self._publish(step, validation) if validating else None)

    def _learn(self, batch: list[Example], step: int) -> float:
        recipe = self._recipe
        self._task.network.train()
        with self._device, torch.autocast("cpu", enabled=recipe.bfloat16):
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
        write_card(self.model, recipe, self.corpus, self._held_out, metadata, parameters)
        write_preset(self.model, recipe.preset, recipe.lines)
        return metadata["scores"]


def _take(endless: Iterator[Example], count: int) -> list[Example]:
    return list(itertools.islice(endless, count))

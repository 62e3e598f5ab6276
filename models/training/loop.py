"""The one training loop: fresh mixtures, checkpoints that survive a kill, and an ONNX file at the end."""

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
from casa.models.data.corpus import Corpus, Data
from casa.models.data.mixtures import MixtureSettings, draw_mixture
from casa.models.publishing.card import PRESET, write_card, write_preset
from casa.models.publishing.export import export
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
from casa.models.training.tasks.task import Example, Task
from casa.storage.outputs import require_absent

CHECKPOINT_SECONDS = 60
VALIDATION_STEPS = 1_000
MOST_USELESS_SCENES = 1_000
Made = dict[tuple[int, ...], Example | None]
"""Examples by their seed."""
TASKS: dict[str, type[Task]] = {
    "localizer": LocalizerTask,
    "masks": MasksTask,
    "detector": DetectorTask,
    "extractor": ExtractorTask,
    "band_localizer": BandLocalizerTask,
    "feature_count": FeatureCountTask,
    "lasso": LassoTask,
    "stream_lasso": StreamLassoTask,
    "frame_detector": FrameDetectorTask,
}


@dataclass(frozen=True)
class Progress:
    step: int
    loss: float
    scores: dict[str, Any] | None = None


def make_task(recipe: Recipe, corpus: Corpus, teacher: Path | None) -> Task:
    torch.manual_seed(recipe.seed)
    return TASKS[recipe.task](recipe, corpus, teacher)


def examples(
    task: Task, corpus: Corpus, settings: MixtureSettings, seed: list[int], made: Made | None = None
) -> Iterator[Example]:
    """`made` is read, and filled with as many as the pool holds."""
    last_useful = 0
    for index in itertools.count():
        if index - last_useful > MOST_USELESS_SCENES:
            raise CasaError(f"the recipe '{task.recipe.task}' finds nothing to learn in scenes of these sounds")
        rng = np.random.default_rng(key := (*seed, index))
        example = made[key] if made and key in made else task.example(draw_mixture(corpus, settings, rng), rng)
        if made is not None and index < task.recipe.pool:
            made[key] = example
        if example is not None:
            last_useful = index
            yield example


def train(
    recipe: Recipe,
    data: Data,
    out: Path,
    report: Callable[[Progress], None],
    teacher: Path | None = None,
    made: Made | None = None,
) -> Path:
    """Train into the folder `out`, going on from its checkpoint if it has one. Returns the ONNX file.

    Runs on the same data whose recipes have the same `scene_settings` may share their examples through `made`.
    """
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    checkpoint, model = out / "checkpoint.pt", out / f"{recipe.task}.onnx"
    if not checkpoint.exists():
        for path in (model, model.with_suffix(".md"), out / PRESET):
            require_absent(path)
    corpus = data.corpus("train", recipe.non_commercial, recipe.classes)
    held_out = data.corpus("valid", classes=recipe.classes)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with device:
        task = make_task(recipe, corpus, teacher)
        optimiser = Optimiser(task.network, recipe.weight_decay, recipe.optimiser == "muon")
    first_step = _resume(checkpoint, task, optimiser) if checkpoint.exists() else 0
    plain = recipe.mixtures.model_copy(update={"augment": False})
    validation = list(itertools.islice(examples(task, held_out, plain, [1], made), recipe.validation_scenes))
    fresh = examples(task, corpus, recipe.mixtures, [0, recipe.seed, first_step], made)
    # A resumed run refills its pool, or its last steps would fit a few scenes.
    filling = min(recipe.pool, max(20 * recipe.batch, int(first_step * recipe.fresh) * (first_step < recipe.steps)))
    pool = deque(itertools.islice(fresh, filling), maxlen=recipe.pool)
    if not first_step:
        with device:
            task.prepare(list(pool))
    out.mkdir(parents=True, exist_ok=True)
    rng, saved_at = np.random.default_rng([recipe.seed, first_step]), time.monotonic()
    in_16_bits = torch.ops.mkldnn._is_mkldnn_bf16_supported() and torch.cpu._is_avx512_bf16_supported()

    def publish(step: int) -> dict[str, Any]:
        task.network.eval()
        with device, torch.no_grad():
            metadata: dict[str, Any] = task.validate(validation)
        metadata |= {"recipe": recipe.model_dump(mode="json"), "step": step}
        block = task.one_block()
        export(block, recipe.task, task.features, metadata, model)
        parameters = sum(each.numel() for each in block.module.parameters())
        write_card(model, recipe, corpus, held_out, metadata, parameters)
        write_preset(model, recipe.task)
        return metadata["scores"]

    for step in range(first_step + 1, recipe.steps + 1):
        new = list(itertools.islice(fresh, int(step * recipe.fresh) - int((step - 1) * recipe.fresh)))
        old = [pool[index] for index in rng.integers(len(pool), size=recipe.batch)]
        pool.extend(new)
        task.network.train()
        with device, torch.autocast("cpu", enabled=in_16_bits):
            loss = task.loss((new + old)[: recipe.batch])
        optimiser.step(loss, recipe.learning_rate * schedule(step - 1, recipe.steps, recipe.decay_share))
        validating = step % VALIDATION_STEPS == 0 or step == recipe.steps
        if validating or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            _save(checkpoint, task, optimiser, step)
            saved_at = time.monotonic()
        report(Progress(step, loss.item(), publish(step) if validating else None))
    if first_step >= recipe.steps:
        report(Progress(first_step, float("nan"), publish(first_step)))
    if recipe.task == "detector":
        collect_negatives(model, corpus, recipe.mixtures, min(recipe.steps, NEGATIVE_SCENES)).save(model)
    return model


def _save(path: Path, task: Task, optimiser: Optimiser, step: int) -> None:
    state = {"network": task.network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}
    torch.save(state, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def _resume(path: Path, task: Task, optimiser: Optimiser) -> int:
    try:
        state = torch.load(path, "cpu", weights_only=True)
        task.network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
    except Exception as error:  # torch raises a different type for each way in which a file can be wrong
        raise CasaError(f"{path}: not a checkpoint of this recipe; choose another folder") from error
    return int(state["step"])

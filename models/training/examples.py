"""Turns random scenes into a task's examples, in this process or in several."""

import itertools
from collections import deque
from collections.abc import Iterator
from functools import cached_property

import loky
import numpy as np
import torch

from casa.errors import CasaError
from casa.models.data.corpus import Data
from casa.models.training.aids import Aids
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.catalogue import make_task
from casa.models.training.tasks.task import Example, Task

MOST_USELESS_SCENES = 1_000
SCENES_A_JOB = 4
JOBS_AHEAD = 8
"""For each worker, so that none waits while the model is being validated."""
VALIDATION = (1,)
"""The series of the validation scenes."""
Series = tuple[int, ...]
"""The start of the seeds of an endless row of scenes."""
Seed = tuple[int, ...]
Made = dict[Seed, Example | None]


def training_series(recipe: Recipe, first_step: int) -> Series:
    """A resumed run gets scenes that it has not met."""
    return 0, recipe.seed, first_step


class ExampleMaker:
    """An example depends on its seed alone, so it does not matter which process makes it."""

    def __init__(self, recipe: Recipe, data: Data, aids: Aids) -> None:
        self.recipe, self.data, self.aids = recipe, data, aids
        self.corpus = data.corpus("train", recipe.non_commercial, recipe.wanted_classes)
        self.held_out = data.corpus("valid", classes=recipe.wanted_classes)

    @cached_property
    def task(self) -> Task:
        """Its network lies on the device that is torch's default when it is first asked for."""
        return make_task(self.recipe, self.corpus, self.aids)

    def make(self, seed: Seed) -> Example | None:
        """None if the scene has nothing to learn."""
        corpus, settings = self.corpus, self.recipe.mixtures
        if seed[:-1] == VALIDATION:
            corpus, settings = self.held_out, settings.model_copy(update={"augment": False})
        rng = np.random.default_rng(seed)
        return self.task.example(self.task.draw(corpus, settings, rng), rng)


class Examples:
    """Endless series of examples. With one worker they are made here, and the first ones are shared through `made`."""

    def __init__(self, maker: ExampleMaker, made: Made | None = None) -> None:
        self._maker = maker
        self._made = made
        self._workers = None
        if maker.aids.workers > 1:
            given = maker.recipe, maker.data, maker.aids
            self._workers = loky.ProcessPoolExecutor(maker.aids.workers, initializer=_start_worker, initargs=given)

    def of(self, series: Series) -> Iterator[Example]:
        """The same ones for any number of workers."""
        seeds = ((*series, index) for index in itertools.count())
        useless = 0
        for example in self._from_workers(self._workers, seeds) if self._workers else map(self._from_here, seeds):
            useless = useless + 1 if example is None else 0
            if useless > MOST_USELESS_SCENES:
                task = self._maker.recipe.task
                raise CasaError(f"the recipe '{task}' finds nothing to learn in scenes of these sounds")
            if example is not None:
                yield example

    def close(self) -> None:
        """End the workers."""
        if self._workers:
            self._workers.shutdown(kill_workers=True)

    def _from_here(self, seed: Seed) -> Example | None:
        if self._made is None or seed[-1] >= self._maker.recipe.pool:
            return self._maker.make(seed)
        if seed not in self._made:
            self._made[seed] = self._maker.make(seed)
        return self._made[seed]

    def _from_workers(self, workers: loky.ProcessPoolExecutor, seeds: Iterator[Seed]) -> Iterator[Example | None]:
        jobs = (workers.submit(_make_in_worker, some) for some in itertools.batched(seeds, SCENES_A_JOB, strict=True))
        running = deque(itertools.islice(jobs, JOBS_AHEAD * self._maker.aids.workers))
        for job in jobs:
            running.append(job)
            yield from running.popleft().result()


_workers_maker: ExampleMaker


def _start_worker(recipe: Recipe, data: Data, aids: Aids) -> None:
    global _workers_maker
    compute_on_one_core()
    _workers_maker = ExampleMaker(recipe, data, aids)


def _make_in_worker(seeds: tuple[Seed, ...]) -> list[Example | None]:
    return [_workers_maker.make(seed) for seed in seeds]


def compute_on_one_core() -> None:
    """The networks are too small to gain from threads, and denormal numbers would slow them severalfold."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)

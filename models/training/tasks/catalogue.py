"""The task of each kind of recipe."""

from collections.abc import Callable
from typing import Any

import torch

from casa.models.data.corpus import Corpus
from casa.models.training.aids import Aids
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.band_localizer import BandLocalizerTask
from casa.models.training.tasks.detector import DetectorTask
from casa.models.training.tasks.extractor import ExtractorTask
from casa.models.training.tasks.feature_count import FeatureCountTask
from casa.models.training.tasks.frame_detector import FrameDetectorTask
from casa.models.training.tasks.gridnet import GridNetTask
from casa.models.training.tasks.lasso import LassoTask, StreamLassoTask
from casa.models.training.tasks.localizer import LocalizerTask
from casa.models.training.tasks.masks import MasksTask
from casa.models.training.tasks.perceptron import PerceptronTask
from casa.models.training.tasks.second_look import SecondLookTask
from casa.models.training.tasks.separator import SeparatorTask
from casa.models.training.tasks.task import Task

TASKS: dict[str, Callable[[Any, Corpus, Aids], Task]] = {
    "localizer": LocalizerTask,
    "masks": MasksTask,
    "detector": DetectorTask,
    "second_look": SecondLookTask,
    "extractor": ExtractorTask,
    "separator": SeparatorTask,
    "gridnet": GridNetTask,
    "band_localizer": BandLocalizerTask,
    "feature_count": FeatureCountTask,
    "lasso": LassoTask,
    "stream_lasso": StreamLassoTask,
    "frame_detector": FrameDetectorTask,
    "perceptron": PerceptronTask,
}


def make_task(recipe: Recipe, corpus: Corpus, aids: Aids) -> Task:
    """With seeded first weights."""
    torch.manual_seed(recipe.seed)
    return TASKS[recipe.task](recipe, corpus, aids)

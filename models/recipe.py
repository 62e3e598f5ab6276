"""Recipes: everything that decides a trained model, in one TOML file."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from casa.config import Settings, check, find_toml, read_toml
from casa.models.mixtures import MixtureSettings

BUILT_IN = Path(__file__).parent / "recipes"


class Recipe(Settings):
    task: Literal["localizer", "masks", "detector", "extractor"]
    seed: int = 0
    steps: int = Field(gt=0)
    batch: int = Field(8, gt=0)
    """Scenes a step."""
    fresh: int = Field(3, gt=0)
    """New scenes a step. The rest of a batch is drawn again from the `pool` most recent ones."""
    pool: int = Field(1500, gt=0)
    learning_rate: float = Field(3e-3, gt=0)
    decay_share: float = Field(0.4, gt=0, le=1)
    """The last share of the steps, over which the learning rate falls to zero."""
    weight_decay: float = Field(0.03, ge=0)
    non_commercial: bool = False
    """Whether data under a non-commercial licence may be used."""
    validation_scenes: int = Field(200, gt=0)
    mixtures: MixtureSettings = MixtureSettings()
    classes: list[str] = Field([])
    """For a detector or an extractor; every other sound is a negative."""
    teacher_weight: float = Field(0.0, ge=0)
    """For a detector: how much a teacher's scores of the clean clips count."""


def load_recipe(name: str | Path) -> Recipe:
    path = find_toml(name, BUILT_IN, "recipe")
    return check(Recipe, read_toml(path), path)

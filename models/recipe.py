"""Recipes: everything that decides a trained model, in one TOML file."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from casa.config import Settings, check, find_toml, read_toml
from casa.models.mixtures import MixtureSettings

BUILT_IN = Path(__file__).parent / "recipes"


class ExtractorShape(Settings):
    concatenate: Literal["frequency", "features"] = "features"
    """Where the class embedding joins the audio's: the paper's v1 and v2."""
    bins_a_token: Literal[1, 2, 4, 8, 16] = 8
    width: int = Field(48, ge=16, multiple_of=8)
    embedding: int = Field(32, gt=0)
    blocks: int = Field(2, gt=0)
    frequency_units: int = Field(16, gt=0)
    time_units: int = Field(32, gt=0)
    attention_heads: Literal[0, 1, 2, 4, 8] = 0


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
    """For a detector; every other sound is a negative."""
    teacher_weight: float = Field(0.0, ge=0)
    """For a detector: how much a teacher's scores of the clean clips count."""
    extractor: ExtractorShape = ExtractorShape()


def load_recipe(name: str | Path) -> Recipe:
    path = find_toml(name, BUILT_IN, "recipe")
    return check(Recipe, read_toml(path), path)

"""Recipes: everything that decides a trained model, in one TOML file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from casa.config import Settings, check, extended, find_toml, read_toml
from casa.conventions import class_name
from casa.models.data.mixtures import MixtureSettings
from casa.models.networks.shapes import ExtractorShape, FrameShape

BUILT_IN = Path(__file__).parent.parent / "recipes"
ClassNames = Annotated[list[str], AfterValidator(lambda typed: list(dict.fromkeys(map(class_name, typed))))]


class Recipe(Settings):
    task: Literal[
        "localizer",
        "masks",
        "detector",
        "extractor",
        "band_localizer",
        "feature_count",
        "lasso",
        "stream_lasso",
        "frame_detector",
    ]
    seed: int = Field(0, ge=0)
    steps: int = Field(gt=0)
    batch: int = Field(8, gt=0)
    """Scenes a step."""
    fresh: float = Field(3, gt=0)
    """New scenes a step. The rest of a batch is drawn again from the `pool` most recent ones."""
    pool: int = Field(1500, gt=0)
    optimiser: Literal["muon", "adamw"] = "muon"
    learning_rate: float = Field(3e-3, gt=0)
    decay_share: float = Field(0.4, gt=0, le=1)
    """The last share of the steps, over which the learning rate falls to zero."""
    weight_decay: float = Field(0.03, ge=0)
    non_commercial: bool = False
    """Whether data under a non-commercial licence may be used."""
    validation_scenes: int = Field(200, gt=0)
    mixtures: MixtureSettings = MixtureSettings()
    classes: ClassNames = Field([])
    """For a detector: classes or subtypes, if not all classes. Every other sound is a negative."""
    teacher_weight: float = Field(0.0, ge=0)
    """For a detector: how much a teacher's scores of the clean clips count."""
    extractor: ExtractorShape = ExtractorShape()
    network: FrameShape = FrameShape()
    labels: Literal["block", "frame"] = "block"
    """For a frame detector."""
    context: float = Field(0.5, ge=0.5, le=60, multiple_of=0.5)
    """The seconds that the mixture's Lasso, a TCN or an LDNN looks back."""
    strengths: list[PositiveFloat] = Field([3e-4, 1e-3, 3e-3, 1e-2, 3e-2], min_length=1)
    """The penalties of a linear model, among which validation chooses."""

    @property
    def scene_settings(self) -> str:
        """All but the shape of a frame detector, which has no say in its examples."""
        return self.model_dump_json(exclude={"network", "context"} if self.task == "frame_detector" else None)


def load_recipe(name: str | Path) -> Recipe:
    path = find_toml(name, BUILT_IN, "recipe")
    return recipe_from(read_toml(path), path)


def recipe_from(values: dict[str, Any], origin: Path) -> Recipe:
    """`values` stand in the file `origin`, and may extend another recipe."""
    return check(Recipe, extended(values, origin, BUILT_IN, "recipe"), origin)

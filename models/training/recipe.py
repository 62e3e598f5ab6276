"""Recipes: everything that decides a trained model, in one TOML file. Each task has its own keys."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from casa.config import Settings, check, extended, find_toml, read_toml
from casa.conventions import class_name
from casa.errors import CasaError
from casa.models.data.mixtures import MixtureSettings
from casa.models.networks.shapes import ExtractorShape, FrameShape, GridNetShape, PerceptronShape, SeparatorShape

BUILT_IN = Path(__file__).parent.parent / "recipes"
ClassNames = Annotated[list[str], AfterValidator(lambda typed: list(dict.fromkeys(map(class_name, typed))))]
Strengths = Annotated[list[PositiveFloat], Field(min_length=1)]
Context = Annotated[float, Field(ge=0.5, le=60, multiple_of=0.5)]
Lines = dict[str, dict[str, Any]]
MODEL = "<the model>"
"""In a recipe's `lines`, this stands for the file that it makes."""
PLAIN_EXTRACTION = {"use": "extractor", "enabled": False}
"""The extractor's network knows only the shipped classes, so another detector goes with the plain masks."""
_STRENGTHS = [3e-4, 1e-3, 3e-3, 1e-2, 3e-2]


class SceneRecipe(Settings):
    """The keys of every recipe."""

    lines: ClassVar[Lines]
    """What the preset that is written beside the model changes in the recipe's `preset`."""

    task: str
    """The kind of model. It decides which other keys there are."""
    preset: str = "default"
    """The stages and models that come before this one: a built-in preset, or the `preset.toml` of an earlier run."""
    seed: int = Field(0, ge=0)
    """Of the scenes and of the first weights."""
    non_commercial: bool = False
    """Whether data under a non-commercial licence may be used."""
    mixtures: MixtureSettings = MixtureSettings()
    """How the scenes are drawn."""

    @property
    def wanted_classes(self) -> list[str]:
        """The classes or subtypes that the model must tell; none if it tells all, or has no classes."""
        return []


class Recipe(SceneRecipe):
    """The keys of every network."""

    continues: str | None = None
    """What `--start-from` must name, in words. Without this, training starts from random weights."""
    steps: int = Field(gt=0)
    """Updates of the weights."""
    batch: int = Field(8, gt=0)
    """Scenes a step."""
    fresh: float = Field(3, ge=0)
    """New scenes a step. The rest of a batch is drawn again from the pool. With 0, the pool is filled at the start."""
    pool: int = Field(1500, gt=0)
    """How many of the most recent scenes are kept."""
    optimiser: Literal["muon", "adamw"] = "muon"
    """Muon needs fewer steps, but each is slow on a processor without bfloat16."""
    bfloat16: bool = False
    """Compute in 16 bits. It is faster on a GPU and on processors that have AVX-512 BF16, and far slower on others."""
    learning_rate: float = Field(3e-3, gt=0)
    """The highest, after a short rise."""
    decay_share: float = Field(0.4, gt=0, le=1)
    """The last share of the steps, over which the learning rate falls to zero."""
    weight_decay: float = Field(0.03, ge=0)
    """The share of each weight that is lost in a step, divided by the learning rate."""
    validation_scenes: int = Field(200, gt=0)
    """The scenes of the split `valid` on which the model is scored, and its thresholds are chosen."""

    @property
    def scene_settings(self) -> str:
        """All that has a say in the training examples."""
        return self.model_dump_json()


class LocalizerRecipe(Recipe):
    """`task = "localizer"`."""

    lines: ClassVar[Lines] = {"localizer": {"model": MODEL}}


class MasksRecipe(Recipe):
    """`task = "masks"`."""

    lines: ClassVar[Lines] = {"segregation": {"model": MODEL}}


class ClassesRecipe(Recipe):
    """The keys of every model that tells classes."""

    classes: ClassNames = Field([])
    """Classes or subtypes, if not all classes. Every other sound is a negative."""

    @property
    def wanted_classes(self) -> list[str]:
        return self.classes


class DetectorRecipe(ClassesRecipe):
    """`task = "detector"`."""

    lines: ClassVar[Lines] = {
        "mixture_detector": {"model": MODEL},
        "stream_detector": {"model": MODEL},
        "extractor": PLAIN_EXTRACTION,
    }

    teacher_weight: float = Field(0.0, ge=0)
    """How much it counts to predict YAMNet's answer to each excerpt. Above 0, `--teacher` is needed."""


class SecondLookRecipe(DetectorRecipe):
    """`task = "second_look"`."""

    lines: ClassVar[Lines] = {"second_look": {"model": MODEL}}


class ExtractorRecipe(Recipe):
    """`task = "extractor"`: the network of live extraction. Its classes are those of the preset's detector."""

    lines: ClassVar[Lines] = {
        "extractor": {"model": MODEL},
        "file_extractor": {"use": "file_extractor", "enabled": False},
    }

    extractor: ExtractorShape = ExtractorShape()
    """The network's size."""


class SoundRecipe(Recipe):
    """The keys of the networks that estimate a sound from a whole stretch."""

    excerpt: PositiveFloat | None = None
    """The seconds of each scene that a step learns from, if not all. Short ones make more steps in the same time."""


class SeparatorRecipe(SoundRecipe):
    """`task = "separator"`: the network of `casa extract`. It learns from the preset's masks, and needs no detector."""

    lines: ClassVar[Lines] = {"file_extractor": {"model": MODEL}}

    network: SeparatorShape = SeparatorShape()
    """The network's size."""


class GridNetRecipe(SoundRecipe, ClassesRecipe):
    """`task = "gridnet"`: TS-TFGridNet, which extracts a class from the mixture alone."""

    lines: ClassVar[Lines] = {"file_extractor": {"use": "gridnet", "model": MODEL, "enabled": False}}

    network: GridNetShape = GridNetShape()
    """The network's size."""


class BandLocalizerRecipe(Recipe):
    """`task = "band_localizer"`."""

    lines: ClassVar[Lines] = {"localizer": {"model": MODEL}}

    preset: str = "thesis"
    """It must have the thesis's stages."""


class FeatureCountRecipe(Recipe):
    """`task = "feature_count"`."""

    lines: ClassVar[Lines] = {"source_count": {"model": MODEL}}

    preset: str = "thesis"
    """It must have the thesis's stages."""
    strengths: Strengths = _STRENGTHS
    """The penalties on the weights, among which validation chooses."""


class LassoRecipe(ClassesRecipe):
    """`task = "lasso"`."""

    lines: ClassVar[Lines] = {"mixture_detector": {"use": "lasso", "model": MODEL}}

    preset: str = "mixture_baseline"
    """It must have level control, and no stream detector with other classes."""
    context: Context = 0.5
    """The seconds that it looks back."""
    strengths: Strengths = _STRENGTHS
    """The penalties on the weights, among which validation chooses."""


class StreamLassoRecipe(LassoRecipe):
    """`task = "stream_lasso"`."""

    lines: ClassVar[Lines] = {"mixture_detector": {"enabled": False}, "stream_detector": {"model": MODEL}}

    preset: str = "thesis"
    """It must have the thesis's stages."""
    true_directions: bool = False
    """Whether the streams are made from the sources' true directions, as in the thesis, or from the preset's own."""


class FrameDetectorRecipe(ClassesRecipe):
    """`task = "frame_detector"`: a TCN or an LDNN."""

    lines: ClassVar[Lines] = {"mixture_detector": {"use": "frame_detector", "model": MODEL}}

    preset: str = "mixture_baseline"
    """It must have level control, and no stream detector with other classes."""
    network: FrameShape = FrameShape()
    """The network's kind and size."""
    labels: Literal["block", "frame"] = "block"
    """Whether it learns one answer for each block, or for each frame."""
    context: Context = 0.5
    """The seconds that it looks back."""
    stride: Literal[1, 2, 5, 10] = 1
    """How many frames of 10 ms are averaged into one step of the network. Its cost falls by as much."""
    overlaid: float = Field(0.0, ge=0, le=1)
    """The share of a step's scenes over which another of them is laid."""
    equalised: bool = False
    """Whether a scene passes a new random filter each time that it is used."""

    @property
    def scene_settings(self) -> str:
        return self.model_dump_json(exclude={"network", "context", "overlaid", "equalised"})


class PerceptronRecipe(ClassesRecipe):
    """`task = "perceptron"`. Its scenes are mono and dry, so of `mixtures` only `blocks` and `augment` have a say."""

    lines: ClassVar[Lines] = {"mixture_detector": {"use": "perceptron", "model": MODEL}}

    preset: str = "mixture_baseline"
    """It must have no stream detector with other classes."""
    network: PerceptronShape = PerceptronShape()
    """The network's size."""

    @property
    def scene_settings(self) -> str:
        return self.model_dump_json(exclude={"network"})


class NamingRecipe(SceneRecipe):
    """`task = "naming"`: the rules that weigh the preset's networks, and `--teacher` as a tagger if it is given."""

    lines: ClassVar[Lines] = {"naming": {"model": MODEL}}

    classes: ClassNames = Field([])
    """For a preset without a detector: the classes that a tagger shall give."""
    scenes: int = Field(gt=0)
    """How many are heard. Every other one has its clips augmented, if `mixtures` allows it."""
    false_cost: PositiveFloat = 0.5
    """The share of the known sounds that one would rather miss than misname the same share of all sounds."""
    urgent: ClassNames = Field([])
    """Classes whose false alerts do more harm."""
    urgent_cost: PositiveFloat = 3.0
    """How many times more."""
    bias_penalty: PositiveFloat = 0.004
    """Keeps each kind's own bias near 0, since most kinds have only a few clips."""
    tag_precision: float = Field(0.7, gt=0, lt=1)
    """The share of tags that must be right, on sounds whose right tag is known."""

    @property
    def wanted_classes(self) -> list[str]:
        return self.classes


RECIPES: dict[str, type[Recipe] | type[NamingRecipe]] = {
    "localizer": LocalizerRecipe,
    "masks": MasksRecipe,
    "detector": DetectorRecipe,
    "second_look": SecondLookRecipe,
    "naming": NamingRecipe,
    "extractor": ExtractorRecipe,
    "separator": SeparatorRecipe,
    "gridnet": GridNetRecipe,
    "band_localizer": BandLocalizerRecipe,
    "feature_count": FeatureCountRecipe,
    "lasso": LassoRecipe,
    "stream_lasso": StreamLassoRecipe,
    "frame_detector": FrameDetectorRecipe,
    "perceptron": PerceptronRecipe,
}
"""By the key `task`."""


def load_recipe(name: str | Path) -> Recipe | NamingRecipe:
    """A built-in recipe or a TOML file."""
    path = find_toml(name, BUILT_IN, "recipe")
    return _checked(read_toml(path), path)


def recipe_from(values: dict[str, Any], origin: Path) -> Recipe:
    """A network's recipe whose `values` stand in the file `origin`, such as a study."""
    recipe = _checked(values, origin)
    if not isinstance(recipe, Recipe):
        raise CasaError(
            f"{origin}: the recipe '{recipe.task}' trains no network; run `casa train`, and name its preset"
        )
    return recipe


def _checked(values: dict[str, Any], origin: Path) -> Recipe | NamingRecipe:
    values = extended(values, origin, BUILT_IN, "recipe")
    if not (kind := RECIPES.get(str(values.get("task")))):
        raise CasaError(f"{origin}: task: must be one of {', '.join(RECIPES)}")
    beside = origin.parent / str(values.get("preset", ""))
    if beside.is_file():
        values = values | {"preset": str(beside.resolve())}
    return check(kind, values, origin)

"""A study: a family of scenes, the set-ups that hear them, and the measures to report."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from casa.config import Settings, check, extended, find_toml, read_toml
from casa.models.data.mixtures import FixedScene
from casa.models.evaluation.measures import NAMES, OF_EXTRACTION, OF_LONE_CLIPS, OF_RARE_EVENTS
from casa.models.training.recipe import ClassNames

BUILT_IN = Path(__file__).parent.parent / "studies"


class Condition(Settings):
    """One way of listening. Only an `oracle` sees the truth."""

    name: str
    preset: str | None = None
    recipe: dict[str, Any] | None = None
    """In place of a preset: a model to train first. The keys are a recipe's, `extends` among them."""
    strategy: str | None = Field(None, min_length=1)
    """Without, the head turns as the user's own preset says, and is still if that says nothing."""
    against: list[str] | None = None
    """The conditions that this one is compared with, trial by trial. Without, the study's first."""
    reflex: bool = True
    """Whether `face` turns to an onset, or waits for the scenes."""
    sensitivity: float | None = Field(None, ge=0, le=1)
    """As `--sensitivity`. Without, the preset's own."""
    oracle: Literal["none", "count", "directions", "masks"] = "none"
    azimuth_error: float = Field(0.0, ge=0)
    """The standard deviation, in degrees, of noise on the oracle's directions."""
    count_error: int = Field(0, ge=-4, le=4)
    """So many of the oracle's directions are left out, or added at random."""

    @field_validator("against", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.preset and self.recipe:
            raise ValueError("give either preset or recipe")
        if (self.azimuth_error or self.count_error) and self.oracle not in ("directions", "masks"):
            raise ValueError("azimuth_error and count_error need oracle = 'directions'")
        if self.count_error > 0 and self.oracle == "masks":
            raise ValueError("added directions have no true masks")
        return self


class Study(Settings):
    """A study's file. docs/studies.md explains the keys."""

    version: Literal[1] = 1
    scenes: Literal["live", "grid", "tracking", "own_noise", "rooms", "static", "rare_events", "alone", "orienting"]
    layouts: dict[str, FixedScene] = Field({})
    """The `static` scenes, by name."""
    seconds: float = Field(10.0, ge=4, le=600)
    """Of each trial of `static` and `rare_events`, and the most that `alone` plays of a clip."""
    classes: ClassNames = Field([])
    """The classes or subtypes that are targets, and are scored. Without, those of the first condition's detector."""
    sample: int | None = Field(None, gt=0)
    """Play only so many of the trials, drawn at random."""
    repeats: int = Field(1, gt=0, le=10_000)
    """Trials of each scene, with other sounds."""
    seed: int = Field(0, ge=0)
    balanced: bool = False
    """Decide with the detector's balanced thresholds, as the thesis did, in place of `label`."""
    by: list[str] = Field([])
    """Tags of the scenes, for each value of which the measures are also given."""
    measures: list[str] = Field(min_length=1)
    conditions: list[Condition] = Field(min_length=1)

    @property
    def extracts(self) -> bool:
        """Whether a measure needs the extractor."""
        return not OF_EXTRACTION.isdisjoint(self.measures)

    @property
    def comparisons(self) -> dict[str, list[str]]:
        """For each condition, those that it is compared with."""
        first, *others = self.conditions
        against = {each.name: [first.name] if each.against is None else each.against for each in others}
        return {first.name: first.against or []} | against

    @field_validator("measures")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        unknown = [name for name in names if name not in NAMES]
        if unknown:
            raise ValueError(f"unknown measure '{unknown[0]}'; valid: {', '.join(NAMES)}")
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.layouts) != (self.scenes == "static"):
            raise ValueError("layouts and scenes = 'static' go together")
        if self.scenes != "alone" and not OF_LONE_CLIPS.isdisjoint(self.measures):
            raise ValueError(f"the measures {', '.join(sorted(OF_LONE_CLIPS))} need scenes = 'alone'")
        if self.scenes == "rare_events" and not OF_RARE_EVENTS.issuperset(self.measures):
            raise ValueError(f"scenes = 'rare_events' gives only the measures {', '.join(sorted(OF_RARE_EVENTS))}")
        if len({condition.name for condition in self.conditions}) < len(self.conditions):
            raise ValueError("two conditions have the same name")
        for name, against in self.comparisons.items():
            others = [each.name for each in self.conditions if each.name != name]
            unknown = [each for each in against if each not in others]
            if unknown:
                raise ValueError(f"{name}: against: no other condition '{unknown[0]}'; valid: {', '.join(others)}")
        return self


def load_study(name: str | Path) -> tuple[Study, Path]:
    """A built-in study or a TOML file, and where it was found."""
    path = find_toml(name, BUILT_IN, "study")
    return check(Study, extended(read_toml(path), path, BUILT_IN, "study"), path), path

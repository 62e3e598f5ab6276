"""A study: a family of scenes, the set-ups that hear them, and the measures to report."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from casa.config import Settings, check, find_toml, read_toml
from casa.knowledge_sources.head_control import Strategy
from casa.models.evaluation.measures import MEASURES, OF_EXTRACTION

BUILT_IN = Path(__file__).parent.parent / "studies"


class Condition(Settings):
    """One way of listening. Only an `oracle` sees the truth."""

    name: str
    preset: str | None = None
    strategy: Strategy = "still"
    oracle: Literal["none", "count", "directions", "masks"] = "none"
    azimuth_error: float = Field(0.0, ge=0)
    """The standard deviation, in degrees, of noise on the oracle's directions."""


class Study(Settings):
    version: Literal[1] = 1
    scenes: Literal["live", "grid", "tracking", "own_noise", "rooms"]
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
        return not OF_EXTRACTION.isdisjoint(self.measures)

    @field_validator("measures")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in MEASURES]:
            raise ValueError(f"unknown measure '{unknown[0]}'; valid: {', '.join(MEASURES)}")
        return names


def load_study(name: str | Path) -> Study:
    path = find_toml(name, BUILT_IN, "study")
    return check(Study, read_toml(path), path)

"""What a training is given beside its recipe and its data."""

from dataclasses import dataclass
from pathlib import Path

from casa.models.training.pipeline import Preset


@dataclass(frozen=True)
class Aids:
    """What belongs to a machine, and so cannot stand in a recipe."""

    preset: Preset
    """The one that the recipe names, loaded."""
    teacher: Path | None = None
    """YAMNet."""
    start_from: Path | None = None
    """A checkpoint or a safetensors file."""
    workers: int = 1
    """The processes that make scenes."""

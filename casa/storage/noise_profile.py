"""The profile of a robot's own noise, as `casa calibrate` stores it."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from casa.config import Settings, check, read_toml
from casa.conventions import Array, decibels
from casa.storage.outputs import whole_file


class _Profile(Settings):
    version: Literal[1]
    own_noise_db: list[Annotated[float, Field(le=200)]] = Field(min_length=64, max_length=64)


def read_profile(path: Path) -> Array:
    """[64 bands] power, in the units of `Spectra.power`."""
    profile = check(_Profile, read_toml(path), path)
    power = 10 ** (np.array(profile.own_noise_db) / 10)
    return power.astype(np.float32)


def write_profile(path: Path, power: Array) -> None:
    """Store [64 bands] power as decibels in a new TOML file."""
    levels = ", ".join(f"{level:.1f}" for level in decibels(power))
    text = f"# The robot's own noise by band, at one microphone gain.\nversion = 1\nown_noise_db = [{levels}]\n"
    with whole_file(path) as partial:
        partial.write_text(text, encoding="utf-8")

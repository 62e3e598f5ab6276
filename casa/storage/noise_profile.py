"""The profile of a robot's own noise, as `casa calibrate` stores it."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from casa.config import Settings, check, read_toml
from casa.conventions import Array, decibels


class _Profile(Settings):
    version: Literal[1]
    own_noise_db: list[Annotated[float, Field(le=200)]] = Field(min_length=64, max_length=64)


def read_profile(path: Path) -> Array:
    """[64 bands] power, in the units of `Spectra.power`."""
    return (10 ** (np.array(check(_Profile, read_toml(path), path).own_noise_db) / 10)).astype(np.float32)


def write_profile(path: Path, power: Array) -> None:
    levels = ", ".join(f"{level:.1f}" for level in decibels(power))
    with path.open("x", encoding="utf-8") as file:
        file.write(
            f"# The robot's own noise by band, at one microphone gain.\nversion = 1\nown_noise_db = [{levels}]\n"
        )

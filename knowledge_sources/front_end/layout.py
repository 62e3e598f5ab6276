"""The options that lay out the gammatone front end's bands and frames, and the grids that follow from them."""

from functools import cache
from typing import ClassVar, Self

from pydantic import Field, model_validator

from casa.config import Settings
from casa.conventions import BLOCK, RATE, Array
from casa.errors import CasaError
from casa.hypotheses import Grid
from casa.knowledge_sources.front_end import modulation
from casa.knowledge_sources.front_end.gammatone import (
    FRAME,
    FRAME_HOP,
    HIGHEST_HZ,
    LOWEST_HZ,
    GammatoneBank,
    centre_frequencies,
)

MOST_BANDS = 256
LOWEST_CENTRE_HZ = 20
SHORTEST_WINDOW = 0.002
LONGEST_WINDOW = 2.0
SHORTEST_HOP = 0.001
"""These three are seconds."""


class BankOptions(Settings):
    """A gammatone bank, whose centres are evenly spaced on the ERB scale."""

    bands: int = Field(32, ge=2, le=MOST_BANDS)
    lowest_hz: float = Field(LOWEST_HZ, ge=LOWEST_CENTRE_HZ)
    highest_hz: float = Field(HIGHEST_HZ, le=RATE / 2)

    def bank(self) -> GammatoneBank:
        """New filters, at rest."""
        return GammatoneBank(self.bands, self.lowest_hz, self.highest_hz)

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.lowest_hz >= self.highest_hz:
            raise ValueError(f"lowest_hz must be below highest_hz, which is {self.highest_hz:g}")
        return self


class FrameOptions(Settings):
    """Frames of `window` seconds, every `hop` seconds."""

    rounded_to: ClassVar[int] = 1
    """Samples."""

    window: float = Field(FRAME / RATE, ge=SHORTEST_WINDOW, le=LONGEST_WINDOW)
    hop: float = Field(FRAME_HOP / RATE, ge=SHORTEST_HOP)

    @property
    def in_samples(self) -> tuple[int, int]:
        """The window and the hop."""
        window, hop = (round(each * RATE / self.rounded_to) * self.rounded_to for each in (self.window, self.hop))
        return window, hop

    @model_validator(mode="after")
    def _without_holes(self) -> Self:
        if self.hop > self.window:
            raise ValueError(f"the hop ({self.hop:g} s) must not be longer than the window ({self.window:g} s)")
        return self


class ModulationOptions(BankOptions, FrameOptions):
    """The amplitude modulation spectrogram has a bank of its own, and longer frames."""

    rounded_to: ClassVar[int] = modulation.DECIMATION

    bands: int = Field(modulation.MODULATION_BANDS, ge=2, le=MOST_BANDS)
    window: float = Field(modulation.WINDOW / RATE, ge=SHORTEST_WINDOW, le=LONGEST_WINDOW)
    hop: float = Field(modulation.HOP / RATE, ge=SHORTEST_HOP)


class FrameClock:
    """Follows where a stage's frames lie, from block to block. `window` and `hop` are in samples."""

    def __init__(self, window: int, hop: int) -> None:
        self._window = window
        self._hop = hop
        self._start = 0

    def grid(self, centres: Array, frames: int) -> Grid:
        """That of the next block, in which so many frames end."""
        grid = Grid(tuple(centres.tolist()), self._window, self._hop, self._start)
        self._start += frames * self._hop - BLOCK
        return grid


def require_standard(grid: Grid | None, window: int = FRAME, hop: int = FRAME_HOP) -> None:
    """For a stage that was fitted to the default range and frames, and would misread any others."""
    if grid and (grid.centres, grid.window, grid.hop) != (_standard_centres(len(grid.centres)), window, hop):
        raise CasaError(
            f"it needs bands from {LOWEST_HZ} to {HIGHEST_HZ} Hz, and frames of {window / RATE:g} s "
            f"every {hop / RATE:g} s"
        )


@cache
def _standard_centres(bands: int) -> tuple[float, ...]:
    return tuple(centre_frequencies(bands).tolist())

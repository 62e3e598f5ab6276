"""The sizes of the networks that a recipe may choose. Reading them needs no torch."""

from typing import Literal, Self

from pydantic import Field, model_validator

from casa.config import Settings


class ExtractorShape(Settings):
    """The live extractor's network."""

    concatenate: Literal["frequency", "features"] = "features"
    """Where the class embedding joins the audio's."""
    bins_a_token: Literal[1, 2, 4, 8, 16] = 8
    """How many frequency bins are taken together."""
    width: int = Field(48, ge=16, multiple_of=8)
    """The features of a token."""
    embedding: int = Field(32, gt=0)
    """The size of a class's embedding."""
    blocks: int = Field(2, gt=0)
    """Of the grid network."""
    frequency_units: int = Field(16, gt=0)
    """Of the LSTM across frequency."""
    time_units: int = Field(32, gt=0)
    """Of the LSTM across time."""
    attention_heads: Literal[0, 1, 2, 4, 8] = 0
    """0 leaves attention out."""


class PerceptronShape(Settings):
    """A perceptron on a stack of frames, each of 32 bands and 31 ms."""

    budget: int = Field(80_000, gt=0, le=10**8)
    """The most parameters that it may have, those that read the stack included. It decides the width."""
    depth: int = Field(2, gt=0, le=16)
    """Hidden layers."""
    frames: int = Field(5, ge=2, le=128)
    """In a stack: the frame that is judged, and those before it."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The share of units that are left out in a training step."""


class SeparatorShape(Settings):
    """The network that improves a sound which is extracted from a file."""

    fine: int = Field(32, gt=0)
    """The features of each frequency bin."""
    middle: int = Field(48, gt=0)
    """The features of each 4 bins."""
    width: int = Field(96, gt=0, multiple_of=4)
    """The features of each 16 bins, among which attention works."""
    blocks: int = Field(3, gt=0)
    """Of attention across time, attention across frequency and a convolution."""


class GridNetShape(Settings):
    """TS-TFGridNet. The defaults are those of Wu and Wang (2025)."""

    concatenate: Literal["frequency", "features"] = "frequency"
    """Where the class embedding joins the audio's: the paper's v1 and v2."""
    embedding: int = Field(512, gt=0)
    """The size of a class's embedding."""
    width: int = Field(48, gt=0)
    """The features of each bin and frame, D. A multiple of `heads`."""
    blocks: int = Field(2, gt=0)
    """Of the grid network."""
    units: int = Field(128, gt=0)
    """Of each LSTM, in each direction."""
    kernel: int = Field(4, gt=0, le=16)
    """How many neighbouring bins or frames are unfolded into one step of an LSTM."""
    stride: int = Field(1, gt=0)
    """The bins or frames from one such step to the next. At most `kernel`."""
    heads: int = Field(4, gt=0)
    """Of the attention across frames."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        if self.stride > self.kernel:
            raise ValueError("stride must not exceed kernel")
        return self


class FrameShape(Settings):
    """A detector on frames. The TCN's number of blocks follows from the recipe's `context`."""

    kind: Literal["tcn", "ldnn"] = "tcn"
    """A temporal convolutional network, or LSTM and dense layers."""
    width: int = Field(64, gt=0, le=4096)
    """The TCN's maps, or the units of a layer."""
    depth: int = Field(1, gt=0, le=16)
    """The LDNN's hidden dense layers."""
    memories: int = Field(2, gt=0, le=16)
    """The LDNN's LSTM layers."""
    dense_width: int | None = Field(None, gt=0, le=4096)
    """Of the LDNN's dense layers, if not `width`."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The share of units that are left out in a training step."""

"""The sizes of the networks that a recipe may choose. Reading them needs no torch."""

from typing import Literal

from pydantic import Field

from casa.config import Settings


class ExtractorShape(Settings):
    """The extractor's causal TF-GridNet."""

    concatenate: Literal["frequency", "features"] = "features"
    """Where the class embedding joins the audio's: the paper's v1 and v2."""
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
    frames: int = Field(9, ge=2, le=128)
    """In a stack: the frame that is judged, and those before it."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The share of units that are left out in a training step."""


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

"""What the trainer needs to know about one kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from casa.audio.stft import Stft
from casa.conventions import Array
from casa.knowledge_sources.front_end.bands import band_covariance
from casa.knowledge_sources.front_end.cues import FEATURES, CueExtractor
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture, MixtureSettings, draw_mixture
from casa.models.training.aids import Aids
from casa.models.training.pipeline import Pipeline
from casa.models.training.recipe import Recipe

Example = dict[str, Any]


@dataclass(frozen=True)
class OneBlock:
    """A network as it runs live, for export: sample inputs and outputs by name, and their free axes."""

    module: nn.Module
    inputs: dict[str, Tensor]
    outputs: list[str]
    free_axes: dict[str, dict[int, str]]
    in_8_bits: tuple[str, ...] = ()
    """How the names of the nodes begin that are quantised."""
    typical_inputs: Sequence[dict[str, Array]] = ()


class Task(ABC):
    """Owns the network; turns mixtures into examples, and examples into a loss and scores."""

    network: nn.Module
    features = FEATURES
    reads: ClassVar[tuple[type, ...]] = ()
    """The hypotheses that its examples are made of."""

    def __init__(self, recipe: Recipe, corpus: Corpus, aids: Aids) -> None:
        self.recipe = recipe
        self._preset = aids.preset

    @cached_property
    def pipeline(self) -> Pipeline:
        """The stages of the recipe's preset that give what the task `reads`."""
        return Pipeline(self._preset, self.reads)

    def draw(self, corpus: Corpus, settings: MixtureSettings, rng: np.random.Generator) -> Any:
        """A random scene for `example`: a `Mixture`, unless the task has scenes of its own."""
        return draw_mixture(corpus, settings, rng)

    @abstractmethod
    def example(self, scene: Any, rng: np.random.Generator, /) -> Example | None:
        """The arrays of one scene, or None if there is nothing in it to learn."""

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Take the weights of an earlier part of the training."""
        self.network.load_state_dict(weights)

    def prepare(self, examples: list[Example]) -> None:  # noqa: B027
        """Take statistics from the first training examples, into buffers of the network."""

    @abstractmethod
    def loss(self, examples: list[Example]) -> Tensor:
        """What one step makes smaller."""

    @abstractmethod
    def validate(self, examples: list[Example]) -> dict[str, Any]:
        """Metadata for the model file: `scores`, and whatever is chosen on validation data."""

    @abstractmethod
    def one_block(self) -> OneBlock:
        """The network in its live form. It is called after `validate`."""


def heard(mixture: Mixture) -> tuple[Array, Array, Array, Array]:
    """Spectra, band covariance, cues and level rise of a scene, from the live front end's own code."""
    spectra = Stft().process(mixture.ears)
    covariance = band_covariance(spectra)
    return spectra, covariance, *CueExtractor().process(covariance, mixture.own_noise)


def stacked(examples: list[Example], key: str) -> Tensor:
    """[examples, ...] float32."""
    return torch.as_tensor(np.stack([example[key] for example in examples])).float()


def joined(examples: list[Example], key: str) -> Tensor:
    """All examples' rows in one float32 tensor."""
    return torch.as_tensor(np.concatenate([example[key] for example in examples])).float()


def half(values: Array) -> Array:
    """Pooled examples are kept in 16 bits; torch converts many times faster than numpy."""
    return torch.from_numpy(np.ascontiguousarray(values)).half().numpy()


def in_batches(examples: list[Example], size: int = 8) -> list[list[Example]]:
    """Few enough at a time to keep the memory small."""
    return [examples[start : start + size] for start in range(0, len(examples), size)]

"""What the stages with an ONNX file share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from casa.config import Settings
from casa.conventions import Array
from casa.inference import Model
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end.cues import FEATURES


class LearnedSource(KnowledgeSource):
    """Loads the preset's model file, which must be of `kind` and take `inputs`."""

    kind: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]]

    class Options(Settings):
        model: Path

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        self.model = Model(options.model, self.kind, FEATURES, self.inputs)


class StatesById:
    """Recurrent states that follow source ids. The streams lie along `axis` of the network's state."""

    def __init__(self, initial: Array, axis: int) -> None:
        self._initial, self._axis = initial, axis
        self._states: dict[int, Array] = {}

    def gather(self, ids: Sequence[int]) -> Array:
        return np.concatenate([self._states.get(each, self._initial) for each in ids], self._axis)

    def store(self, ids: Sequence[int], states: Array, alive: Sequence[int]) -> None:
        """Keep the new states of `ids`, and forget those of sources that are no longer `alive`."""
        self._states = {each: self._states[each] for each in alive if each in self._states}
        self._states |= {each: states.take([row], self._axis) for row, each in enumerate(ids)}

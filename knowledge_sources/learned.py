"""What the stages with an ONNX file share."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from casa.config import Settings
from casa.conventions import Array
from casa.engine.inference import Model
from casa.hypotheses import Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end.cues import FEATURES


class LearnedSource(KnowledgeSource):
    """Loads the preset's model file, which must be of `kind`, and take these `features` as `inputs`."""

    kind: ClassVar[str]
    features: ClassVar[str] = FEATURES
    inputs: ClassVar[tuple[str, ...]]

    class Options(Settings):
        model: Path

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        self.model = Model(options.model, self.kind, self.features, self.inputs)


class StatesById:
    """Recurrent states that follow source ids. The streams lie along `axis` of the network's state."""

    def __init__(self, initial: Array, axis: int) -> None:
        self._initial, self._axis = initial, axis
        self._ids: list[int] = []
        self._latest = initial
        """The states of `_ids`, as the network gave them: most blocks have the same sources as the last."""
        self._resting: dict[int, Array] = {}

    def gather(self, ids: list[int], tracks: Tracks) -> Array:
        """The states of `ids`. Those of sources that are no longer among the `tracks` are forgotten."""
        if ids == self._ids:
            return self._latest
        known = self._resting | {each: self._latest.take([row], self._axis) for row, each in enumerate(self._ids)}
        self._resting = {track.id: known[track.id] for track in tracks.tracks if track.id in known}
        return np.concatenate([known.get(each, self._initial) for each in ids], self._axis)

    def store(self, ids: list[int], states: Array) -> None:
        self._ids, self._latest = ids, states

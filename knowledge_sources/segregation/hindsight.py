"""Extraction from a recording, which can wait for what comes later."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from casa.conventions import BLOCK, BLOCK_SECONDS, Array
from casa.engine.blackboard import View
from casa.hypotheses import Hypothesis, Masks
from casa.knowledge import Setup
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.segregation.stretch import Heard
from casa.records import Scene

CONTEXT_SECONDS = 8.0
"""How far before and after a window the scenes are known. A name is settled after about 5 s."""
_CONTEXT = round(CONTEXT_SECONDS / BLOCK_SECONDS)


@dataclass(frozen=True, eq=False)
class Passage(Hypothesis):
    """Some seconds of a recording with the sounds that were asked for. It comes long after its blocks."""

    start: int
    """The recording's sample at which it begins."""
    ears: Array
    """[2, samples]."""
    targets: tuple[str, ...]
    sounds: Array
    """[targets, 2, samples]."""


class Hindsight(LearnedSource):
    """Works on windows that overlap and fade into each other, so its memory does not grow with the recording."""

    needs = (Scene,)
    wants = (Masks,)
    gives = (Passage,)
    inputs = ("spectra", "label")
    window_seconds: ClassVar[float]
    overlap_seconds: ClassVar[float]

    class Options(LearnedSource.Options):
        labels: list[str] = Field([])
        """Classes, tags or `speech`. Every class, if neither this nor `azimuth` is given."""
        together: bool = False
        """Give them as one sound."""
        azimuth: float | None = None
        """In the world."""
        expected: bool = True
        """Whether the user expects these sounds to be there, so that a doubtful one is taken if none is better."""

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        self._window = round(self.window_seconds / BLOCK_SECONDS)
        self._overlap = round(self.overlap_seconds / BLOCK_SECONDS)
        self._heard: list[Heard] = []
        self._next = 0
        """The index in `_heard` of the first block that no passage has had."""
        self._fading: Array | None = None
        """The last window's sounds from that block on."""

    @abstractmethod
    def extract(self, wanted: list[list[str]], heard: Sequence[Heard], window: slice) -> Array:
        """[wanted, 2, samples] for the blocks `heard[window]`. Each sound is all that answers to some names."""

    def run(self, board: View) -> Iterator[Passage]:
        return self.hear(Heard(board.block, board[Scene], board.get(Masks)))

    def hear(self, heard: Heard) -> Iterator[Passage]:
        """The passages of which enough is known by this block."""
        if self._heard and self._heard[-1].block.index + 1 != heard.block.index:
            yield from self.finish()
        self._heard.append(heard)
        if len(self._heard) >= self._next + self._window + _CONTEXT:
            yield self._passage()

    def finish(self) -> Iterator[Passage]:
        while self._heard:
            yield self._passage()

    def _passage(self) -> Passage:
        heard, start = self._heard, self._next
        end = min(start + self._window, len(heard))
        first = max(0, end - self._window)  # a last window that would be short reaches further back
        wanted = self._wanted(heard[0].scene)
        sounds = self.extract(list(wanted.values()), heard, slice(first, end))[..., (start - first) * BLOCK :]
        if self._fading is not None:
            sounds = _faded_in(sounds, self._fading)
        if end == len(heard):
            self._heard, self._next, self._fading = [], 0, None
        else:
            end -= self._overlap
            self._fading = sounds[..., (end - start) * BLOCK :]
            self._next = min(end, max(_CONTEXT, self._window))
            self._heard = heard[end - self._next :]
        ears = np.concatenate([each.block.samples[:, : each.block.length] for each in heard[start:end]], axis=1)
        return Passage(heard[start].block.index * BLOCK, ears, tuple(wanted), sounds[..., : ears.shape[1]])

    def _wanted(self, scene: Scene) -> dict[str, list[str]]:
        """The names of each target."""
        if self.options.azimuth is not None:
            return {f"{self.options.azimuth:g}°": []}
        names = self.options.labels or list(scene.classes)
        return {",".join(names): names} if self.options.together else {name: [name] for name in names}


def _faded_in(sounds: Array, fading: Array) -> Array:
    length = fading.shape[-1]
    rise = np.sin(np.linspace(0, np.pi / 2, length, dtype=np.float32)) ** 2
    return np.concatenate([fading + rise * (sounds[..., :length] - fading), sounds[..., length:]], axis=-1)

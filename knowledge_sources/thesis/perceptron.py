"""The perceptron of Wang and Li, which scores every frame from a stack of band levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from casa.conventions import BLOCK_SECONDS, FRAMES, Array, decibels
from casa.engine.blackboard import View
from casa.hypotheses import Hypothesis, MixtureScores, Spectra
from casa.knowledge_sources.identification.detectors import Detector

FEATURES = "levels-1"
"""Named in each model's metadata; it changes whenever a value that these models read does."""
LEVEL_BANDS = 32
LEVEL_FRAMES = FRAMES // 2
"""In a block. Pairs of the spectra's bands and frames are joined, so that a small budget can afford several frames."""
FRAME_SECONDS = BLOCK_SECONDS / LEVEL_FRAMES
BACKGROUND_SECONDS = 4.0
"""The time constant with which each band's background follows its level."""
WIDEST_DB = 40.0
"""Levels are clipped this far from the background."""
RANGE_DB = 60.0
"""Below a block's strongest unit. What is fainter is a codec's or a filter's doing."""


class BandLevels:
    """Each band's level over its own background, so that neither gain nor colouring has a say."""

    def __init__(self) -> None:
        self._background: Array | None = None

    def process(self, power: Array) -> Array:
        """One block's `Spectra.power` to [LEVEL_FRAMES, LEVEL_BANDS] in dB."""
        frames = power[::2] + power[1::2]
        joined = frames[:, ::2] + frames[:, 1::2]
        levels = decibels(joined + joined.max() * 10 ** (-RANGE_DB / 10))
        mean = levels.mean(axis=0)
        before = mean if self._background is None else self._background
        background = np.maximum(before, levels.min(axis=0))  # so that it recovers at once from digital silence
        self._background = background + (mean - background) * BLOCK_SECONDS / BACKGROUND_SECONDS
        return (levels - background).clip(-WIDEST_DB, WIDEST_DB).astype(np.float32)


@dataclass(frozen=True, eq=False)
class FrameScores(Hypothesis):
    """What a detector says of each frame of a block."""

    logits: Array
    """[LEVEL_FRAMES, classes]."""


class PerceptronDetector(Detector):
    """Scores the mixture. Its state is the frames before the block, which its first stacks reach back to."""

    needs = (Spectra,)
    gives = (MixtureScores, FrameScores)
    kind = "perceptron"
    features = FEATURES
    inputs = ("levels", "state")

    def restart(self) -> None:
        self._levels = BandLevels()
        self._state = self.model.zeros("state")

    def run(self, board: View) -> Iterator[Any]:
        levels = self._levels.process(board[Spectra].power)
        of_block, of_frames, self._state = self.model.run(levels=levels, state=self._state)
        yield MixtureScores(of_block, self.outputs)
        yield FrameScores(of_frames)

"""The thesis's detectors: Lasso on block vectors, and networks on frames."""

from collections.abc import Iterator

import numpy as np

from casa.engine.blackboard import View
from casa.hypotheses import Masks, MixtureScores, Modulation, Ratemap, Spectra, SpectralFeatures, StreamScores, Tracks
from casa.knowledge_sources.identification.detectors import Detector, active_masks
from casa.knowledge_sources.thesis.features import FEATURES, Window


class LassoDetector(Detector):
    """A sparse linear model for each class, on the mixture's last `context` seconds."""

    needs = (Ratemap, Modulation, SpectralFeatures)
    gives = (MixtureScores,)
    kind = "lasso"
    features = FEATURES
    inputs = ("vectors",)

    def restart(self) -> None:
        self._window = Window(self.model.metadata["context"])

    def run(self, board: View) -> Iterator[MixtureScores]:
        self._window.advance(board[Ratemap], board[Modulation], board[SpectralFeatures])
        (logits,) = self.model.run(vectors=self._window.block_vector()[None])
        yield MixtureScores(logits[0], self.outputs)


class StreamLassoDetector(Detector):
    """A sparse linear model for each class, on each active source's masked features."""

    needs = (Ratemap, Modulation, Spectra, Masks, Tracks)
    gives = (StreamScores,)
    optional = True
    kind = "stream_lasso"
    features = FEATURES
    inputs = ("vectors",)

    def restart(self) -> None:
        self._window = Window()

    def run(self, board: View) -> Iterator[StreamScores]:
        self._window.advance(board[Ratemap], board[Modulation])
        ids, masks = active_masks(board[Masks], board[Tracks], board[Spectra])
        (logits,) = self.model.run(vectors=self._window.stream_vectors(masks))
        yield StreamScores(np.array(ids, int), logits, self.outputs)


class FrameDetector(Detector):
    """Runs a TCN or an LDNN on the mixture."""

    needs = (Ratemap, Modulation)
    gives = (MixtureScores,)
    kind = "frame_detector"
    features = FEATURES
    inputs = ("frames", "state")

    def restart(self) -> None:
        self._window = Window()
        self._state = self.model.zeros("state")

    def run(self, board: View) -> Iterator[MixtureScores]:
        self._window.advance(board[Ratemap], board[Modulation])
        logits, self._state = self.model.run(frames=self._window.frame_vectors()[None], state=self._state)
        yield MixtureScores(logits[0], self.outputs)

"""The class detectors: one network, run on the whole mixture and on each segregated stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from casa.conventions import FRAMES, Array
from casa.engine.blackboard import View
from casa.engine.compiled import compiled
from casa.errors import CasaError
from casa.hypotheses import Calibration, Cues, Masks, MixtureScores, Spectra, StreamScores, Tracks
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import SILENCE
from casa.knowledge_sources.identification.fusion import RULES
from casa.knowledge_sources.learned import LearnedSource, StatesById

NO_MASK = np.ones((1, FRAMES, BANDS), np.float32)


@compiled
def _over_mean(power: Array) -> Array:
    return power * np.float32(1 / (power.mean() + 1e4 * SILENCE))


def relative_power(spectra: Spectra) -> Array:
    """[1, FRAMES, BANDS] with a mean of 1, so that the recording's level has no say; 0 in silence."""
    return _over_mean(spectra.power)[None]


@compiled
def _of_both_ears(masks: Array, rows: Array, covariance: Array) -> Array:
    out = np.empty((len(rows), FRAMES, BANDS), np.float32)
    for index, row in enumerate(rows):
        for frame in range(FRAMES):
            for band in range(BANDS):
                left, right = covariance[frame, 0, band], covariance[frame, 1, band] + np.float32(SILENCE)
                weighted = masks[row, 0, frame, band] * left + masks[row, 1, frame, band] * right
                out[index, frame, band] = weighted / (left + right)
    return out


def active_masks(masks: Masks, tracks: Tracks, spectra: Spectra) -> tuple[list[int], Array]:
    """The active sources' ids and masks [streams, FRAMES, BANDS], each ear weighted by its power."""
    active = {track.id for track in tracks.tracks if track.active}
    rows = {each: row for row, each in enumerate(masks.ids.tolist()) if each in active}
    return list(rows), _of_both_ears(masks.masks, np.array(list(rows.values()), int), spectra.covariance)


class Detector(LearnedSource):
    """A stage whose model file names its classes and their thresholds."""

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        try:
            found = self.model.metadata
            self.calibration = Calibration(
                tuple(found["classes"]),
                tuple(found["class_thresholds"]),
                tuple(found["label_thresholds"]),
                {rule: np.array(found["fusion"][rule], float).reshape(terms + 1) for rule, terms in RULES.items()},
            )
        except KeyError as error:
            raise CasaError(f"{options.model}: its metadata lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise CasaError(f"{options.model}: its metadata does not fit: {error}") from error


class NetworkDetector(Detector):
    kind = "detector"
    inputs = ("power", "masks", "rise", "state")

    def _detect(self, board: View, masks: Array, state: Array) -> list[Array]:
        return self.model.run(power=relative_power(board[Spectra]), masks=masks, rise=board[Cues].rise, state=state)


class MixtureDetector(NetworkDetector):
    needs = (Spectra, Cues)
    gives = (MixtureScores,)

    def restart(self) -> None:
        self._state = self.model.zeros("state")

    def run(self, board: View) -> Iterator[MixtureScores]:
        logits, self._state = self._detect(board, NO_MASK, self._state)
        yield MixtureScores(logits[0], self.calibration)


class StreamDetector(NetworkDetector):
    needs = (Spectra, Cues, Masks, Tracks)
    gives = (StreamScores,)
    optional = True

    def restart(self) -> None:
        self._states = StatesById(self.model.zeros("state"), axis=0)

    def run(self, board: View) -> Iterator[StreamScores]:
        ids, masks = active_masks(board[Masks], board[Tracks], board[Spectra])
        logits = np.zeros((0, len(self.calibration.classes)), np.float32)
        if ids:
            logits, states = self._detect(board, masks, self._states.gather(ids, board[Tracks]))
            self._states.store(ids, states)
        yield StreamScores(np.array(ids, int), logits, self.calibration)

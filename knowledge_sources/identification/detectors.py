"""The class detectors: one network, run on the whole mixture and on each segregated stream."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from casa.conventions import FRAMES, Array
from casa.engine.blackboard import View
from casa.engine.compiled import compiled
from casa.errors import CasaError
from casa.hypotheses import Cues, DetectorOutputs, Kind, Masks, MixtureScores, Spectra, StreamScores, Tracks
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import ABOVE_OWN_NOISE, SILENCE
from casa.knowledge_sources.identification.fusion import RULES
from casa.knowledge_sources.learned import LearnedSource, StatesById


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


def stream_masks(masks: Masks, ids: list[int], spectra: Spectra) -> Array:
    """[ids, FRAMES, BANDS]: those sources' masks, each ear weighted by its power."""
    rows = np.array(list(map(masks.ids.tolist().index, ids)), int)
    return _of_both_ears(masks.masks, rows, spectra.covariance)


def active_masks(masks: Masks, tracks: Tracks, spectra: Spectra) -> tuple[list[int], Array]:
    """The ids of the sources that are sounding, and their `stream_masks`."""
    active = {track.id for track in tracks.tracks if track.active}
    ids = [each for each in masks.ids.tolist() if each in active]
    return ids, stream_masks(masks, ids, spectra)


def mixture_mask(cues: Cues) -> Array:
    """[1, FRAMES, BANDS]: lets through all but the robot's own noise, which is of no class."""
    return cues.units[:, ABOVE_OWN_NOISE]


def read_kinds(metadata: dict[str, Any], path: Path) -> tuple[Kind, ...]:
    """The kinds that a model file names, if any."""
    try:
        return tuple(Kind(*pair) for pair in metadata.get("kinds", ()))
    except TypeError as error:
        raise CasaError(f"{path}: its metadata does not fit: a kind is a label and a tag") from error


class Detector(LearnedSource):
    """A stage whose model file names its classes and their thresholds."""

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        try:
            found = self.model.metadata
            self.outputs = DetectorOutputs(
                tuple(found["classes"]),
                tuple(found["class_thresholds"]),
                tuple(found["label_thresholds"]),
                {rule: np.array(found["fusion"][rule], float).reshape(terms + 1) for rule, terms in RULES.items()},
                read_kinds(found, options.model),
            )
        except KeyError as error:
            raise CasaError(f"{options.model}: its metadata lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise CasaError(f"{options.model}: its metadata does not fit: {error}") from error


class NetworkDetector(Detector):
    """The default detector: a network on one masked block, with a memory."""

    kind = "detector"
    inputs = ("power", "masks", "rise", "state")

    def _detect(self, board: View, power: Array, masks: Array, state: Array) -> tuple[Array, Array, Array | None]:
        """The classes' logits, the next state, and the kinds' logits if the model has any."""
        logits, state, *kind_logits = self.model.run(power=power, masks=masks, rise=board[Cues].rise, state=state)
        return logits, state, kind_logits[0] if kind_logits else None


class MixtureDetector(NetworkDetector):
    """Hears everything but the robot's own noise."""

    needs = (Spectra, Cues)
    wants = (StreamScores,)
    gives = (MixtureScores,)

    class Options(NetworkDetector.Options):
        skip_above: float = Field(0.95, ge=0, le=1)
        """If the streams hold more than this share of the power, the mixture has no more to tell than they have."""

    def restart(self) -> None:
        self._state = self.model.zeros("state")

    def run(self, board: View) -> Iterator[MixtureScores]:
        yield self._from_streams(board.get(StreamScores)) or self._by_network(board)

    def _from_streams(self, streams: StreamScores | None) -> MixtureScores | None:
        """Each class as in the stream that has most of it, and the kinds of the loudest stream.

        A detector without kinds is judged by thresholds that were chosen for its own view of the mixture.
        """
        if not streams or streams.shares is None or streams.kind_logits is None:
            return None
        if (streams.outputs.classes, streams.outputs.kinds) != (self.outputs.classes, self.outputs.kinds):
            return None
        if min(1, streams.shares.sum()) <= self.options.skip_above:
            return None
        return MixtureScores(streams.logits.max(axis=0), self.outputs, streams.kind_logits[streams.shares.argmax()])

    def _by_network(self, board: View) -> MixtureScores:
        power = relative_power(board[Spectra])
        logits, self._state, kind_logits = self._detect(board, power, mixture_mask(board[Cues]), self._state)
        return MixtureScores(logits[0], self.outputs, None if kind_logits is None else kind_logits[0])


class StreamDetector(NetworkDetector):
    """Hears each active source's stream. Its memory follows the source's id."""

    needs = (Spectra, Cues, Masks, Tracks)
    gives = (StreamScores,)
    optional = True

    def restart(self) -> None:
        self._states = StatesById(self.model.zeros("state"), axis=0)

    def run(self, board: View) -> Iterator[StreamScores]:
        ids, masks = active_masks(board[Masks], board[Tracks], board[Spectra])
        if not ids:
            yield StreamScores(np.zeros(0, int), np.zeros((0, len(self.outputs.classes)), np.float32), self.outputs)
            return
        power = relative_power(board[Spectra])
        logits, states, kind_logits = self._detect(board, power, masks, self._states.gather(ids, board[Tracks]))
        self._states.store(ids, states)
        shares = masks.reshape(len(ids), -1) @ power.ravel() / power.size
        yield StreamScores(np.array(ids), logits, self.outputs, kind_logits, shares)

"""Pulls out the sound of a class or a tag, or of a direction, block by block as it comes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from casa.audio.stft import InverseStft
from casa.config import Settings
from casa.conventions import FRAMES, Array
from casa.engine.blackboard import View
from casa.engine.inference import Model
from casa.errors import CasaError
from casa.hypotheses import Extracted, Masks, Spectra
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN, BANDS
from casa.knowledge_sources.front_end.cues import FEATURES, SILENCE
from casa.knowledge_sources.identification.names import answers_to
from casa.knowledge_sources.segregation.wanted import source_towards
from casa.records import Scene

HALF_GAIN_ODDS = 0.3
"""An error in dB costs less than one in power, so a stream is let through by half at these odds of its class."""
ASKED_FOR_ODDS = 2.0
"""Scores assume that known sounds are rare. One that a user asks for is likelier to be there."""
HINT_MAPS = 4
HINT_SCORES = 3
INPUTS = ("spectra", "hints", "scores", "label", "state")


def spectra_input(spectra: Spectra) -> Array:
    """[1, 4, FRAMES, 257]: the real and imaginary parts of both ears, at the block's own level."""
    scaled = spectra.bins / np.float32(np.sqrt(spectra.power.mean() + SILENCE))
    return np.concatenate([scaled.real, scaled.imag])[None]


def class_hints(labels: Sequence[str], scene: Scene, masks: Masks) -> tuple[Array, Array]:
    """What the blackboard knows of each class: maps [labels, HINT_MAPS, FRAMES, BANDS] and scores.

    The maps are the plain mask of each ear, the likeliest stream's mask, and the share of all streams.
    The scores are the class's own, and those of its two likeliest streams.
    """
    by_id = {source.id: source.scores for source in scene.sources}
    table = [[by_id[each].get(label, 0.0) for each in masks.ids.tolist()] + [0, 0] for label in labels]
    scores = _if_asked_for(np.array(table, np.float32))
    streams = np.concatenate([masks.masks, np.zeros((2, 2, FRAMES, BANDS), np.float32)])
    weights = scores**2 / (scores**2 + (HALF_GAIN_ODDS * (1 - scores)) ** 2)
    both_ears = streams.mean(axis=1)
    everything = np.broadcast_to(both_ears.sum(axis=0), (len(labels), 1, FRAMES, BANDS))
    maps = np.concatenate(
        [np.tensordot(weights, streams, 1), both_ears[scores.argmax(axis=1), None], everything], axis=1
    )
    own = _if_asked_for(np.array([[scene.classes.get(label, 0.0)] for label in labels], np.float32))
    return maps, np.concatenate([own, -np.sort(-scores)[:, :2]], axis=1)


def _if_asked_for(scores: Array) -> Array:
    return ASKED_FOR_ODDS * scores / (1 + (ASKED_FOR_ODDS - 1) * scores)


class Extractor(KnowledgeSource):
    """With a `model`, a network refines the streams' masks for each class; without, they are used as they are."""

    needs = (Spectra, Masks, Scene)
    gives = (Extracted,)
    optional = True

    class Options(Settings):
        model: Path | None = None
        labels: list[str] = Field([])
        """Classes, tags or `speech`. Every class, if neither this nor `azimuth` is given."""
        azimuth: float | None = None
        """In the world."""

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        self._model = Model(options.model, "extractor", FEATURES, INPUTS) if options.model else None

    def restart(self) -> None:
        self._inverse = InverseStft()
        self._state: Array | None = None

    def run(self, board: View) -> Iterator[Extracted]:
        scene, masks, spectra = board[Scene], board[Masks], board[Spectra]
        if self.options.azimuth is None:
            targets = self.options.labels or list(scene.classes)
            gains = self._of_names(targets, scene, masks, spectra)
        else:
            targets = [f"{self.options.azimuth:g}°"]
            gains = self._towards(scene, masks)[None, ..., BAND_OF_BIN]
        yield Extracted(tuple(targets), self._inverse.process(gains * spectra.bins))

    def _of_names(self, names: list[str], scene: Scene, masks: Masks, spectra: Spectra) -> Array:
        """[names, 2, FRAMES, BINS]: the gains of the classes that answer to each name, and of other sources' tags."""
        members = [[label for label in scene.classes if answers_to([name], label, None)] for name in names]
        classes = list(dict.fromkeys(label for labels in members for label in labels))
        by_class = dict(zip(classes, self._of_classes(classes, scene, masks, spectra), strict=True)) if classes else {}
        sources = {source.id: source for source in scene.sources}
        gains = np.zeros((len(names), *spectra.bins.shape), np.float32)
        for own, name, labels in zip(gains, names, members, strict=True):
            for label in labels:
                own += by_class[label]
            for source, mask in zip(masks.ids.tolist(), masks.masks, strict=True):
                if sources[source].label not in labels and answers_to([name], None, sources[source].tag):
                    own += mask[..., BAND_OF_BIN]
            if len(labels) > 1:  # a voice that could be either's is let through by both
                np.minimum(own, 1, out=own)
        return gains

    def _of_classes(self, labels: list[str], scene: Scene, masks: Masks, spectra: Spectra) -> Array:
        hints, scores = class_hints(labels, scene, masks)
        if not self._model:
            return hints[:, :2][..., BAND_OF_BIN]
        _require_known(labels, self._model.metadata["classes"])
        if self._state is None:
            self._state = self._model.zeros("state").repeat(len(labels), axis=0)
        label = np.array([self._model.metadata["classes"].index(each) for each in labels], np.int64)
        gains, self._state = self._model.run(
            spectra=spectra_input(spectra), hints=hints, scores=scores, label=label, state=self._state
        )
        return gains

    def _towards(self, scene: Scene, masks: Masks) -> Array:
        """[2, FRAMES, BANDS]: the mask of the source at the asked-for azimuth."""
        by_id: dict[int | None, Array] = dict(zip(masks.ids.tolist(), masks.masks, strict=True))
        nearest = source_towards(self.options.azimuth, scene, masks.ids.tolist())
        return by_id.get(nearest, np.zeros((2, FRAMES, BANDS), np.float32))


def _require_known(labels: list[str], classes: list[str]) -> None:
    if unknown := [label for label in labels if label not in classes]:
        raise CasaError(f"its network does not know the class '{unknown[0]}'; extend the preset plain_extraction")

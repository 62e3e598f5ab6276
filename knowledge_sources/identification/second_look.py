"""A second, closer look at each new sound, by a larger network than the detector's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array
from casa.engine.blackboard import View
from casa.hypotheses import Cues, MixtureScores, Opinion, SecondOpinions, Spectra, StreamScores
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.cues import SILENCE
from casa.knowledge_sources.identification.detectors import read_kinds
from casa.knowledge_sources.identification.spectrogram import FEATURES, fine_power, power_gains
from casa.knowledge_sources.identification.stretches import Stretches
from casa.knowledge_sources.learned import LearnedSource


class SecondLook(LearnedSource):
    """It runs only beside a detector that has learned the same kinds, since their opinions are added up."""

    needs = (Spectra, Cues)
    wants = Stretches.WANTS
    gives = (SecondOpinions,)
    optional = True
    kind = "second_look"
    features = FEATURES
    inputs = ("power", "gains")

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        self.kinds = read_kinds(self.model.metadata, options.model)

    def restart(self) -> None:
        self._stretches = Stretches(_piece)

    def ready(self, board: View) -> bool:
        scores = board.get(MixtureScores) or board.get(StreamScores)
        return scores is not None and scores.outputs.kinds == self.kinds

    def run(self, board: View) -> Iterator[SecondOpinions]:
        yield SecondOpinions(tuple(self._look(source, pieces) for source, pieces in self._stretches.due(board)))

    def _look(self, source: int, pieces: list[tuple[Spectra, Array]]) -> Opinion:
        power = np.concatenate([fine_power(spectra.bins) for spectra, _ in pieces])
        gains = np.concatenate([power_gains(mask) for _, mask in pieces])
        logits, kind_logits = self.model.run(power=power[None] / np.float32(power.mean() + SILENCE), gains=gains[None])
        return Opinion(source, len(pieces) * BLOCK_SECONDS, np.concatenate([logits[0], kind_logits[0]]))


def _piece(spectra: Spectra, mask: Array) -> tuple[Spectra, Array]:
    """Most blocks are never looked at, so nothing is computed yet."""
    return spectra, mask

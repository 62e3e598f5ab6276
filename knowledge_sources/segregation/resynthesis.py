"""Each source's own sound."""

from collections.abc import Iterator

import numpy as np

from casa.audio.stft import InverseStft
from casa.conventions import BLOCK
from casa.engine.blackboard import View
from casa.hypotheses import Masks, Spectra, StreamAudio
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN


class Resynthesis(KnowledgeSource):
    needs = (Masks, Spectra)
    gives = (StreamAudio,)
    on_demand = True
    optional = True

    def restart(self) -> None:
        self._inverses: dict[int, InverseStft] = {}

    def run(self, board: View) -> Iterator[StreamAudio]:
        masks = board[Masks]
        self._inverses = {each: self._inverses.get(each) or InverseStft() for each in masks.ids.tolist()}
        spectra = masks.masks[..., BAND_OF_BIN] * board[Spectra].bins
        sounds = [inverse.process(each) for inverse, each in zip(self._inverses.values(), spectra, strict=True)]
        yield StreamAudio(masks.ids, np.array(sounds, np.float32).reshape(-1, 2, BLOCK))

"""The stages of the spectral front end, which feeds the networks."""

from collections.abc import Iterator

from casa.audio.stft import Stft
from casa.engine.blackboard import View
from casa.hypotheses import Cues, OwnNoise, Spectra
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.bands import band_covariance
from casa.knowledge_sources.front_end.cues import ABOVE_OWN_NOISE, CueExtractor
from casa.knowledge_sources.front_end.own_voice import is_own_voice, own_frames


class SpectraSource(KnowledgeSource):
    """Each ear's short-time spectrum, and the ears' covariance in bands."""

    gives = (Spectra,)
    on_demand = True

    def restart(self) -> None:
        self._stft = Stft()

    def run(self, board: View) -> Iterator[Spectra]:
        bins = self._stft.process(board.block.samples)
        covariance = band_covariance(bins)
        power = covariance[:, 0] + covariance[:, 1]
        yield Spectra(bins, covariance, power)


class CueSource(KnowledgeSource):
    """What the networks read of each time-frequency unit; see `cues`."""

    needs = (Spectra,)
    wants = (OwnNoise,)
    gives = (Cues,)
    on_demand = True

    def restart(self) -> None:
        self._extractor = CueExtractor()

    def run(self, board: View) -> Iterator[Cues]:
        own_noise = board.get(OwnNoise)
        units, rise = self._extractor.process(board[Spectra].covariance, own_noise.power if own_noise else None)
        own_voice = board.block.own_voice
        if own_voice is not None:
            is_own = is_own_voice(board.block, board[Spectra]) | own_frames(own_voice)
            units[0, ABOVE_OWN_NOISE, is_own] = 0
        yield Cues(units, rise)

"""The stages of the gammatone front end. Each runs only if something reads it."""

from collections.abc import Iterator

from pydantic import Field

from casa.config import Settings
from casa.conventions import Array
from casa.engine.blackboard import View
from casa.hypotheses import BinauralCues, HairCells, Levelled, Modulation, Onsets, Ratemap, SpectralFeatures
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.binaural import BinauralExtractor
from casa.knowledge_sources.front_end.gammatone import GammatoneBank, RatemapExtractor, hair_cells
from casa.knowledge_sources.front_end.level import LevelControl
from casa.knowledge_sources.front_end.modulation import ModulationExtractor
from casa.knowledge_sources.front_end.ratemap_features import Predecessors, onset_strength, spectral_features


class LevelSource(KnowledgeSource):
    """Both ears after level control, which the other stages here prefer to the plain samples."""

    gives = (Levelled,)
    on_demand = True

    def restart(self) -> None:
        self._control = LevelControl()

    def run(self, board: View) -> Iterator[Levelled]:
        yield Levelled(self._control.process(board.block.samples))


class HairCellSource(KnowledgeSource):
    """The gammatone bank's half-wave rectified outputs."""

    wants = (Levelled,)
    gives = (HairCells,)
    on_demand = True

    class Options(Settings):
        bands: int = Field(32, ge=2, le=256)

    def restart(self) -> None:
        self._bank = GammatoneBank(self.options.bands)

    def run(self, board: View) -> Iterator[HairCells]:
        samples = (board.get(Levelled) or board.block).samples
        yield HairCells(hair_cells(self._bank.process(samples)), self._bank.centres)


class RatemapSource(KnowledgeSource):
    """The hair cells' smoothed power in each frame and band."""

    needs = (HairCells,)
    gives = (Ratemap,)
    on_demand = True

    def restart(self) -> None:
        self._extractor: RatemapExtractor | None = None

    def run(self, board: View) -> Iterator[Ratemap]:
        cells = board[HairCells]
        self._extractor = self._extractor or RatemapExtractor(len(cells.centres))
        yield Ratemap(self._extractor.process(cells.signal))


class BinauralSource(KnowledgeSource):
    """Cross-correlation, ITD, ILD and coherence in each frame and band."""

    needs = (HairCells,)
    gives = (BinauralCues,)
    on_demand = True

    def restart(self) -> None:
        self._extractor = BinauralExtractor()

    def run(self, board: View) -> Iterator[BinauralCues]:
        yield self._extractor.process(board[HairCells].signal)


class ModulationSource(KnowledgeSource):
    """The amplitude modulation spectrogram."""

    wants = (Levelled,)
    gives = (Modulation,)
    on_demand = True

    def restart(self) -> None:
        self._extractor = ModulationExtractor()

    def run(self, board: View) -> Iterator[Modulation]:
        samples = (board.get(Levelled) or board.block).samples
        yield Modulation(self._extractor.process(samples))


class _OfRatemap(KnowledgeSource):
    needs = (Ratemap,)
    on_demand = True

    def restart(self) -> None:
        self._predecessors = Predecessors()

    def _now_and_before(self, board: View) -> tuple[Array, Array]:
        return board[Ratemap].power, self._predecessors.of(board[Ratemap].power)


class OnsetSource(_OfRatemap):
    """How much each unit of the ratemap rose."""

    gives = (Onsets,)

    def run(self, board: View) -> Iterator[Onsets]:
        yield Onsets(onset_strength(*self._now_and_before(board)))


class SpectralFeatureSource(_OfRatemap):
    """Fourteen measures of the shape of each ratemap frame."""

    gives = (SpectralFeatures,)

    def run(self, board: View) -> Iterator[SpectralFeatures]:
        yield SpectralFeatures(spectral_features(*self._now_and_before(board)))

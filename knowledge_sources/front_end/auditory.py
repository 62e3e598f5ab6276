"""The stages of the gammatone front end. Each runs only if something reads it."""

from collections.abc import Iterator
from dataclasses import replace

from casa.conventions import Array
from casa.engine.blackboard import View
from casa.hypotheses import BinauralCues, HairCells, Levelled, Modulation, Onsets, Ratemap, SpectralFeatures
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.binaural import BinauralExtractor
from casa.knowledge_sources.front_end.gammatone import RatemapExtractor, hair_cells
from casa.knowledge_sources.front_end.layout import BankOptions, FrameClock, FrameOptions, ModulationOptions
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
    Options = BankOptions

    def restart(self) -> None:
        self._bank = self.options.bank()

    def run(self, board: View) -> Iterator[HairCells]:
        samples = (board.get(Levelled) or board.block).samples
        yield HairCells(hair_cells(self._bank.process(samples)), self._bank.centres)


class RatemapSource(KnowledgeSource):
    """The hair cells' smoothed power in each frame and band."""

    needs = (HairCells,)
    gives = (Ratemap,)
    on_demand = True
    Options = FrameOptions

    def restart(self) -> None:
        self._extractor: RatemapExtractor | None = None
        self._clock = FrameClock(*self.options.in_samples)

    def run(self, board: View) -> Iterator[Ratemap]:
        cells = board[HairCells]
        self._extractor = self._extractor or RatemapExtractor(len(cells.centres), *self.options.in_samples)
        power = self._extractor.process(cells.signal)
        yield Ratemap(power, self._clock.grid(cells.centres, len(power)))


class BinauralSource(KnowledgeSource):
    """Cross-correlation, ITD, ILD and coherence in each frame and band."""

    needs = (HairCells,)
    gives = (BinauralCues,)
    on_demand = True
    Options = FrameOptions

    def restart(self) -> None:
        self._extractor = BinauralExtractor(*self.options.in_samples)
        self._clock = FrameClock(*self.options.in_samples)

    def run(self, board: View) -> Iterator[BinauralCues]:
        cells = board[HairCells]
        cues = self._extractor.process(cells.signal)
        yield replace(cues, grid=self._clock.grid(cells.centres, len(cues.itd)))


class ModulationSource(KnowledgeSource):
    """The amplitude modulation spectrogram."""

    wants = (Levelled,)
    gives = (Modulation,)
    on_demand = True
    Options = ModulationOptions

    def restart(self) -> None:
        self._bank = self.options.bank()
        self._extractor = ModulationExtractor(self._bank, *self.options.in_samples)
        self._clock = FrameClock(*self.options.in_samples)

    def run(self, board: View) -> Iterator[Modulation]:
        samples = (board.get(Levelled) or board.block).samples
        amplitude = self._extractor.process(samples)
        yield Modulation(amplitude, self._clock.grid(self._bank.centres, len(amplitude)))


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
        yield Onsets(onset_strength(*self._now_and_before(board)), board[Ratemap].grid)


class SpectralFeatureSource(_OfRatemap):
    """Fourteen measures of the shape of each ratemap frame."""

    gives = (SpectralFeatures,)

    def run(self, board: View) -> Iterator[SpectralFeatures]:
        grid = board[Ratemap].grid
        yield SpectralFeatures(spectral_features(*self._now_and_before(board), grid.centres if grid else None), grid)

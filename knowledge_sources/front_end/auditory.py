"""The stages of the gammatone front end. Each runs only if something reads it."""

from collections.abc import Iterator

from pydantic import Field

from casa.blackboard import View
from casa.config import Settings
from casa.hypotheses import BinauralCues, HairCells, Ratemap
from casa.knowledge import KnowledgeSource
from casa.knowledge_sources.front_end.binaural import BinauralExtractor
from casa.knowledge_sources.front_end.gammatone import GammatoneBank, RatemapExtractor, hair_cells


class HairCellSource(KnowledgeSource):
    gives = (HairCells,)
    on_demand = True

    class Options(Settings):
        bands: int = Field(32, ge=2, le=256)

    def restart(self) -> None:
        self._bank = GammatoneBank(self.options.bands)

    def run(self, board: View) -> Iterator[HairCells]:
        yield HairCells(hair_cells(self._bank.process(board.block.samples)), self._bank.centres)


class RatemapSource(KnowledgeSource):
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
    needs = (HairCells,)
    gives = (BinauralCues,)
    on_demand = True

    def restart(self) -> None:
        self._extractor = BinauralExtractor()

    def run(self, board: View) -> Iterator[BinauralCues]:
        yield self._extractor.process(board[HairCells].signal)

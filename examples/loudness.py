"""A knowledge source of one's own. `casa sim --preset examples/loudness.toml --out run` logs its records."""

from casa.conventions import decibels
from casa.knowledge import KnowledgeSource
from casa.records import Record


class Loudness(Record):
    topic: str = "loudness"
    time: float
    level_db: float


class LoudnessMeter(KnowledgeSource):
    gives = (Loudness,)
    interval = 1.0

    def run(self, board):
        yield Loudness(time=board.block.start, level_db=decibels(board.block.samples.var()))

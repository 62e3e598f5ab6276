"""Gathers what the detector, the second look and the tagger say of each sound, over its whole life."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array
from casa.engine.blackboard import Page, View
from casa.hypotheses import MIXTURE, Masks, MixtureScores, SecondOpinions, StreamScores, TaggerOpinions, Tracks
from casa.knowledge_sources.identification.fusion import BlockScores
from casa.knowledge_sources.identification.sounders import Sounder, sounder_pitches

DETECTOR, SECOND_LOOK, TAGGER = WITNESSES = ("detector", "second_look", "tagger")
FORGET_SECONDS = 2.0
"""After a longer silence, a source begins a new sound. A smoke alarm rests for 1.5 s between its pulses."""
MEMORY_SECONDS = 4.0
"""Evidence fades to 1/e in this time, so that a source's name can follow a change."""
DB_A_DECADE = 30.0
"""A block that is this much louder counts ten times as much: a dying echo says little."""
HEARD_LOGIT = -1.0
"""From this logit on, the detector may be hearing a class in the mixture."""
LEAD_LOGITS = 2.0
"""A class is on no source if the mixture's logit for it is this far above every stream's."""


def unplaced_classes(mixture: MixtureScores, streams: StreamScores | None) -> Array:
    """[classes]: True for those that the detector hears in the mixture but on no source."""
    on_a_source = streams.logits.max(axis=0, initial=-np.inf) if streams else -np.inf
    return mixture.logits > np.maximum(HEARD_LOGIT, on_a_source + LEAD_LOGITS)


def mixture_counts(board: View | Page) -> bool:
    """Whether the mixture is judged as a sound of its own in this block."""
    if MIXTURE in sounder_pitches(board):
        return True
    if mixture := board.get(MixtureScores):
        return bool(unplaced_classes(mixture, board.get(StreamScores)).any())
    return board.get(Tracks) is None and bool(board.block.samples.any())


@dataclass
class _FadingMean:
    mean: Array
    weight: float
    time: float

    def add(self, values: Array, weight: float, time: float) -> None:
        self.weight = self.weight * math.exp((self.time - time) / MEMORY_SECONDS) + weight
        self.mean = self.mean + (values - self.mean) * (weight / self.weight)
        self.time = time


@dataclass
class Life:
    """One sound of one source, from its start until a silence of `FORGET_SECONDS`."""

    number: int
    """Counts the lives of a session."""
    last_heard: float
    age: float = 0.0
    """The seconds for which it has sounded."""
    active: bool = True
    latest: Array | None = None
    """[classes]: the detector's logits for its latest block."""
    sounder: Sounder = field(default_factory=Sounder)
    _means: dict[str, _FadingMean] = field(default_factory=dict)

    @property
    def testimony(self) -> dict[str, Array]:
        """The mean logits of each witness that has heard it. The networks' are [classes + kinds]."""
        return {witness: self._means[witness].mean for witness in WITNESSES if witness in self._means}

    def add(self, witness: str, logits: Array, weight: float, time: float) -> None:
        if witness in self._means:
            self._means[witness].add(logits, weight, time)
        else:
            self._means[witness] = _FadingMean(logits, weight, time)


class Lives:
    """The sounds that are going on, by the id of their source. The mixture's is `MIXTURE`."""

    def __init__(self) -> None:
        self._lives: dict[int, Life] = {}
        self._numbers = itertools.count()

    def update(self, board: View | Page, scores: BlockScores | None) -> dict[int, Life]:
        """Take in one block. Returns the sounds that sound in it, and those that have just stopped."""
        now = board.block.end
        tracks = board.get(Tracks)
        active = {track.id for track in tracks.tracks if track.active} if tracks else set()
        if mixture_counts(board):
            active.add(MIXTURE)
        oldest = board.block.start - FORGET_SECONDS
        self._lives = {source: life for source, life in self._lives.items() if life.last_heard >= oldest}
        current = {source: life for source, life in self._lives.items() if life.active}
        for source in active:
            if source not in self._lives:
                self._lives[source] = Life(next(self._numbers), now)
            life = current[source] = self._lives[source]
            life.age += BLOCK_SECONDS
            life.last_heard = now
        for source, life in current.items():
            life.active = source in active
        for source, hertz in sounder_pitches(board).items():
            if source in current:
                current[source].sounder.hear(hertz)
        self._take_testimony(board, scores, current)
        return current

    @staticmethod
    def _take_testimony(board: View | Page, scores: BlockScores | None, current: dict[int, Life]) -> None:
        now = board.block.end
        masks = board.get(Masks)
        levels = dict(zip(masks.ids.tolist(), masks.level_db.tolist(), strict=True)) if masks else {}
        if scores and scores.kind_logits is not None:
            for source, logits, kind_logits in zip(scores.ids, scores.logits, scores.kind_logits, strict=True):
                if source in current and current[source].active:
                    current[source].latest = logits
                    weight = 10 ** (levels.get(source, 0) / DB_A_DECADE)
                    current[source].add(DETECTOR, np.concatenate([logits, kind_logits]), weight, now)
        for witness, said in ((SECOND_LOOK, board.get(SecondOpinions)), (TAGGER, board.get(TaggerOpinions))):
            for opinion in said.opinions if said else ():
                if opinion.source in current:
                    # An early, short look is part of the later ones, so it soon counts for little.
                    current[opinion.source].add(witness, opinion.logits, opinion.seconds**2, now)

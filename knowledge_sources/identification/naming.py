"""The stage that decides what each source is: its label and its tag."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from casa.config import Settings
from casa.engine.blackboard import View
from casa.hypotheses import (
    Identity,
    Masks,
    MixtureScores,
    Names,
    SecondOpinions,
    Spectra,
    StreamScores,
    TaggerOpinions,
    Tracks,
)
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.fusion import BlockFusion, BlockScores, scores_by_name
from casa.knowledge_sources.identification.labels import Named
from casa.knowledge_sources.identification.life_naming import LifeNaming
from casa.knowledge_sources.identification.rules import read_rules
from casa.knowledge_sources.identification.sensitivity import USUAL, Shifts
from casa.knowledge_sources.localization.tones import Tones

Sensitivity = Annotated[float, Field(ge=0, le=1)]


class Namer(KnowledgeSource):
    """With rules that fit the detector, it judges each sound over its whole life. Without, block by block."""

    wants = (Spectra, Tracks, Tones, Masks, MixtureScores, StreamScores, SecondOpinions, TaggerOpinions)
    gives = (Names,)

    class Options(Settings):
        model: Path | None = None
        """The rules, as `casa train naming` writes them."""
        sensitivity: Sensitivity = USUAL
        """Higher values miss fewer sounds, and give more false labels, tags and alerts."""
        sensitivities: dict[str, Sensitivity] = Field({})
        """The same, for single classes and tags."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self.rules = read_rules(self.options.model) if self.options.model else None
        self._shifts = Shifts(self.options.sensitivity, self.options.sensitivities)
        self._over_lives = LifeNaming(self.rules, self._shifts) if self.rules else None
        self._fusion = BlockFusion()
        self._sources: dict[int, Named] = {}

    def run(self, board: View) -> Iterator[Names]:
        if tracks := board.get(Tracks):
            self._sources = {track.id: self._sources.get(track.id) or Named() for track in tracks.tracks}
        scores = self._fusion.fuse(board)
        if self._over_lives and self._over_lives.fits(board, scores):
            yield self._over_lives.name(board, scores, self._sources)
        elif scores:
            yield self._block_by_block(scores)
        else:
            yield Names()

    def _block_by_block(self, scores: BlockScores) -> Names:
        """By the detector's own thresholds."""
        shifts = self._shifts.of_classes(scores.classes)
        for source, logits in zip(scores.ids[1:], scores.logits[1:], strict=True):
            named = self._sources[source]
            label = named.labeller.by_block(scores.classes, logits, scores.label_thresholds + shifts)
            named.identity = Identity(label, scores=scores_by_name(scores.classes, logits))
        detected = scores.detected(shifts)
        has_streams = len(scores.ids) > 1
        return Names(
            identities={source: named.identity for source, named in self._sources.items()},
            classes=scores_by_name(scores.classes, scores.logits[0]),
            detected=detected,
            unplaced={} if has_streams else dict.fromkeys(detected),
        )

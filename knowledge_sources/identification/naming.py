"""Decides what each source is: its label and its tag, from all that has been heard of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from casa.config import Settings
from casa.conventions import Array
from casa.engine.blackboard import View
from casa.hypotheses import (
    MIXTURE,
    Identity,
    Masks,
    MixtureScores,
    Names,
    SecondOpinions,
    StreamScores,
    TaggerOpinions,
    Tracks,
)
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.evidence import TAGGER, Life, Lives, unplaced_classes
from casa.knowledge_sources.identification.fusion import BlockFusion, BlockScores, logit, probability
from casa.knowledge_sources.identification.judgement import Judgement, TagChooser, judge
from casa.knowledge_sources.identification.labels import KEEP_LOGITS, Labeller
from casa.knowledge_sources.identification.names import lineage
from casa.knowledge_sources.identification.rules import NO_SOUND_LOGIT, Rules, read_rules
from casa.knowledge_sources.identification.tag_map import TagMap, tag_map

Sensitivity = Annotated[float, Field(ge=0, le=1)]
SENSITIVITY_LOGITS = 6.0
"""How far the thresholds move from a sensitivity of 0 to one of 1."""
UNPLACED_CAUTION = 1.0
"""Logits that a class needs in addition when it is heard on no source, although there are sources."""


@dataclass
class _Named:
    """What is kept of a source between blocks."""

    labeller: Labeller = field(default_factory=Labeller)
    identity: Identity = field(default_factory=Identity)
    life: Life | None = None


class Namer(KnowledgeSource):
    """With rules that fit the detector, it judges each sound over its whole life. Without, block by block."""

    wants = (Tracks, Masks, MixtureScores, StreamScores, SecondOpinions, TaggerOpinions)
    gives = (Names,)

    class Options(Settings):
        model: Path | None = None
        """The rules, as `casa train naming` writes them."""
        sensitivity: Sensitivity = 0.5
        """Higher values miss fewer sounds, and give more false labels, tags and alerts."""
        sensitivities: dict[str, Sensitivity] = Field({})
        """The same, for single classes and tags."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self.rules = read_rules(self.options.model) if self.options.model else None
        self._tag_chooser = TagChooser(self.rules.kinds if self.rules else ())
        self._fusion = BlockFusion()
        self._lives = Lives()
        self._named: dict[int, _Named] = {}
        self._unplaced: dict[str, str | None] = {}
        self._shifts: dict[tuple[str, ...], Array] = {}

    def run(self, board: View) -> Iterator[Names]:
        tracks = board.get(Tracks)
        if tracks:
            self._named = {track.id: self._named.get(track.id) or _Named() for track in tracks.tracks}
        scores = self._fusion.fuse(board)
        if self.rules and _fit(self.rules, scores, board.get(TaggerOpinions)):
            classes, detected = self._over_lives(board, scores, self.rules)
        elif scores:
            classes, detected = self._block_by_block(scores)
        else:
            classes, detected = {}, []
        identities = {source: named.identity for source, named in self._named.items()}
        yield Names(identities, classes, detected, self._unplaced)

    def _shift(self, name: str) -> float:
        """The logits that the user's sensitivity adds to a name's threshold."""
        own = [self.options.sensitivities[each] for each in lineage(name) if each in self.options.sensitivities]
        return (0.5 - (own[0] if own else self.options.sensitivity)) * SENSITIVITY_LOGITS

    def _class_shifts(self, classes: tuple[str, ...]) -> Array:
        if classes not in self._shifts:
            self._shifts[classes] = np.array([self._shift(name) for name in classes])
        return self._shifts[classes]

    def _block_by_block(self, scores: BlockScores) -> tuple[dict[str, float], list[str]]:
        """By the detector's own thresholds."""
        shifts = self._class_shifts(scores.classes)
        for source, logits in zip(scores.ids[1:], scores.logits[1:], strict=True):
            margins = logits - scores.label_thresholds - shifts
            label = self._named[source].labeller.by_block(scores.classes, logits, margins)
            self._named[source].identity = Identity(label, scores=_by_name(scores.classes, logits))
        passed = scores.logits[0] >= scores.class_thresholds + shifts
        detected = [name for name, heard in zip(scores.classes, passed, strict=True) if heard]
        self._unplaced = {} if len(scores.ids) > 1 else dict.fromkeys(detected)
        return _by_name(scores.classes, scores.logits[0]), detected

    def _over_lives(self, board: View, scores: BlockScores | None, rules: Rules) -> tuple[dict[str, float], list[str]]:
        """By the rules. Classes that were added to the detector keep its block scores and thresholds."""
        tagger = board.get(TaggerOpinions)
        tags = tag_map(tagger.tags, rules.kinds, rules.classes) if tagger else None
        classes = scores.classes if scores else rules.classes
        known = len(rules.classes)
        best = np.full(known, NO_SOUND_LOGIT)
        labels: set[str | None] = set()
        of_mixture = None
        for source, life in self._lives.update(board, scores).items():
            if not (judgement := judge(life, rules, tags)):
                continue
            if source == MIXTURE:
                of_mixture = judgement if life.active else None
            elif source in self._named:
                self._name(self._named[source], life, judgement, scores, classes, tags)
                labels.add(self._named[source].identity.label if life.active else None)
            if life.active:
                best = np.maximum(best, judgement.logits)
        self._unplaced = self._on_no_source(board, of_mixture, rules, labels) if of_mixture else {}
        logits = best
        if scores:
            of_detector, of_best, bias = rules.block_weights
            logits = scores.logits[0].copy()
            logits[:known] = of_detector * logits[:known] + of_best * best + bias
            if not labels:
                passed = scores.logits[0] >= scores.class_thresholds + self._class_shifts(classes)
                self._unplaced |= dict.fromkeys(np.array(classes)[known:][passed[known:]].tolist())
        return _by_name(classes, logits), [name for name in classes if name in labels or name in self._unplaced]

    def _name(
        self,
        named: _Named,
        life: Life,
        judgement: Judgement,
        scores: BlockScores | None,
        classes: tuple[str, ...],
        tags: TagMap | None,
    ) -> None:
        logits, thresholds = judgement.logits, judgement.thresholds
        if scores and len(classes) > len(logits):
            added = slice(len(logits), None)
            latest = scores.logits[0] if life.latest is None else life.latest
            logits = np.concatenate([logits, latest[added]])
            thresholds = np.concatenate([thresholds, scores.label_thresholds[added]])
        is_new = named.life is not life
        named.life = life
        label = named.labeller.by_life(classes, logits, thresholds + self._class_shifts(classes), is_new)
        tag, tag_score = self._tag(judgement, label, tags, life.testimony.get(TAGGER))
        named.identity = Identity(label, tag, tag_score, _by_name(classes, logits))

    def _tag(
        self, judgement: Judgement, label: str | None, tags: TagMap | None = None, tagger_said: Array | None = None
    ) -> tuple[str | None, float]:
        for tag, score in self._tag_chooser.candidates(judgement.kinds, label, tags, tagger_said):
            if logit(score) >= logit(judgement.tag_threshold) + self._shift(tag):
                return tag, round(score, 3)
        return None, 0.0

    def _on_no_source(
        self, board: View, mixture: Judgement, rules: Rules, labels: set[str | None]
    ) -> dict[str, str | None]:
        """The classes that are sure in the mixture while no source has them, with their tags."""
        margins = mixture.logits - mixture.thresholds - self._class_shifts(rules.classes)
        if labels:
            margins -= UNPLACED_CAUTION
        scores = board.get(MixtureScores)
        suspected = unplaced_classes(scores, board.get(StreamScores)) if scores else np.ones(len(margins), bool)
        return {
            name: self._tag(mixture, name)[0]
            for name, margin, suspect in zip(rules.classes, margins, suspected, strict=False)
            if suspect and name not in labels and margin >= (-KEEP_LOGITS if name in self._unplaced else 0)
        }


def _fit(rules: Rules, scores: BlockScores | None, tagger: TaggerOpinions | None) -> bool:
    """Whether the rules were made for these witnesses."""
    if scores is None:
        return tagger is not None
    return scores.kinds == rules.kinds and scores.classes[: len(rules.classes)] == rules.classes


def _by_name(classes: tuple[str, ...], logits: Array) -> dict[str, float]:
    return dict(zip(classes, probability(logits).round(4).tolist(), strict=True))

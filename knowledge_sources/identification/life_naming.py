"""Names each sound from all that has been heard of it, by fitted rules."""

from dataclasses import replace

import numpy as np

from casa.conventions import Array
from casa.engine.blackboard import View
from casa.hypotheses import MIXTURE, Identity, MixtureScores, Names, StreamScores, TaggerOpinions, Tracks
from casa.knowledge_sources.identification.evidence import TAGGER, Life, Lives, unplaced_classes
from casa.knowledge_sources.identification.fusion import BlockScores, logit, scores_by_name
from casa.knowledge_sources.identification.judgement import Judgement, TagChooser, judge
from casa.knowledge_sources.identification.labels import KEEP_LOGITS, Named
from casa.knowledge_sources.identification.rules import NO_SOUND_LOGIT, Rules
from casa.knowledge_sources.identification.sensitivity import Shifts
from casa.knowledge_sources.identification.sounders import sounder_pitches
from casa.knowledge_sources.identification.tag_map import TagMap, tag_map

SETTLED_SECONDS = 5.0
"""An older sound holds on to having no label as it would to a label, or sooner or later chance would give it one."""
UNPLACED_CAUTION = 1.0
"""Logits that a class needs in addition when it is heard on no source, although there are sources."""
LEAK_CAUTION = 2.0
"""The same for the class of a smoke alarm whose tone is on another source, since it leaks into every stream."""


class LifeNaming:
    """Classes that were added to the detector are not in the rules, and keep its block scores and thresholds."""

    def __init__(self, rules: Rules, shifts: Shifts) -> None:
        self._rules = rules
        self._shifts = shifts
        self._tag_chooser = TagChooser(rules.kinds)
        self._of_sounder = rules.is_sounder @ rules.of_class > 0
        """[classes]: True for that of a smoke alarm."""
        self._lives = Lives()
        self._unplaced: dict[str, str | None] = {}
        self._tags: TagMap | None = None

    def fits(self, board: View, scores: BlockScores | None) -> bool:
        """Whether the rules were made for this detector, or there is only a tagger."""
        if scores is None:
            return board.get(TaggerOpinions) is not None
        return scores.kinds == self._rules.kinds and scores.classes[: len(self._rules.classes)] == self._rules.classes

    def name(self, board: View, scores: BlockScores | None, sources: dict[int, Named]) -> Names:
        """Take in one block, and bring the `sources` that sound, or have just stopped, up to date."""
        rules = self._rules
        if not self._tags and (tagger := board.get(TaggerOpinions)):
            self._tags = tag_map(tagger.tags, rules.kinds, rules.classes)
        sounding: dict[int, Judgement] = {}
        sounders = sounder_pitches(board).keys() - {MIXTURE}
        for source, life in self._lives.update(board, scores).items():
            judgement = judge(life, rules, self._tags, unseparated=board.get(Tracks) is None)
            if judgement and source in sources:
                if sounders and source not in sounders and sources[source].identity.label is None:
                    judgement = replace(judgement, thresholds=judgement.thresholds + LEAK_CAUTION * self._of_sounder)
                self._name_source(sources[source], life, judgement, scores)
            if judgement and life.active:
                sounding[source] = judgement
        labels = {sources[source].identity.label for source in sounding if source in sources}
        self._unplaced = self._on_no_source(board, sounding[MIXTURE], labels) if MIXTURE in sounding else {}
        classes = scores.classes if scores else rules.classes
        if scores and len(classes) > len(rules.classes):
            detected = scores.detected(self._shifts.of_classes(classes))
            self._unplaced |= {name: None for name in detected if name not in rules.classes and name not in labels}
        return Names(
            identities={source: named.identity for source, named in sources.items()},
            classes=scores_by_name(classes, self._block_logits(scores, list(sounding.values()))),
            detected=[name for name in classes if name in labels or name in self._unplaced],
            unplaced=self._unplaced,
        )

    def _name_source(self, named: Named, life: Life, judgement: Judgement, scores: BlockScores | None) -> None:
        classes, logits, thresholds = self._rules.classes, judgement.logits, judgement.thresholds
        if scores and scores.classes != classes:
            added = slice(len(classes), None)
            latest = scores.logits[0] if life.latest is None else life.latest
            classes = scores.classes
            logits = np.concatenate([logits, latest[added]])
            thresholds = np.concatenate([thresholds, scores.label_thresholds[added]])
        if life.age > SETTLED_SECONDS and named.identity.label is None:
            thresholds = thresholds + KEEP_LOGITS
        label = named.labeller.by_life(classes, logits, thresholds + self._shifts.of_classes(classes), life.number)
        tag, tag_score = self._tag(judgement, label, life.testimony.get(TAGGER))
        named.identity = Identity(label, tag, tag_score, scores_by_name(classes, logits))

    def _tag(
        self, judgement: Judgement, label: str | None, tagger_said: Array | None = None
    ) -> tuple[str | None, float]:
        for tag, score in self._tag_chooser.candidates(judgement.kinds, label, self._tags, tagger_said):
            if logit(score) >= logit(judgement.tag_threshold) + self._shifts.of(tag):
                return tag, round(score, 3)
        return None, 0.0

    def _on_no_source(self, board: View, mixture: Judgement, labels: set[str | None]) -> dict[str, str | None]:
        """The classes that are sure in the mixture while no source has them, with their tags."""
        classes = self._rules.classes
        margins = mixture.logits - mixture.thresholds - self._shifts.of_classes(classes)
        margins += KEEP_LOGITS * np.array([name in self._unplaced for name in classes])
        if labels:
            margins -= UNPLACED_CAUTION
        sure = margins >= 0
        if detector := board.get(MixtureScores):
            suspected = unplaced_classes(detector, board.get(StreamScores))[: len(classes)]
            if MIXTURE in sounder_pitches(board):
                suspected |= self._of_sounder
            sure &= suspected
        names = [name for name, is_sure in zip(classes, sure, strict=True) if is_sure and name not in labels]
        return {name: self._tag(mixture, name)[0] for name in names}

    def _block_logits(self, scores: BlockScores | None, sounding: list[Judgement]) -> Array:
        """[classes]: whether each is heard at all, from the likeliest sound and the detector's view of the block."""
        best = np.full(len(self._rules.classes), NO_SOUND_LOGIT)
        for judgement in sounding:
            best = np.maximum(best, judgement.logits)
        if not scores:
            return best
        of_detector, of_best, bias = self._rules.block_weights
        logits = scores.logits[0].copy()
        logits[: len(best)] = of_detector * logits[: len(best)] + of_best * best + bias
        return logits

"""Plays scenes to a preset, and notes the evidence on each sound in each block beside the truth."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from casa.conventions import Array
from casa.engine.blackboard import Page
from casa.hypotheses import MIXTURE, TaggerOpinions, Tracks
from casa.knowledge_sources.identification.evidence import Life, Lives
from casa.knowledge_sources.identification.fusion import BlockFusion
from casa.knowledge_sources.identification.judgement import in_rule_terms
from casa.knowledge_sources.identification.rules import Rules
from casa.knowledge_sources.identification.tag_map import tag_map
from casa.models.data.kinds import kind_index
from casa.models.data.mixtures import Mixture
from casa.models.training.pipeline import Pipeline
from casa.models.training.targets import detector_targets

NO_SOUND = -1


@dataclass(frozen=True)
class Hearings:
    """A row is one block of one life."""

    class_logits: Array
    """[rows, witnesses, classes]."""
    kind_logits: Array
    """[rows, witnesses, kinds]."""
    latest: Array
    """[rows, classes]."""
    age: Array
    active: Array
    life: Array
    """[rows]: a number for each life; `NO_SOUND` for those of the mixture."""
    block: Array
    """[rows]: an index into the blocks."""
    sound: Array
    """[rows]: an index into the sounds, of the one that the stream holds; or `NO_SOUND`."""
    holds_class: Array
    """[rows, classes]."""
    sound_kinds: Array
    """[sounds]."""
    block_logits: Array
    """[blocks, classes]: the detector's, or 0 without one."""
    block_truth: Array
    """[blocks, classes]; NaN is not judged."""


def hear(pipeline: Pipeline, mixtures: Iterable[Mixture], rules: Rules, witnesses: list[str]) -> Hearings:
    """`rules` gives only the classes and the kinds. Rows that one of the `witnesses` has not heard are left out."""
    rows, sound_kinds, blocks = [], list[int](), list[tuple[Array, Array]]()
    life_count = 0
    for mixture in mixtures:
        fusion, lives = BlockFusion(), Lives()
        numbered: list[Life] = []
        for page in pipeline.listen(mixture):
            scores = fusion.fuse(page)
            current = lives.update(page, scores)
            tracked = {track.id for track in page[Tracks].tracks}
            ids = [source for source in current if source in tracked]
            targets, held = detector_targets(mixture, page, ids, list(rules.classes))
            for source, target, holds in zip([MIXTURE, *ids], targets, held, strict=True):
                if source not in current or list(current[source].testimony) != witnesses:
                    continue
                life = current[source]
                if not any(life is each for each in numbered):
                    numbered.append(life)
                number = life_count + [each is life for each in numbered].index(True)
                sound = len(sound_kinds) + int(holds.argmax()) if holds.sum() == 1 else NO_SOUND
                place = NO_SOUND if source == MIXTURE else number, len(blocks), sound
                rows.append((*_evidence(life, page, rules), life.age, life.active, *place, target == 1))
            blocks.append((scores.logits[0, : len(rules.classes)] if scores else np.zeros(len(targets[0])), targets[0]))
        life_count += len(numbered)
        sound_kinds += [kind_index(rules.kinds, rules.classes, sound.entry) for sound in mixture.sounds]
    columns = (*zip(*rows, strict=True), sound_kinds, *zip(*blocks, strict=True))
    return Hearings(*map(np.array, columns))


def _evidence(life: Life, page: Page, rules: Rules) -> tuple[Array, Array, Array]:
    tagger = page.get(TaggerOpinions)
    tags = tag_map(tagger.tags, rules.kinds, rules.classes) if tagger else None
    return in_rule_terms(life.testimony, life.latest, rules, tags)

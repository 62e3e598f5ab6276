"""Plays scenes to a preset, and notes the evidence on each sound in each block beside the truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from casa.conventions import Array
from casa.engine.blackboard import Page
from casa.errors import CasaError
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
    rows: list[tuple[Any, ...]] = []
    blocks: list[tuple[Array, Array]] = []
    sound_kinds: list[int] = []
    numbers: dict[tuple[int, int], int] = {}
    for scene, mixture in enumerate(mixtures):
        fusion, lives = BlockFusion(), Lives()
        for page in pipeline.listen(mixture):
            scores = fusion.fuse(page)
            current = lives.update(page, scores)
            ids = [track.id for track in page[Tracks].tracks if track.id in current]
            targets, held = detector_targets(mixture, page, ids, list(rules.classes))
            for source, target, holds in zip([MIXTURE, *ids], targets, held, strict=True):
                life = current.get(source)
                if life and list(life.testimony) == witnesses:
                    number = NO_SOUND if source == MIXTURE else numbers.setdefault((scene, life.number), len(numbers))
                    sound = len(sound_kinds) + int(holds.argmax()) if holds.sum() == 1 else NO_SOUND
                    evidence = _evidence(life, page, rules)
                    rows.append((*evidence, life.age, life.active, number, len(blocks), sound, target == 1))
            logits = scores.logits[0, : len(rules.classes)] if scores else np.zeros(len(rules.classes))
            blocks.append((logits, targets[0]))
        sound_kinds += [kind_index(rules.kinds, rules.classes, sound.entry) for sound in mixture.sounds]
    if not rows:
        raise CasaError("no source was heard in the scenes of these sounds")
    columns = (*zip(*rows, strict=True), sound_kinds, *zip(*blocks, strict=True))
    return Hearings(*map(np.array, columns))


def _evidence(life: Life, page: Page, rules: Rules) -> tuple[Array, Array, Array]:
    tagger = page.get(TaggerOpinions)
    tags = tag_map(tagger.tags, rules.kinds, rules.classes) if tagger else None
    return in_rule_terms(life.testimony, life.latest, rules, tags)

"""The strategy `face`: which source to turn to. Its numbers were set by hand on simulated scenes."""

from collections.abc import Container, Sequence
from dataclasses import replace

from casa.conventions import SILENT_DB, angle_between
from casa.knowledge_sources.identification.names import answers_to
from casa.knowledge_sources.reflex.hypotheses import Attention, Glance
from casa.records import Scene, Source

HEAD_START_DB = 6.0
"""Of the source being faced. Without it, two talkers would have the head swing for ever."""
FACING = 6.0
"""Degrees within which a source is faced: about the localizer's error."""
GLANCE_SECONDS = 0.75
"""For so long after a glance, a scene may correct it but not lead elsewhere: it has heard too little of the sound."""
GLANCE_KEPT_SECONDS = 1.5
SAME_SOUND = 25.0
"""Degrees."""
SURE_OF_SIDE = 0.1
LIKELY_SIDE = 0.3
"""Mirror probabilities. To wait for a surer one costs half a second, and a wrong turn about twice that."""
TURN_SECONDS = 0.4
"""So long after a glance, a scene has heard enough of the turn to tell front from back."""


class Facing:
    """Follows the loudest source, or the loudest that answers to one of the `attended` names."""

    def __init__(self, attended: Sequence[str]) -> None:
        self._attended = attended
        self._faced: int | None = None
        self._goal: float | None = None
        self._glance: Glance | None = None

    def goal(self, scene: Scene, glance: Glance | None, heard_at_rest: Container[int], yaw: float) -> float | None:
        """The direction in the world that the nose, now at `yaw`, should make for, if any."""
        if glance:
            self._glance = glance
            self._goal = glance.world_azimuth
            self._faced = None
        if self._glance and scene.end - self._glance.time > GLANCE_KEPT_SECONDS:
            self._glance = None
        sources = [each for each in scene.sources if each.active and self._is_attended(each)]
        sources = [each for each in sources if self._may_lead(each, scene.end, each.id in heard_at_rest)]
        if sources:
            chosen = max(sources, key=self._appeal_db)
            self._faced = chosen.id
            self._goal = chosen.world_azimuth
            if self._glance and _lies_at_the_mirror(chosen, self._glance):
                # Else a phantom of the motor, where the glance first went, would call the head back.
                self._glance = replace(self._glance, world_azimuth=self._glance.rival)
        if self._goal is not None and angle_between(self._goal, yaw) <= FACING:
            self._goal = None
        return self._goal

    def attention(self, scene: Scene) -> Attention:
        """A new sound must be louder than the one being faced. Where names are attended, it must have one already."""
        faced = [_level_db(each) for each in scene.sources if each.active and each.id == self._faced]
        named = frozenset(each.id for each in scene.sources if self._is_attended(each))
        return Attention(max(faced, default=SILENT_DB), named if self._attended else None)

    def _may_lead(self, source: Source, now: float, was_heard_at_rest: bool) -> bool:
        """A source that has sounded only during turns may be the motor, unless the head glanced at it."""
        if self._glance and _explains(source, self._glance, now):
            return True
        is_glancing = self._glance is not None and now - self._glance.time < GLANCE_SECONDS
        return not is_glancing and (was_heard_at_rest or source.id == self._faced)

    def _is_attended(self, source: Source) -> bool:
        return not self._attended or answers_to(self._attended, source.label, source.tag)

    def _appeal_db(self, source: Source) -> float:
        return _level_db(source) + HEAD_START_DB if source.id == self._faced else _level_db(source)


def _level_db(source: Source) -> float:
    return SILENT_DB if source.level_db is None else source.level_db


def _explains(source: Source, glance: Glance, now: float) -> bool:
    """Whether the source lies where the glance went, or at the mirror of that once the turn can have shown it."""
    if angle_between(source.world_azimuth, glance.world_azimuth) <= SAME_SOUND:
        return True
    knows_the_side = source.mirror_probability < LIKELY_SIDE or now - glance.time >= TURN_SECONDS
    return bool(knows_the_side and angle_between(source.world_azimuth, glance.rival) <= SAME_SOUND)


def _lies_at_the_mirror(source: Source, glance: Glance) -> bool:
    """Whether the source shows for sure that the glance went to the wrong side."""
    is_sure = source.mirror_probability < SURE_OF_SIDE
    return bool(is_sure and angle_between(source.world_azimuth, glance.rival) <= SAME_SOUND)

"""Joins the blocks of each source into events with an onset and an offset."""

import cmath
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from casa.config import Settings
from casa.conventions import wrap
from casa.engine.blackboard import View
from casa.knowledge import KnowledgeSource, Setup
from casa.records import Event, Scene

NEW_LABEL_BLOCKS = 3
"""Another label must last this long to begin a new event; a shorter one is taken for a slip."""
SURE = 0.8
"""A sound of one block is an event only with this confidence."""


@dataclass
class _Stretch:
    """Sums over some blocks of one source, so that a sound of any length takes the same memory."""

    onset: float
    offset: float
    labels: Counter[str | None] = field(default_factory=Counter)
    scores: Counter[str | None] = field(default_factory=Counter)
    direction: complex = 0
    doubt: float = 0.0
    """The sum of the blocks' mirror probabilities."""

    @property
    def label(self) -> str | None:
        """The commonest label. Being unsure in most blocks does not outvote it."""
        return max(self.labels, key=lambda label: self.labels[label] * (1 if label else 0.4))

    def absorb(self, later: "_Stretch") -> None:
        self.offset = later.offset
        self.labels.update(later.labels)
        self.scores.update(later.scores)
        self.direction += later.direction
        self.doubt += later.doubt


class EventFinder(KnowledgeSource):
    """Sources are keyed by id; a class that is detected while nothing is localized, by its name."""

    needs = (Scene,)
    gives = (Event,)

    class Options(Settings):
        pause: float = Field(1.0, ge=0)
        """The longest silence, in seconds, that an event goes on through."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._open: dict[int | str, _Stretch] = {}
        self._dissent: dict[int | str, _Stretch] = {}

    def run(self, board: View) -> Iterator[Event]:
        return self.hear(board[Scene])

    def hear(self, scene: Scene) -> Iterator[Event]:
        """The events that have ended by this scene."""
        for key in [key for key in self._open if scene.start - self._last_heard(key) > self.options.pause]:
            yield from self._close(key)
        for key, label, score, direction, doubt in self._heard(scene):
            latest = _Stretch(scene.start, scene.end, Counter([label]), Counter({label: score}), direction, doubt)
            yield from self._extend(key, latest)

    def finish(self) -> Iterator[Event]:
        for key in list(self._open):
            yield from self._close(key)

    def _heard(self, scene: Scene) -> list[tuple[int | str, str | None, float, complex, float]]:
        if scene.count:
            return [
                (
                    each.id,
                    each.label,
                    each.scores[each.label] if each.label else each.confidence,
                    cmath.rect(1.01 - 2 * min(each.mirror_probability, 0.5), math.radians(each.world_azimuth)),
                    each.mirror_probability,
                )
                for each in scene.sources
                if each.active
            ]
        placed = {stretch.label for key, stretch in self._open.items() if isinstance(key, int)}
        return [(name, name, scene.classes[name], 0, 0.0) for name in scene.detected if name not in placed]

    def _last_heard(self, key: int | str) -> float:
        return self._dissent.get(key, self._open[key]).offset

    def _extend(self, key: int | str, latest: _Stretch) -> Iterator[Event]:
        if key not in self._open:
            self._open[key] = latest
            return
        stretch, dissent = self._open[key], self._dissent.pop(key, None)
        if dissent and dissent.label == latest.label:
            dissent.absorb(latest)
            latest = dissent
        elif dissent:
            stretch.absorb(dissent)
        settled = stretch.label is not None and stretch.labels[stretch.label] >= NEW_LABEL_BLOCKS
        if not settled or latest.label in (None, stretch.label):
            stretch.absorb(latest)
        elif latest.labels.total() < NEW_LABEL_BLOCKS:
            self._dissent[key] = latest
        else:
            yield from self._close(key)
            self._open[key] = latest

    def _close(self, key: int | str) -> Iterator[Event]:
        stretch = self._open.pop(key)
        if key in self._dissent:
            stretch.absorb(self._dissent.pop(key))
        label, source = stretch.label, key if isinstance(key, int) else None
        score = stretch.scores[label] / stretch.labels[label]
        if stretch.labels.total() > 1 or score >= SURE or (label and source):
            azimuth = wrap(round(math.degrees(cmath.phase(stretch.direction)))) if source else None
            yield Event(
                label=label,
                onset=stretch.onset,
                offset=stretch.offset,
                source=source,
                world_azimuth=azimuth,
                mirror_probability=round(stretch.doubt / stretch.labels.total(), 3) if source else None,
                score=round(score, 3),
            )

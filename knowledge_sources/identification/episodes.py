"""Joins the blocks of each source into episodes: one sound each, from its onset to its offset."""

import cmath
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from casa.conventions import BLOCK_SECONDS, wrap
from casa.knowledge_sources.identification.starts import Starts
from casa.knowledge_sources.reflex.hypotheses import Rise
from casa.records import Onset, Scene, Source

PAUSE_SECONDS = 1.0
"""The longest silence that a sound goes on through, unless a preset says otherwise."""
NEW_LABEL_SECONDS = 1.5
"""Another label must last this long to begin a new episode; a shorter one is taken for a slip."""
_LEAST_PULL = 0.01
"""The weight of a direction that is as likely as its mirror."""


@dataclass
class Episode:
    """Sums over some blocks of one source, so that a sound of any length takes the same memory."""

    source: int | None
    onset: float
    offset: float
    """The edges of its first and its last block."""
    seconds: dict[str | None, float] = field(default_factory=dict)
    """For how long it had each label."""
    scores: dict[str | None, float] = field(default_factory=dict)
    """For each label, its score times the seconds."""
    tags: dict[tuple[str | None, str | None], float] = field(default_factory=dict)
    """Votes for each pair of a label and a tag."""
    direction: complex = 0
    doubt: float = 0.0
    """The mirror probability times the seconds."""
    heard_start: float | None = None
    """When the fast lane heard it begin."""

    @property
    def start(self) -> float:
        """When the sound began: exactly if that was heard, and otherwise with its first block."""
        return self.onset if self.heard_start is None else self.heard_start

    @property
    def sounded(self) -> float:
        """Its seconds without the pauses."""
        return sum(self.seconds.values())

    @property
    def label(self) -> str | None:
        """The commonest label. Blocks in which it was not sure yet do not outvote it."""
        return max(filter(None, self.seconds), key=self.seconds.__getitem__, default=None)

    @property
    def tag(self) -> str | None:
        """The commonest of the tags that went with the label."""
        own = {tag: votes for (label, tag), votes in self.tags.items() if tag and label == self.label}
        return max(own, key=own.__getitem__, default=None)

    @property
    def score(self) -> float:
        """The label's mean score, or without a label the source's mean confidence."""
        return round(self.scores[self.label] / self.seconds[self.label], 3)

    @property
    def world_azimuth(self) -> float | None:
        """The mean direction, in whole degrees."""
        return None if self.source is None else wrap(round(math.degrees(cmath.phase(self.direction))))

    @property
    def mirror_probability(self) -> float | None:
        """Its mean over the blocks."""
        return None if self.source is None else round(self.doubt / self.sounded, 3)

    def absorb(self, later: Episode) -> None:
        """Add blocks that follow. A later tag rests on more evidence, so it gets more votes."""
        self.offset = later.offset
        _add(self.seconds, later.seconds)
        _add(self.scores, later.scores)
        _add(self.tags, later.tags, weight=self.sounded)
        self.direction += later.direction
        self.doubt += later.doubt


class Episodes:
    """The open episodes: those of sources by id, and those of classes that are on no source by name."""

    def __init__(self, pause: float = PAUSE_SECONDS) -> None:
        self.open: dict[int | str, Episode] = {}
        self._pause = pause
        self._dissent: dict[int | str, Episode] = {}
        """The latest blocks of an episode, while they have another label."""
        self._starts = Starts()

    def hear(
        self, scene: Scene, unplaced: Mapping[str, str | None] | None = None, starts: Sequence[Onset | Rise] = ()
    ) -> list[Episode]:
        """Take in a scene, and return the episodes that have ended.

        `unplaced` holds the classes on no source, with their tags. Without it, they are told from the scene.
        `starts` are those that the fast lane gave during the scene.
        """
        silent = [key for key in self.open if scene.start - self._dissent.get(key, self.open[key]).offset > self._pause]
        ended = [self._close(key) for key in silent]
        self._starts.add(starts, scene)
        old = set(self.open)
        for source in scene.sources:
            if source.active:
                ended += self._extend(source.id, _of_source(source, scene.start, scene.end))
            elif source.id in self.open and self.open[source.id].offset == scene.start:
                self._last_word(self.open[source.id], source)
        if unplaced is None:
            unplaced = {} if scene.count else dict.fromkeys(scene.detected)
        placed = {episode.label for episode in self.open.values() if episode.source is not None}
        for name, tag in unplaced.items():
            if name not in placed:
                ended += self._extend(name, _block(None, scene.start, scene.end, name, tag, scene.classes[name]))
        for key, episode in self.open.items():
            if key not in old:
                episode.heard_start = self._starts.claim(episode.world_azimuth, is_alone=len(self.open) == 1)
        return ended

    def finish(self) -> list[Episode]:
        """End them all."""
        return [self._close(key) for key in list(self.open)]

    @staticmethod
    def _last_word(episode: Episode, source: Source) -> None:
        """A brief sound is often named only in the block after it, when its end has been heard."""
        if episode.label in (None, source.label):
            episode.absorb(_of_source(source, episode.offset, episode.offset))

    def _extend(self, key: int | str, latest: Episode) -> Iterator[Episode]:
        if key not in self.open:
            self.open[key] = latest
            return
        episode = self.open[key]
        dissent = self._dissent.pop(key, None)
        if dissent and dissent.label == latest.label:
            dissent.absorb(latest)
            latest = dissent
        elif dissent:
            episode.absorb(dissent)
        settled = episode.label is not None and episode.seconds[episode.label] >= NEW_LABEL_SECONDS
        if not settled or latest.label in (None, episode.label):
            episode.absorb(latest)
        elif latest.sounded < NEW_LABEL_SECONDS:
            self._dissent[key] = latest
        else:
            yield self._close(key)
            self.open[key] = latest

    def _close(self, key: int | str) -> Episode:
        episode = self.open.pop(key)
        if key in self._dissent:
            episode.absorb(self._dissent.pop(key))
        return episode


def _add[Key](sums: dict[Key, float], more: dict[Key, float], weight: float = 1.0) -> None:
    for key, value in more.items():
        sums[key] = sums.get(key, 0.0) + weight * value


def _block(source: int | None, start: float, end: float, label: str | None, tag: str | None, score: float) -> Episode:
    seconds = {label: BLOCK_SECONDS}
    scores = {label: score * BLOCK_SECONDS}
    return Episode(source, start, end, seconds, scores, {(label, tag): BLOCK_SECONDS})


def _of_source(source: Source, start: float, end: float) -> Episode:
    score = source.scores[source.label] if source.label else source.confidence
    episode = _block(source.id, start, end, source.label, source.tag, score)
    pull = 1 - 2 * min(source.mirror_probability, 0.5) + _LEAST_PULL
    episode.direction = cmath.rect(pull, math.radians(source.world_azimuth))
    episode.doubt = source.mirror_probability * BLOCK_SECONDS
    return episode

"""Gives an event for each sound that has ended."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import Field

from casa.config import Settings
from casa.conventions import BLOCK_SECONDS
from casa.engine.blackboard import View
from casa.hypotheses import Names
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.episodes import PAUSE_SECONDS, Episode, Episodes
from casa.knowledge_sources.reflex.hypotheses import Rise
from casa.records import Event, Onset, Scene

SURE_CONFIDENCE = 0.8
"""A sound of one block that has no name is an event only if its source is this sure to exist."""


class EventFinder(KnowledgeSource):
    """Each source's blocks are joined, and so are those of a class that is on no source."""

    needs = (Scene,)
    wants = (Names, Onset, Rise)
    gives = (Event,)

    class Options(Settings):
        pause: float = Field(PAUSE_SECONDS, ge=0)
        """The longest silence, in seconds, that an event goes on through."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._episodes = Episodes(self.options.pause)

    def run(self, board: View) -> Iterator[Event]:
        return self.hear(board[Scene], board.get(Names), [*board.all(Onset), *board.all(Rise)])

    def hear(self, scene: Scene, names: Names | None = None, starts: Sequence[Onset | Rise] = ()) -> Iterator[Event]:
        """The events that have ended by this scene."""
        return _events(self._episodes.hear(scene, names.unplaced if names else None, starts))

    def finish(self) -> Iterator[Event]:
        return _events(self._episodes.finish())


def _events(episodes: Iterable[Episode]) -> Iterator[Event]:
    for episode in episodes:
        is_brief = episode.offset - episode.onset <= BLOCK_SECONDS
        if episode.label or episode.tag or not is_brief or episode.score >= SURE_CONFIDENCE:
            yield Event(
                label=episode.label,
                tag=episode.tag,
                onset=episode.start,
                offset=episode.offset,
                source=episode.source,
                world_azimuth=episode.world_azimuth,
                mirror_probability=episode.mirror_probability,
                score=episode.score,
            )

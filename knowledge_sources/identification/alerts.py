"""Gives an alert once for each sound, as soon as its class, or a tag that the user asked for, is sure."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from casa.config import Settings
from casa.engine.blackboard import View
from casa.hypotheses import Identity, Names
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.episodes import Episode, Episodes
from casa.knowledge_sources.identification.names import lineage
from casa.knowledge_sources.reflex.hypotheses import Rise
from casa.records import Alert, Onset, Scene

SURE_TAG = 0.7
"""The probability from which a tag gives an alert. To be shown on a source, it needs less."""


class Alerter(KnowledgeSource):
    """It follows the same episodes as the events do, so that every labelled event has had its alert."""

    needs = (Scene, Names)
    wants = (Onset, Rise)
    gives = (Alert,)

    class Options(Settings):
        names: list[str] = Field([])
        """Tags that give an alert too. Every class does."""
        repeat_after: float = Field(6.0, ge=0)
        """Seconds of silence after which the same sound from the same source gives a new alert.

        A carbon monoxide alarm rests for 5 s between its beeps.
        """

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._episodes = Episodes()
        self._last_heard: dict[tuple[int | None, str], float] = {}
        """By source and name, for the sounds that have had their alert."""

    def run(self, board: View) -> Iterator[Alert]:
        scene, names = board[Scene], board[Names]
        self._episodes.hear(scene, names.unplaced, [*board.all(Onset), *board.all(Rise)])
        oldest = scene.start - self.options.repeat_after
        self._last_heard = {key: time for key, time in self._last_heard.items() if time >= oldest}
        for episode in self._episodes.open.values():
            if episode.offset < scene.start:
                continue
            identity = _identity(episode, scene, names)
            reasons = self._reasons(episode, identity)
            if any(self._is_news(episode.source, name) for name in reasons):
                yield _alert(episode, identity, scene)
            self._last_heard |= {(episode.source, name): scene.end for name in reasons}

    def _reasons(self, episode: Episode, identity: Identity) -> list[str]:
        """The names for which this sound deserves an alert."""
        reasons = [episode.label] if episode.label else []
        if identity.tag_score >= SURE_TAG:
            reasons += [name for name in lineage(identity.tag) if name in self.options.names]
        return reasons

    def _is_news(self, source: int | None, name: str) -> bool:
        """A sound that gains or loses its direction is still the same sound."""
        alerted = {other for other, its_name in self._last_heard if its_name == name}
        return not alerted if source is None else alerted.isdisjoint({source, None})


def _identity(episode: Episode, scene: Scene, names: Names) -> Identity:
    if episode.source is not None:
        return names.identities.get(episode.source) or Identity()
    return Identity(episode.label, episode.tag, float(episode.tag is not None), scene.classes)


def _alert(episode: Episode, identity: Identity, scene: Scene) -> Alert:
    source = next((each for each in scene.sources if each.id == episode.source), None)
    return Alert(
        time=scene.end,
        onset=episode.start,
        label=episode.label,
        tag=identity.tag if identity.label == episode.label else episode.tag,
        score=identity.scores.get(episode.label, episode.score) if episode.label else identity.tag_score,
        source=episode.source,
        world_azimuth=source.world_azimuth if source else None,
        mirror_probability=source.mirror_probability if source else None,
    )

"""Finds the exact start of a sound among what the fast lane has heard."""

from collections.abc import Iterable

from casa.conventions import BLOCK_SECONDS, fold
from casa.knowledge_sources.reflex.hypotheses import Rise
from casa.records import Onset, Scene

SAME_ANGLE = 20.0
"""Degrees of lateral angle."""


class Starts:
    """Those of the present block and the one before: a sound that begins late in a block may show only in the next."""

    def __init__(self) -> None:
        self._recent: list[Onset | Rise] = []

    def add(self, starts: Iterable[Onset | Rise], scene: Scene) -> None:
        """Take in the starts that were given during this scene."""
        self._recent = [each for each in (*self._recent, *starts) if each.time >= scene.start - BLOCK_SECONDS]

    def claim(self, world_azimuth: float | None, is_alone: bool) -> float | None:
        """The start of a sound that the last scene was the first to show. Each start serves one sound.

        It is the onset from the sound's direction, or for a sound that is heard alone, any start.
        """
        own = [each for each in self._recent if _comes_from(each, world_azimuth)]
        if not own and is_alone:
            own = self._recent
        time = min((each.time for each in own), default=None)
        self._recent = [each for each in self._recent if each.time != time]
        return time


def _comes_from(start: Onset | Rise, world_azimuth: float | None) -> bool:
    if isinstance(start, Rise) or start.azimuth is None or start.world_azimuth is None or world_azimuth is None:
        return False
    yaw_then = start.world_azimuth - start.azimuth
    return bool(abs(fold(world_azimuth - yaw_then) - fold(start.azimuth)) <= SAME_ANGLE)

"""A session's logs, indexed so that one of any length opens and seeks quickly.

Scenes are nearly all of a log's bytes. They are found by their first fields, and parsed only when they are shown.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from casa.conventions import BLOCK_SECONDS
from casa.errors import CasaError
from casa.launch.dashboard.frames import HISTORY_BLOCKS
from casa.launch.outputs.event_lists import all_events, logs_events
from casa.records import RECORD_TYPES, Event, Record
from casa.storage.sessions import HYPOTHESES, TRUTH, StoredSession

LISTED = ("event", "alert", "notice", "gap")
"""The topics of which a page gets the whole session's records."""
_READ_BYTES = 1 << 20
_TOPIC = re.compile(rb'"topic":\s*"(\w+)"')
_BLOCK = re.compile(rb'"block":\s*(\d{1,15})')
_TIME = re.compile(rb'"time":\s*(-?\d{1,15}(?:\.\d+)?)')


class _Index:
    """Where the records of one topic lie in a log, by block."""

    def __init__(self, session: StoredSession, name: str) -> None:
        self._session = session
        self._name = name
        self.blocks = array("q")
        self.offsets = array("q")

    def add(self, block: int, offset: int) -> None:
        self.blocks.append(block)
        self.offsets.append(offset)

    def get(self, block: int) -> list[Record]:
        rows = range(bisect_left(self.blocks, block), bisect_left(self.blocks, block + 1))
        return [self._read(self.offsets[row]) for row in rows]

    def _read(self, offset: int) -> Record:
        for _, record in self._session.located_records(self._name, offset):
            return record
        raise CasaError(f"{self._session.folder / self._name}: has changed since it was opened")


class IndexedLog:
    """`listed` holds the records of each topic in `LISTED`, and `blocks` is the session's length."""

    def __init__(self, session: StoredSession) -> None:
        self._session = session
        self._scenes = _Index(session, HYPOTHESES)
        self._onsets = _Index(session, HYPOTHESES)
        self._truths = _Index(session, TRUTH)
        self.listed: dict[str, list[Any]] = {topic: [] for topic in LISTED}
        self._read_hypotheses()
        if not self._scenes.blocks:
            raise CasaError(f"{session.folder}: holds no scenes")
        if (session.folder / TRUTH).exists():
            for offset, line in self._lines(TRUTH):
                self._truths.add(int(self._field(_BLOCK, line, TRUTH, offset)), offset)
        self.listed["event"] += self._unlogged_events()
        ends_of_gaps = [round(gap.end / BLOCK_SECONDS) for gap in self.listed["gap"]]
        self.blocks: int = max([self._scenes.blocks[-1] + 1, *ends_of_gaps])

    def records(self, block: int) -> list[Record]:
        """A block's scene, truth and onsets. In a gap it has none."""
        return self._scenes.get(block) + self._truths.get(block) + self._onsets.get(block)

    def _read_hypotheses(self) -> None:
        for offset, line in self._lines(HYPOTHESES):
            topic = self._field(_TOPIC, line, HYPOTHESES, offset).decode()
            if topic == "scene":
                self._scenes.add(int(self._field(_BLOCK, line, HYPOTHESES, offset)), offset)
            elif topic == "onset":
                time = float(self._field(_TIME, line, HYPOTHESES, offset))
                self._onsets.add(int(time / BLOCK_SECONDS), offset)
            elif topic in LISTED:
                try:
                    self.listed[topic].append(RECORD_TYPES[topic].model_validate_json(line))
                except ValueError as error:
                    raise self._damaged(HYPOTHESES, offset) from error

    def _lines(self, name: str) -> Iterator[tuple[int, bytes]]:
        """Each line with its offset, but for a last one that a kill cut off."""
        offset = 0
        with (self._session.folder / name).open("rb", buffering=_READ_BYTES) as file:
            for line in file:
                if line.endswith(b"\n") and not line.isspace():
                    yield offset, line
                offset += len(line)

    def _field(self, pattern: re.Pattern[bytes], line: bytes, name: str, offset: int) -> bytes:
        found = pattern.search(line)
        if not found:
            raise self._damaged(name, offset)
        return found[1]

    def _damaged(self, name: str, offset: int) -> CasaError:
        return CasaError(f"{self._session.folder / name}: the line at byte {offset} is damaged")

    def _unlogged_events(self) -> list[Event]:
        """Those that a kill left open. The log is read from ever further back, until their onsets have been seen."""
        logged = set(self.listed["event"])
        scenes = self._scenes
        tail = HISTORY_BLOCKS if logs_events(self._session) else len(scenes.blocks)
        while True:
            row = max(0, len(scenes.blocks) - tail)
            unlogged = [event for event in all_events(self._session, scenes.offsets[row]) if event not in logged]
            # An event that seems to begin early in the tail may have begun before it, and paused.
            surely_new = (scenes.blocks[row] + HISTORY_BLOCKS / 2) * BLOCK_SECONDS
            if row == 0 or all(event.onset >= surely_new for event in unlogged):
                return unlogged
            tail *= 4

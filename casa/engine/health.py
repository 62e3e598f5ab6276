"""How a live session is doing, as its `status` records tell it."""

import time
from collections import deque
from collections.abc import Iterable, Mapping

import numpy as np

from casa.conventions import BLOCK_SECONDS, decibels
from casa.hypotheses import Block
from casa.records import Gap, Notice, Record, Scene, Status

STATUS_SECONDS = 1.0
"""Between two `status` records, on the machine's clock."""
DEAF_AFTER_SECONDS = 2.0
"""An input without a block for so long has stalled. One that writes once a second has not."""


class Faults:
    """Follows a session's records. A notice is given once, and this knows how long its trouble lasts."""

    def __init__(self) -> None:
        self._lasting: dict[str, str] = {}
        self._recent: dict[str, str] = {}

    def hear(self, records: Iterable[Record]) -> None:
        """A trouble lasts until a scene comes that does not miss its origin."""
        for record in records:
            if isinstance(record, Notice) and record.kind != "shed":
                self._lasting[record.origin] = record.message
                self._recent[record.origin] = record.message
            elif isinstance(record, Gap):
                self._recent["gap"] = record.reason
            elif isinstance(record, Scene):
                self._lasting = {origin: each for origin, each in self._lasting.items() if origin in record.missing}

    def take(self) -> dict[str, str]:
        """By origin, the troubles that last, and those that came and went since the last call."""
        faults = self._lasting | self._recent
        self._recent = {}
        return faults


class Health:
    """Gathers what the next `Status` says."""

    def __init__(self) -> None:
        self._faults = Faults()
        self._blocks: deque[Block] = deque(maxlen=round(STATUS_SECONDS / BLOCK_SECONDS))
        self._last_block_at = time.monotonic()
        self._late = 0.0

    def hear(self, records: Iterable[Record], block: Block | None, late: float) -> None:
        """One step, whose analysis began `late` seconds after its last sample."""
        self._faults.hear(records)
        self._late = max(self._late, late)
        if block:
            self._blocks.append(block)
            self._last_block_at = time.monotonic()

    @property
    def seconds_heard(self) -> float:
        """The end of the latest block."""
        return self._blocks[-1].end if self._blocks else 0.0

    def status(self, other_faults: Mapping[str, str]) -> Status:
        """How things have stood since the last call."""
        faults = self._faults.take() | dict(other_faults)
        left_db = right_db = None
        if time.monotonic() - self._last_block_at > DEAF_AFTER_SECONDS:
            faults.setdefault("audio", "no audio is coming")
        elif self._blocks:
            power = np.mean([block.samples.var(axis=1) for block in self._blocks], axis=0, dtype=float)
            left_db, right_db = decibels(power).round(1).tolist()
        late = round(self._late, 3)
        self._late = 0.0
        stamp = round(time.time(), 3)
        return Status(
            time=self.seconds_heard, stamp=stamp, left_db=left_db, right_db=right_db, late=late, faults=faults
        )

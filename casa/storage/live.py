"""Writing the files of a live session, which goes on hearing whatever becomes of them."""

import errno
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from casa.conventions import BLOCK_SECONDS
from casa.engine.blackboard import Page
from casa.engine.session import Sink, Step, close_all
from casa.errors import CasaError, describe_failure
from casa.hypotheses import Block
from casa.records import NeckCommand, Onset, Record, Status
from casa.storage.outputs import NewFiles
from casa.storage.series import Series

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
RETRY_SECONDS = 60.0
"""Of audio, from a failure to the next attempt at a folder, unless the rotation is quicker."""
TIME_FIELDS = ("time", "start", "end", "onset", "offset", "decided")
"""The fields in which records, a plug-in's too, count seconds of audio."""
MOST_EARLY_RECORDS = 100
"""So many that come before a folder's first block are kept for it."""

OpenWriters = Callable[[Path, NewFiles, float], Sequence[Sink]]
"""Opens the writers of a folder, which begins so many seconds into the session."""


@dataclass(frozen=True)
class Rotation:
    """A new folder begins after so many `seconds` of audio. With `keep`, only so many folders stay."""

    seconds: float
    keep: int | None = None


class OneFolder(Sink):
    """If its writers fail, they stop and the session does not. The failure is raised when the session ends."""

    def __init__(self, writers: Sequence[Sink]) -> None:
        self._writers = writers

    def write(self, step: Step) -> None:
        try:
            for writer in self._writers:
                writer.write(step)
        except (CasaError, OSError) as error:
            self.trouble = f"{describe_failure(error)}; nothing more is stored there"
            _abandon(self._writers)
            self._writers = ()

    def close(self) -> None:
        close_all(self._writers)
        if self.trouble:
            raise CasaError(self.trouble)


class RotatingFolders(Sink):
    """Fills one folder after another. Each counts its time from its own first block, and so stands on its own."""

    def __init__(self, root: Path, rotation: Rotation, open_writers: OpenWriters) -> None:
        self._series = Series(root, rotation.keep)
        self._seconds = rotation.seconds
        self._open_writers = open_writers
        self._writers: Sequence[Sink] = ()
        self._first_block = 0
        self._now = 0.0
        """The start of the latest block."""
        self._change_at = 0.0
        """Seconds of audio from which a block begins a new folder."""
        self._early: deque[Record] = deque(maxlen=MOST_EARLY_RECORDS)
        try:
            self._series.claim()
        except OSError as error:
            if error.errno not in DISK_FULL:  # a service that restarts on a full disk must hear too
                raise

    def write(self, step: Step) -> None:
        block = step.block
        if block:
            self._now = block.start
        try:
            if block and block.start >= self._change_at:
                self._begin_folder(step, block)
            elif block:
                self._store(step)
            else:
                self._take_between_blocks(step.records)
        except (CasaError, OSError) as error:
            self._give_up_folder(error)
        if block:
            self._early.clear()

    def close(self) -> None:
        try:
            self._store(Step(list(self._early)))
        finally:
            with closing(self._series):
                close_all(self._writers)

    def _take_between_blocks(self, records: Sequence[Record]) -> None:
        """The fast lane tells of a block before it is whole, and so before its folder is there."""
        for record in records:
            is_ahead = isinstance(record, Onset | NeckCommand) and record.time >= self._change_at
            if self._writers and not is_ahead:
                self._store(Step([record]))
            elif not isinstance(record, Status):
                self._early.append(record)

    def _begin_folder(self, step: Step, block: Block) -> None:
        finished = self._writers
        self._writers = ()
        close_all(finished)
        files = self._series.new_folder(block.stamp or time.time())
        self._first_block = block.index
        self._writers = self._open_writers(files.folder, files, block.start)
        self._store(replace(step, records=[*self._early, *step.records]))
        files.mark_as_started()
        self._series.tidy()
        self._change_at = block.start + self._seconds
        self.trouble = None

    def _store(self, step: Step) -> None:
        step = _counted_from(self._first_block, step)
        for writer in self._writers:
            writer.write(step)

    def _give_up_folder(self, error: CasaError | OSError) -> None:
        # The first cause is kept, since each attempt's names another folder and would be told anew.
        self.trouble = self.trouble or f"{describe_failure(error)}; nothing is stored until that is mended"
        _abandon(self._writers)
        self._writers = ()
        self._change_at = self._now + min(self._seconds, RETRY_SECONDS)
        with suppress(OSError):
            self._series.tidy()


def _abandon(writers: Sequence[Sink]) -> None:
    """Close what can still be closed, after a failure."""
    with suppress(CasaError, OSError):
        close_all(writers)


def _counted_from(first_block: int, step: Step) -> Step:
    """The step as it would be, had the session begun with that block."""
    if not first_block:
        return step
    moved = {id(record): _earlier(record, first_block) for record in step.records}
    block = replace(step.block, index=step.block.index - first_block) if step.block else None
    page = None
    if step.page:
        page = Page(block)
        for hypothesis in step.page.posted:
            page.post(moved.get(id(hypothesis), hypothesis))
    return Step([moved[id(record)] for record in step.records], block, page)


def _earlier(record: Record, blocks: int) -> Record:
    fields = vars(record)
    times = {name: fields[name] for name in TIME_FIELDS if isinstance(fields.get(name), int | float)}
    update = {name: round(seconds - blocks * BLOCK_SECONDS, 6) for name, seconds in times.items()}
    if isinstance(fields.get("block"), int):
        update["block"] = fields["block"] - blocks
    return record.model_copy(update=update)

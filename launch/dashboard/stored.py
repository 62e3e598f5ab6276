"""Feeds the dashboard from a session folder."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from casa.config import Settings, check
from casa.conventions import BLOCK_SECONDS
from casa.engine.blackboard import Page
from casa.errors import CasaError, describe_failure
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.dashboard.frames import HISTORY_BLOCKS, frame, session_facts, sound
from casa.launch.dashboard.log import IndexedLog
from casa.launch.dashboard.recomputed import Recomputation
from casa.launch.dashboard.viewer import Viewer
from casa.launch.outputs.event_lists import event_options
from casa.messages import tell
from casa.records import Record, Scene
from casa.storage.files import readable_name
from casa.storage.sessions import StoredSession

Shown = tuple[list[Record], Page | None]
"""One block's logged records, and its recomputed page if the audio is there."""


class StoredFeed:
    """Lets each page seek and play on its own. Without the session's audio, it shows the log alone."""

    def __init__(self, session: StoredSession, options: Options) -> None:
        if options.preset:
            options.chosen_preset().build(session.setup())  # a mistake on the command line is not left to a page
        self._session = session
        self._options = options
        self.log = IndexedLog(session)
        self._state = session_facts(session.description.input, session.description.neck, event_options(session))
        self._state |= {topic: [each.model_dump() for each in records] for topic, records in self.log.listed.items()}
        self._recording: Recording | None = None
        self._version: tuple[int, int] | None = None
        self._opening = threading.Lock()
        self.silence: str | None = None
        """Why there is no audio."""

    async def serve(self, viewer: Viewer, requests: AsyncIterator[dict[str, Any]]) -> None:
        """Feed one page until its requests end."""
        viewer.set(**self._state, blocks=self.log.blocks)
        player = _Player(self, viewer)
        try:
            async for request in requests:
                try:
                    player.obey(check(_Request, request, "request"))
                except (CasaError, OSError) as error:
                    viewer.set(playing=False, problem=_in_words(error))
        finally:
            player.close()

    def steps(self, first: int) -> Iterator[Shown]:
        """Each block from `first` on. If the audio fails, the log goes on alone, and the next call tries again."""
        recomputation = None
        with self._noting_why_audio_fails():
            recomputation = Recomputation(self._opened_recording(), first)
            self.silence = None
        for block in range(first, self.log.blocks):
            records = self.log.records(block)
            page = None
            if recomputation:
                with self._noting_why_audio_fails():
                    page = recomputation.next_page(next((each for each in records if isinstance(each, Scene)), None))
            yield records, page

    def _opened_recording(self) -> Recording:
        """Opening hours of audio takes seconds, so it waits until a page shows the log, and is not done twice."""
        with self._opening:
            if not self._recording or _version_of(self._recording.audio.path) != self._version:
                self._recording = None
                self._recording = Recording(self._session.folder, self._options)
                self._version = _version_of(self._recording.audio.path)
            return self._recording

    @contextmanager
    def _noting_why_audio_fails(self) -> Iterator[None]:
        try:
            yield
        except (CasaError, OSError) as error:
            silence = f"{_in_words(error)}; only the log is shown"
            if silence != self.silence:
                tell(silence)
            self.silence = silence


def _in_words(error: CasaError | OSError) -> str:
    return readable_name(describe_failure(error))


def _version_of(path: Path) -> tuple[int, int] | None:
    """What changes when a file is moved away or overwritten."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


class _Request(Settings):
    do: Literal["seek", "play", "pause"]
    block: int = Field(0, ge=0)
    until: int | None = None
    """The block before which playing stops."""


class _Player:
    """One page's place in the session."""

    def __init__(self, feed: StoredFeed, viewer: Viewer) -> None:
        self._feed = feed
        self._viewer = viewer
        self._task: asyncio.Task[None] | None = None
        self._block: int | None = None
        self._until = 0

    def obey(self, request: _Request) -> None:
        """Pause, or go to a block and perhaps play from it. The log is shown at once, and what the audio adds later."""
        length = self._feed.log.blocks
        self._until = min(request.until or length, length) if request.do == "play" else 0
        self._viewer.set(playing=request.do == "play", finished=False)
        if request.do == "pause":
            return
        self.close()
        block = min(request.block, length - 1)
        history = range(max(0, block + 1 - HISTORY_BLOCKS), block + 1)
        if block != self._block:
            self._show(block, [(self._feed.log.records(each), None) for each in history])
        self._viewer.set(busy=True)
        self._task = asyncio.create_task(self._run(history))

    def close(self) -> None:
        """Stop what is under way."""
        if self._task:
            self._task.cancel()

    async def _run(self, history: range) -> None:
        try:
            steps = self._feed.steps(history.start)
            # One block at a time, so that the next request does not wait for this one.
            shown = [await asyncio.to_thread(next, steps) for _ in history]
            self._show(history[-1], shown)
            self._show_audio()
            await self._play(history[-1], shown[-1][1], steps)
        except (CasaError, OSError) as error:
            self._viewer.set(problem=_in_words(error))
        self._viewer.set(playing=False, busy=False)

    async def _play(self, block: int, page: Page | None, following: Iterator[Shown]) -> None:
        """The block on screen sounds first. A pause takes effect before the next."""
        due = time.monotonic()
        while block < self._until:
            self._viewer.play(sound(page, self._viewer.listening))
            upcoming = await asyncio.to_thread(next, following, None)
            due += BLOCK_SECONDS
            await asyncio.sleep(due - time.monotonic())
            block += 1
            self._viewer.set(finished=not upcoming)
            if upcoming and block < self._until:
                records, page = upcoming
                self._advance(block, records, page)

    def _advance(self, block: int, records: list[Record], page: Page | None) -> None:
        self._block = block
        self._viewer.set(block=block)
        self._viewer.add("frames", frame(records, page))
        for onset in _onsets(records):
            self._viewer.add("onset", onset)
        self._show_audio()

    def _show_audio(self) -> None:
        self._viewer.set(busy=False, audio=not self._feed.silence, problem=self._feed.silence)

    def _show(self, block: int, history: Sequence[Shown]) -> None:
        self._block = block
        frames = [frame(records, page) for records, page in history]
        onsets = [onset for records, _ in history for onset in _onsets(records)]
        self._viewer.set(block=block, frames=list(filter(None, frames)), onset=onsets)


def _onsets(records: Sequence[Record]) -> list[dict[str, Any]]:
    return [record.model_dump() for record in records if record.topic == "onset"]

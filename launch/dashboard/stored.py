"""Feeds the dashboard from a session folder."""

import asyncio
import itertools
import time
from array import array
from bisect import bisect_left
from collections.abc import AsyncIterator, Iterator
from typing import Any

from casa.conventions import BLOCK_SECONDS
from casa.engine.blackboard import Page
from casa.errors import CasaError
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.dashboard.frames import HISTORY_BLOCKS, frame, hello, sound
from casa.launch.dashboard.recomputed import Recomputation
from casa.launch.dashboard.server import Viewer
from casa.launch.outputs.event_lists import event_options
from casa.messages import tell
from casa.records import Record, Scene, Truth
from casa.storage.sessions import HYPOTHESES, TRUTH, NoAudio, StoredSession


class _Index:
    """Where each block's record lies in a log, so that seeking is quick in a session of any length."""

    def __init__(self, session: StoredSession, name: str, kind: type[Scene] | type[Truth]) -> None:
        self._session = session
        self._name = name
        self.blocks = array("q")
        self._offsets = array("q")
        for offset, record in session.located_records(name):
            if isinstance(record, kind):
                self.blocks.append(record.block)
                self._offsets.append(offset)

    def get(self, block: int) -> Any:
        row = bisect_left(self.blocks, block)
        if row == len(self.blocks) or self.blocks[row] != block:
            return None
        _, record = next(self._session.located_records(self._name, self._offsets[row]))
        return record


class StoredFeed:
    """Lets each page seek and play on its own. Without the session's audio, it shows the log alone."""

    def __init__(self, session: StoredSession, options: Options) -> None:
        self._scenes = _Index(session, HYPOTHESES, Scene)
        if not self._scenes.blocks:
            raise CasaError(f"{session.folder}: holds no scenes")
        self._truths = _Index(session, TRUTH, Truth)
        self._length = self._scenes.blocks[-1] + 1
        self._recording: Recording | None = None
        try:
            self._recording = Recording(session.folder, options)
        except NoAudio as reason:
            tell(f"{reason}; only the log is shown")
        greeting = hello(session.description.input, event_options(session))
        self._hello = greeting | {"blocks": self._length, "audio": bool(self._recording)}
        next(self.steps(self._scenes.blocks[0]))  # a missing model is reported now, and not to a page

    def steps(self, first: int) -> Iterator[tuple[list[Record], Page | None]]:
        """The logged records and the recomputed page of each block from `first` on."""
        recomputation = Recomputation(self._recording, first) if self._recording else None
        for index in range(first, self._length):
            scene = self._scenes.get(index)
            records = [each for each in (scene, self._truths.get(index)) if each]
            yield records, recomputation.next_page(scene) if recomputation else None

    async def serve(self, viewer: Viewer, requests: AsyncIterator[dict[str, Any]]) -> None:
        """Feed one page until its requests end."""
        viewer.send(self._hello)
        player = asyncio.create_task(self._play(viewer, 0, playing=False))
        try:
            async for request in requests:
                if request.get("do") == "seek" and isinstance(request.get("block"), int):
                    player.cancel()
                    block = min(max(request["block"], 0), self._length - 1)
                    player = asyncio.create_task(self._play(viewer, block, bool(request.get("play"))))
        finally:
            player.cancel()

    async def _play(self, viewer: Viewer, block: int, playing: bool) -> None:
        first = max(0, block + 1 - HISTORY_BLOCKS)
        steps = self.steps(first)
        history = await asyncio.to_thread(lambda: [frame(*step) for step in itertools.islice(steps, block + 1 - first)])
        for message in ({"type": "reset"}, *history):
            viewer.send(message)
        due = time.monotonic()
        while playing and (step := await asyncio.to_thread(next, steps, None)):
            records, page = step
            due += BLOCK_SECONDS
            await asyncio.sleep(due - time.monotonic())
            viewer.send(frame(records, page))
            viewer.send(sound(page, viewer.listening))
        viewer.send({"type": "paused"})

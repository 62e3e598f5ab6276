"""Feeds the dashboard from a session folder, recomputing from its audio what the log does not hold."""

import asyncio
import itertools
import time
from array import array
from bisect import bisect_left
from collections.abc import AsyncIterator, Iterator
from typing import Any

import numpy as np

from casa.conventions import BLOCK_SECONDS
from casa.engine.blackboard import Page, View
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.hypotheses import Block, DirectionEvidence, StreamAudio, Track, Tracks
from casa.knowledge import KnowledgeSource
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.dashboard.frames import HISTORY_BLOCKS, frame, sound
from casa.launch.dashboard.server import Viewer
from casa.records import Record, Scene, Truth
from casa.storage.sessions import HYPOTHESES, TRUTH, StoredSession


class _LoggedTracks(KnowledgeSource):
    """The log's own sources in the tracker's place, so that masks and sound match the ids on the page."""

    gives = (Tracks,)
    scene: Scene

    def run(self, board: View) -> Iterator[Tracks]:
        yield Tracks(
            tuple(
                Track(
                    each.id,
                    each.world_azimuth,
                    0.0,
                    0 if each.active else 2,
                    each.confidence,
                    each.mirror_probability,
                    0.0,
                )
                for each in self.scene.sources
            )
        )


class _Index:
    """Where each block's record lies in a log, so that seeking is quick in a session of any length."""

    def __init__(self, session: StoredSession, name: str, kind: type[Scene] | type[Truth]) -> None:
        self._session, self._name = session, name
        self.blocks, self._offsets = array("q"), array("q")
        for offset, record in session.located_records(name):
            if isinstance(record, kind):
                self.blocks.append(record.block)
                self._offsets.append(offset)

    def get(self, block: int) -> Any:
        row = bisect_left(self.blocks, block)
        if row == len(self.blocks) or self.blocks[row] != block:
            return None
        return next(self._session.located_records(self._name, self._offsets[row]))[1]


class StoredFeed:
    def __init__(self, session: StoredSession, options: Options) -> None:
        self._title, self._scenes = session.description.input, _Index(session, HYPOTHESES, Scene)
        if not self._scenes.blocks:
            raise CasaError(f"{session.folder}: holds no scenes")
        self._truths, self._length = _Index(session, TRUTH, Truth), self._scenes.blocks[-1] + 1
        self._recording = Recording(session.folder, options) if session.had_audio else None
        next(self._from(self._scenes.blocks[0]))  # a missing model is reported now, and not to a page

    def _from(self, first: int) -> Iterator[tuple[list[Record], Page | None]]:
        """The records and the recomputed page of each block from `first` on."""
        blocks: Iterator[Block | None] = iter(())
        if recording := self._recording:
            logged, sources = _LoggedTracks(recording.setup), recording.preset.build(recording.setup)
            kept = {name: each for name, each in sources.items() if Tracks not in each.gives}
            for each in kept.values():
                each.on_demand = True  # type: ignore[misc]
            wanted = [kind for each in kept.values() for kind in each.gives if kind in (DirectionEvidence, StreamAudio)]
            scheduler = Scheduler(kept | {"tracker": logged}, wanted, keep_going=True)
            blocks = (arrival.block for arrival in recording.blocks_from(first))
        for index in range(first, self._length):
            scene, block, page = self._scenes.get(index), next(blocks, None), None
            if scene and block:
                logged.scene = scene
                page = scheduler.process(block)
            yield [each for each in (scene, self._truths.get(index)) if each], page

    async def serve(self, viewer: Viewer, requests: AsyncIterator[dict[str, Any]]) -> None:
        viewer.send({"type": "hello", "title": self._title, "blocks": self._length, "audio": bool(self._recording)})
        player = asyncio.create_task(self._play(viewer, 0, playing=False))
        try:
            async for request in requests:
                if request.get("do") == "seek" and isinstance(block := request.get("block"), int):
                    player.cancel()
                    block = int(np.clip(block, 0, self._length - 1))
                    player = asyncio.create_task(self._play(viewer, block, bool(request.get("play"))))
        finally:
            player.cancel()

    async def _play(self, viewer: Viewer, block: int, playing: bool) -> None:
        first = max(0, block + 1 - HISTORY_BLOCKS)
        steps = self._from(first)
        history = await asyncio.to_thread(lambda: [frame(*step) for step in itertools.islice(steps, block + 1 - first)])
        for message in ({"type": "reset"}, *history):
            viewer.send(message)
        due = time.monotonic()
        while playing and (step := await asyncio.to_thread(next, steps, None)):
            due += BLOCK_SECONDS
            await asyncio.sleep(due - time.monotonic())
            viewer.send(frame(*step))
            viewer.send(sound(step[1], viewer.listening))
        viewer.send({"type": "paused"})

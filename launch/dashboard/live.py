"""Feeds the dashboard from a running session."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import StreamAudio
from casa.knowledge_sources.identification.events import EventFinder
from casa.launch.assembly.controls import Controls
from casa.launch.dashboard.frames import HISTORY_BLOCKS, frame, hello, sound
from casa.launch.dashboard.server import Viewer

QUEUED_STEPS = 4
"""If the event loop falls further behind, the pages lose blocks, and the session does not wait."""


class LiveFeed(Sink):
    """Make it on the event loop. The session's thread only hands each step over."""

    would_like = (StreamAudio,)

    def __init__(self, title: str, controls: Controls | None) -> None:
        self._hello = hello(title, EventFinder.Options())
        self._controls = controls
        self._loop = asyncio.get_running_loop()
        self._viewers: set[Viewer] = set()
        self._history: deque[dict[str, Any]] = deque(maxlen=HISTORY_BLOCKS)
        self._steps: deque[Step] = deque(maxlen=QUEUED_STEPS)

    def write(self, step: Step) -> None:
        self._steps.append(step)
        if len(self._steps) == 1:  # otherwise a broadcast is under way, and takes this one too
            self._loop.call_soon_threadsafe(self._broadcast)

    def _broadcast(self) -> None:
        while self._steps:
            step = self._steps.popleft()
            if message := frame(step.records, step.page):
                self._history.append(message)
                for viewer in self._viewers:
                    viewer.send(message)
                    viewer.send(sound(step.page, viewer.listening))

    async def serve(self, viewer: Viewer, requests: AsyncIterator[dict[str, Any]]) -> None:
        """Feed one page until its requests end."""
        viewer.send(self._hello | {"controls": self._controls.state() if self._controls else None})
        for message in self._history:
            viewer.send(message)
        self._viewers.add(viewer)
        try:
            async for request in requests:
                try:
                    if not self._controls:
                        raise CasaError("only a simulation can be changed")
                    await asyncio.to_thread(self._controls.apply, request)
                except CasaError as error:
                    viewer.send({"type": "error", "message": str(error)})
        finally:
            self._viewers.discard(viewer)

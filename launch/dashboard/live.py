"""Feeds the dashboard from a running session."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from casa.engine.scheduler import Scheduler
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import StreamAudio
from casa.knowledge_sources.identification.events import EventFinder
from casa.launch.assembly.controls import Controls
from casa.launch.dashboard.frames import frame, session_facts, sound
from casa.launch.dashboard.viewer import KEPT, Viewer

QUEUED_STEPS = 4
"""If the event loop falls further behind, the pages lose frames, and the session does not wait."""


class LiveFeed(Sink):
    """Make it on the event loop. The session's thread only hands each step over."""

    would_like = (StreamAudio,)

    def __init__(self, title: str, controls: Controls | None) -> None:
        self._title = title
        self._controls = controls
        self._loop = asyncio.get_running_loop()
        self._viewers: set[Viewer] = set()
        self._state: dict[str, Any] = {}
        self._lists: dict[str, deque[dict[str, Any]]] = {key: deque(maxlen=most) for key, most in KEPT.items()}
        self._steps: deque[Step] = deque(maxlen=QUEUED_STEPS)

    def attach(self, scheduler: Scheduler) -> None:
        """Learn the session's neck and its options for events, once it is open."""
        stages = list(scheduler.sources.values())
        neck = stages[0].setup.neck if stages else None
        events = next((stage.options for stage in stages if isinstance(stage, EventFinder)), EventFinder.Options())
        self._set(live=True, audio=True, **session_facts(self._title, neck, events))
        self._show_controls()

    def write(self, step: Step) -> None:
        for record in step.records:
            if record.topic in KEPT:  # these are few, and none may be lost with its frame
                self._loop.call_soon_threadsafe(self._add, record.topic, record.model_dump(mode="json"))
        if step.page:
            self._steps.append(step)
            if len(self._steps) == 1:  # otherwise a broadcast is under way, and takes this one too
                self._loop.call_soon_threadsafe(self._broadcast)

    async def serve(self, viewer: Viewer, requests: AsyncIterator[dict[str, Any]]) -> None:
        """Feed one page until its requests end."""
        viewer.set(**self._state, **{key: list(items) for key, items in self._lists.items()})
        self._viewers.add(viewer)
        try:
            async for request in requests:
                viewer.set(problem=await self._carry_out(request))
                self._show_controls()
        finally:
            self._viewers.discard(viewer)

    async def _carry_out(self, request: dict[str, Any]) -> str | None:
        """Returns why it could not be done."""
        if not self._controls:
            return "only a simulation can be changed"
        try:
            await asyncio.to_thread(self._controls.apply, request)
        except CasaError as error:
            return str(error)
        return None

    def _broadcast(self) -> None:
        while self._steps:
            step = self._steps.popleft()
            drawn = frame(step.records, step.page)
            if not drawn or not step.page:
                continue
            drawn["milliseconds"] = {name: round(seconds * 1e3, 2) for name, seconds in step.page.seconds.items()}
            self._add("frames", drawn)
            self._set(block=step.page.block.index)
            if self._controls:
                self._controls.follow(step.records)
                self._show_controls()
            for viewer in self._viewers:
                viewer.play(sound(step.page, viewer.listening))

    def _show_controls(self) -> None:
        if self._controls:
            self._set(controls=self._controls.state())

    def _set(self, **state: Any) -> None:
        self._state |= state
        for viewer in self._viewers:
            viewer.set(**state)

    def _add(self, key: str, item: dict[str, Any]) -> None:
        self._lists[key].append(item)
        for viewer in self._viewers:
            viewer.add(key, item)

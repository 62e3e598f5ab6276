"""Runs a session from the command line: with its displays and servers, until it ends or is told to stop."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from casa.addresses import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_WEB_PORT
from casa.engine.session import Arrival, Session, Sink
from casa.launch.outputs.reporting import DespiteFullDisk, JsonLines, Troubles
from casa.launch.outputs.systemd import Watchdog
from casa.messages import tell

if TYPE_CHECKING:
    from casa.launch.assembly.controls import Controls
    from casa.launch.dashboard.server import Feed


@dataclass(frozen=True)
class Outputs:
    """Where a session shows what it hears, apart from files."""

    json: bool = False
    quiet: bool = False
    """No table of events."""
    web: bool = False
    publish: bool = False
    publish_audio: bool = False
    host: str = DEFAULT_HOST
    web_port: int = DEFAULT_WEB_PORT
    bus_port: int = DEFAULT_PORT


class Runner:
    """Ctrl-C and SIGTERM end the session after its present block, with complete files."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self.stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.stop.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C is not kept waiting

    def run(
        self,
        name: str,
        arrivals: Iterable[Arrival],
        open_session: Callable[[list[Sink]], Session],
        blocks: int | None = None,
        controls: Controls | None = None,
        afterwards: Callable[[], Feed] | None = None,
    ) -> bool:
        """Open the displays and servers, then the session with them as its sinks, and work through the arrivals.

        With a number of `blocks` there is a progress bar, and without one the live view. With `afterwards`, the
        dashboard stays when the arrivals end, and shows that feed. Returns whether they ended without a stop.
        """

        async def serve() -> bool:
            outputs = self._outputs
            sinks = [Troubles(name), *self._displays(name, blocks)]
            if blocks is None:
                sinks = [DespiteFullDisk(sink) for sink in sinks]
                if os.environ.get("NOTIFY_SOCKET"):
                    sinks.append(Watchdog(os.environ["NOTIFY_SOCKET"]))
            async with AsyncExitStack() as servers:
                if outputs.publish or outputs.publish_audio:
                    from casa.bus import Publisher

                    publisher = Publisher(outputs.host, outputs.bus_port, outputs.publish_audio)
                    servers.callback(publisher.close)
                    sinks.insert(0, publisher)
                if outputs.web:
                    from casa.launch.dashboard.live import LiveFeed
                    from casa.launch.dashboard.server import serving

                    feed = LiveFeed(name, controls)
                    sinks.append(feed)
                    pages = await servers.enter_async_context(serving(feed, outputs.host, outputs.web_port))
                session = open_session(sinks)
                if outputs.web:
                    feed.attach(session.scheduler)
                await session.run(arrivals, self.stop)
                is_complete = not self.stop.is_set()
                if is_complete and outputs.web and afterwards:
                    await pages.show(await asyncio.to_thread(afterwards))
                    tell("done; the dashboard stays open until Ctrl-C")
                    await self._stopped()
                return is_complete

        return asyncio.run(serve())

    def show(self, feed: Feed) -> None:
        """Serve the dashboard alone, until told to stop."""
        from casa.launch.dashboard.server import serving

        async def serve() -> None:
            async with serving(feed, self._outputs.host, self._outputs.web_port):
                await self._stopped()

        asyncio.run(serve())

    async def _stopped(self) -> None:
        await asyncio.to_thread(self.stop.wait)

    def _displays(self, name: str, blocks: int | None) -> list[Sink]:
        json = self._outputs.json
        table = not json and not self._outputs.quiet
        json_shows_progress = json and sys.stdout.isatty()
        bar = blocks is not None and sys.stderr.isatty() and not json_shows_progress
        displays: list[Sink] = [JsonLines()] if json else []
        if table or bar:
            from casa.launch.outputs import terminal  # rich is slow to import, and a pipeline does not need it

            if table:
                displays.append(terminal.EventTable(name))
            if bar and blocks:
                displays.append(terminal.ProgressBar(name, blocks))
            if blocks is None:
                displays.append(terminal.LiveView())
        return displays

"""Serves the page and its WebSocket, to this machine's own pages alone."""

import asyncio
import ipaddress
import json
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from aiohttp import WSMsgType, web

from casa.errors import CasaError
from casa.launch.dashboard.viewer import Viewer
from casa.messages import tell

STATIC = Path(__file__).parent / "static"
MAX_VIEWERS = 16
MAX_REQUEST_BYTES = 4_096
CLOSING_SECONDS = 0.5
"""How long a page may keep the server from stopping."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Feed(Protocol):
    """Where the pages' content comes from."""

    async def serve(self, viewer: Viewer, requests: AsyncIterator[dict[str, Any]]) -> None:
        """Feed one page until its requests end."""


def _is_ours(request: web.Request, bound: str) -> bool:
    """A foreign name in Host is DNS rebinding; a foreign Origin is another site's script."""
    try:
        name = request.url.host or ""
    except ValueError:
        return False
    own_names = {"localhost", bound.lower()}
    if bound not in ("127.0.0.1", "::1", "localhost"):
        own_names |= {socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"}
    with suppress(ValueError):
        own_names.add(str(ipaddress.ip_address(name)))
    return name in own_names and request.headers.get("Origin") in (None, f"http://{request.host}")


async def _requests(channel: web.WebSocketResponse, viewer: Viewer) -> AsyncIterator[dict[str, Any]]:
    """What the page asks of the feed. A request counts as answered when the feed comes back for the next."""
    async for message in channel:
        try:
            request = dict(json.loads(message.data)) if message.type == WSMsgType.TEXT else {}
        except ValueError, TypeError, RecursionError:
            request = {}
        number = request.pop("number", None)
        if request.get("do") == "listen":
            viewer.listen(request.get("to"))
        else:
            yield request
        if isinstance(number, int):
            viewer.set(answered=number)


async def _send_changes(channel: web.WebSocketResponse, viewer: Viewer) -> None:
    message, sounds = viewer.take()
    await channel.send_json(message)
    for sound in sounds:
        await channel.send_bytes(sound)


async def _deliver(channel: web.WebSocketResponse, viewer: Viewer) -> None:
    with suppress(ConnectionError):
        while True:
            await viewer.wait()
            await _send_changes(channel, viewer)


async def _dismiss(channel: web.WebSocketResponse, viewer: Viewer, farewell: str) -> None:
    with suppress(ConnectionError, TimeoutError):
        async with asyncio.timeout(CLOSING_SECONDS):
            viewer.set(farewell=farewell)
            await _send_changes(channel, viewer)
            await channel.close()


class Pages:
    """The open pages, and the feed that they show."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._open: dict[web.WebSocketResponse, Viewer] = {}

    async def stream(self, request: web.Request) -> web.WebSocketResponse:
        """Serve one page's WebSocket until it closes."""
        if len(self._open) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"at most {MAX_VIEWERS} pages at a time")
        channel = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES, compress=False, timeout=CLOSING_SECONDS)
        await channel.prepare(request)
        viewer = Viewer()
        self._open[channel] = viewer
        delivery = asyncio.create_task(_deliver(channel, viewer))
        try:
            await self._feed.serve(viewer, _requests(channel, viewer))
        finally:
            delivery.cancel()
            del self._open[channel]
        return channel

    async def show(self, feed: Feed) -> None:
        """Go over to another feed. The open pages connect anew, so that nothing of the old one is left on them."""
        self._feed = feed
        await self.dismiss("connecting")

    async def dismiss(self, farewell: str) -> None:
        """Close every page's connection. A page that gets no `farewell` shows its connection as lost."""
        await asyncio.gather(*(_dismiss(channel, viewer, farewell) for channel, viewer in self._open.items()))


@asynccontextmanager
async def serving(feed: Feed, host: str, port: int) -> AsyncIterator[Pages]:
    """Serve the dashboard while the block runs. With port 0, the system chooses one."""
    pages = Pages(feed)

    @web.middleware
    async def guard(request: web.Request, handler: Callable[[web.Request], Awaitable[Any]]) -> web.StreamResponse:
        if not _is_ours(request, host):
            raise web.HTTPForbidden(text="foreign Host or Origin")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def index(_: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    app = web.Application(middlewares=[guard])
    app.add_routes([web.get("/", index), web.get("/stream", pages.stream), web.static("/static", STATIC)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=CLOSING_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise CasaError(f"cannot serve the dashboard: {error.strerror}; see --web-port") from error
        tell(f"dashboard at http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/")
        yield pages
    finally:
        await pages.dismiss("ended")
        await runner.cleanup()

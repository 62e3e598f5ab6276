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
from casa.messages import tell

STATIC = Path(__file__).parent / "static"
MAX_VIEWERS = 16
QUEUED_MESSAGES = 200
MAX_REQUEST_BYTES = 4_096
CLOSING_SECONDS = 0.5
"""How long a page may keep the server from stopping."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Viewer:
    """One open page. If it is slow, it loses messages."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[dict[str, Any] | bytes] = asyncio.Queue(QUEUED_MESSAGES)
        self.listening: int | str | None = None

    def send(self, message: dict[str, Any] | bytes | None) -> None:
        """Queue a message or a block of sound, if there is one."""
        if message and not self.outbox.full():
            self.outbox.put_nowait(message)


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
    async for message in channel:
        try:
            request = dict(json.loads(message.data)) if message.type == WSMsgType.TEXT else {}
        except (ValueError, TypeError, RecursionError):
            request = {}
        if request.get("do") == "listen":
            viewer.listening = request.get("to")
        else:
            yield request


async def _deliver(channel: web.WebSocketResponse, viewer: Viewer) -> None:
    with suppress(ConnectionError):
        while True:
            message = await viewer.outbox.get()
            await (channel.send_bytes(message) if isinstance(message, bytes) else channel.send_json(message))


@asynccontextmanager
async def serving(feed: Feed, host: str, port: int) -> AsyncIterator[None]:
    """Serve the dashboard while the block runs. With port 0, the system chooses one."""
    channels: set[web.WebSocketResponse] = set()

    @web.middleware
    async def guard(request: web.Request, handler: Callable[[web.Request], Awaitable[Any]]) -> web.StreamResponse:
        if not _is_ours(request, host):
            raise web.HTTPForbidden(text="foreign Host or Origin")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def stream(request: web.Request) -> web.WebSocketResponse:
        if len(channels) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"at most {MAX_VIEWERS} pages at a time")
        channel = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES, compress=False, timeout=CLOSING_SECONDS)
        viewer = Viewer()
        await channel.prepare(request)
        channels.add(channel)
        delivery = asyncio.create_task(_deliver(channel, viewer))
        try:
            await feed.serve(viewer, _requests(channel, viewer))
        finally:
            delivery.cancel()
            channels.discard(channel)
        return channel

    app = web.Application(middlewares=[guard])
    app.add_routes([web.get("/", page), web.get("/stream", stream), web.static("/static", STATIC)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=CLOSING_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise CasaError(f"cannot serve the dashboard: {error.strerror}; see --web-port") from error
        tell(f"dashboard at http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/")
        yield
    finally:
        await runner.cleanup()

"""`casa view`."""

import asyncio
from contextlib import suppress
from pathlib import Path

from casa.launch.assembly.options import Options
from casa.launch.dashboard.server import serving
from casa.launch.dashboard.stored import StoredFeed
from casa.storage.sessions import StoredSession


def view(folder: Path, options: Options, host: str, port: int) -> None:
    """Serve the dashboard on a session folder until Ctrl-C."""
    feed = StoredFeed(StoredSession(folder), options)

    async def serve() -> None:
        async with serving(feed, host, port):
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(serve())

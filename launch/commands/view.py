"""`casa view`."""

import asyncio
from contextlib import suppress
from pathlib import Path

from casa.launch.dashboard.server import serving
from casa.launch.dashboard.stored import StoredFeed
from casa.launch.options import Options
from casa.logs import StoredSession


def view(folder: Path, options: Options, host: str, port: int) -> None:
    feed = StoredFeed(StoredSession(folder), options)

    async def serve() -> None:
        async with serving(feed, host, port):
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(serve())

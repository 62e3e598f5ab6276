"""One open page, as the server sees it.

A page is drawn from one state, which docs/dashboard.md lists. Each message may `set` keys of that state and `add` items
to its lists.
"""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from casa.launch.dashboard.frames import HISTORY_BLOCKS

KEPT = {"frames": HISTORY_BLOCKS, "onset": 300, "alert": 500, "event": 500, "notice": 500, "gap": 500}
"""How many of the latest items each list keeps as it is added to."""
QUEUED_SOUNDS = 4
HEARTBEAT_SECONDS = 1.0
"""A page gets a message at least this often, so that it can tell a stalled server from a quiet one."""


class Viewer:
    """Collects changes until the page takes them. A slow page skips some on the way, but ends in the right state."""

    def __init__(self) -> None:
        self.listening: int | str | None = None
        """A source's id, or `ears`."""
        self._set: dict[str, Any] = {"kept": KEPT}
        self._added: dict[str, deque[dict[str, Any]]] = {}
        self._sounds: deque[bytes] = deque(maxlen=QUEUED_SOUNDS)
        self._changed = asyncio.Event()

    def set(self, **state: Any) -> None:
        """Replace these keys of the page's state."""
        self._set |= state
        for key in state:
            self._added.pop(key, None)
        self._changed.set()

    def add(self, key: str, item: dict[str, Any] | None) -> None:
        """Append an item, if there is one, to a list of the page's state."""
        if item:
            self._added.setdefault(key, deque(maxlen=KEPT[key])).append(item)
            self._changed.set()

    def listen(self, target: object) -> None:
        """Choose what the page hears. Anything but an id or `ears` means nothing."""
        self.listening = target if isinstance(target, int) or target == "ears" else None
        self.set(listening=self.listening)

    def play(self, sound: bytes | None) -> None:
        """Queue a block of sound, if there is one."""
        if sound:
            self._sounds.append(sound)
            self._changed.set()

    async def wait(self) -> None:
        """Until there is something to take, or a heartbeat is due."""
        with suppress(TimeoutError):
            async with asyncio.timeout(HEARTBEAT_SECONDS):
                await self._changed.wait()

    def take(self) -> tuple[dict[str, Any], list[bytes]]:
        """The message that brings the page up to date, and the sounds that follow it."""
        message = {"set": self._set, "add": {key: list(items) for key, items in self._added.items()}}
        sounds = list(self._sounds)
        self._set = {}
        self._added = {}
        self._sounds.clear()
        self._changed.clear()
        return message, sounds

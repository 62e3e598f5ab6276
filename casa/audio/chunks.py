"""What a live input gives, and the thread that takes it in as it comes."""

import math
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from casa.conventions import Array
from casa.errors import CasaError

SILENT_INPUT_SECONDS = 1.2
"""An input that gives nothing for so long has stalled. Programs that write once a second have not."""
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Chunk:
    """Samples as they came."""

    samples: Array
    """[n, 2], or [n, 3] with a reference."""
    rate: int
    at: float
    """The `time.monotonic()` at which it came."""

    @property
    def seconds(self) -> float:
        """How long it sounds."""
        return len(self.samples) / self.rate


@dataclass(frozen=True)
class Loss:
    """Audio is missing from here on."""

    reason: str
    """For the notice. What stands before a semicolon is also the gap's reason."""


@dataclass(frozen=True)
class Stall:
    """Nothing has come for a while. Whether it is lost or only late shows when the input goes on."""


Delivery = Chunk | Loss | Stall


class BackgroundReader:
    """Drains a blocking iterator on a thread of its own, into a queue of at most `limit` items."""

    def __init__(self, items: Iterable[Any], limit: int) -> None:
        self._queue: queue.Queue[Any] = queue.Queue(limit)
        self._abandoned = False
        threading.Thread(target=self._drain, args=[items], daemon=True).start()

    def get(self, patience: float, stop: threading.Event) -> Any:
        """The next item, or None at the end and when told to stop. After `patience` seconds, a `Stall`."""
        deadline = time.monotonic() + patience
        while not stop.is_set():
            try:
                item = self._queue.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() > deadline:
                    return Stall()
                continue
            if isinstance(item, CasaError):
                raise item
            return item
        return None

    def deliveries(self, stop: threading.Event) -> Iterator[Delivery]:
        """The items until they end or `stop` is set, with one `Stall` for each long wait after a chunk."""
        item = self.get(math.inf, stop)
        while item:
            yield item
            item = self.get(SILENT_INPUT_SECONDS if isinstance(item, Chunk) else math.inf, stop)

    def abandon(self) -> None:
        """Let the thread run to the iterator's end, although nobody reads any more."""
        self._abandoned = True
        while not self._queue.empty():
            self._queue.get()

    def _drain(self, items: Iterable[Any]) -> None:
        try:
            for item in items:
                if not self._abandoned:
                    self._queue.put(item)
        except CasaError as error:
            self._queue.put(error)
        finally:
            self._queue.put(None)

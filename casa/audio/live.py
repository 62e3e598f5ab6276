"""Live audio, from a microphone or a pipe, as blocks with time stamps and gaps."""

import json
import math
import os
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgpack
import numpy as np

from casa.audio.blocks import Blocker, choose_channels
from casa.audio.files import SAMPLE_BYTES, decode_pcm
from casa.conventions import BLOCK_SECONDS, Array
from casa.engine.session import Arrival
from casa.errors import CasaError
from casa.records import Gap, Notice

PCM_FORMATS = {"S16_LE": "PCM_16", "S24_3LE": "PCM_24", "S32_LE": "PCM_32", "FLOAT_LE": "FLOAT"}
SILENT_DEVICE_SECONDS = 1.2
OPENING_SECONDS = 15.0
CLOCK_WINDOW = 500
"""The audio's clock is set by the promptest of this many chunks, since a chunk can only come late."""


@dataclass(frozen=True)
class Chunk:
    samples: Array
    """[n, 2]."""
    rate: int
    at: float
    """The `time.monotonic()` at which it came."""


@dataclass(frozen=True)
class Loss:
    """Audio is missing from here on."""

    reason: str


class _Reader:
    """Drains a blocking iterator on a thread of its own, into a bounded queue. None marks its end."""

    def __init__(self, items: Iterable[Any], limit: int) -> None:
        self._queue: queue.Queue[Any] = queue.Queue(limit)
        self._abandoned = False
        threading.Thread(target=self._drain, args=[items], daemon=True).start()

    def _drain(self, items: Iterable[Any]) -> None:
        try:
            for item in items:
                if not self._abandoned:
                    self._queue.put(item)
        finally:
            self._queue.put(None)

    def get(self, patience: float, stop: threading.Event) -> Any:
        """The next item; None at the end, after `patience` seconds, or when told to stop."""
        deadline = time.monotonic() + patience
        while not stop.is_set():
            try:
                return self._queue.get(timeout=0.1)
            except queue.Empty:
                if time.monotonic() > deadline:
                    break
        return None

    def abandon(self) -> None:
        self._abandoned = True
        while not self._queue.empty():
            self._queue.get()


def pipe_chunks(
    rate: int, pcm_format: str, interleaved: int, channels: Sequence[int] | None, stop: threading.Event
) -> Iterator[Chunk]:
    """Raw samples from standard input."""
    if not (subtype := PCM_FORMATS.get(pcm_format.upper())):
        raise CasaError(f"--format must be one of {', '.join(PCM_FORMATS)}")
    chosen, frame_bytes = (
        choose_channels(interleaved, channels, "standard input"),
        SAMPLE_BYTES[subtype] * interleaved,
    )

    def chunks() -> Iterator[Chunk]:
        reads = iter(lambda: os.read(0, rate // 10 * frame_bytes), b"")
        reader, pending, first = _Reader(((data, time.monotonic()) for data in reads), 100), b"", True
        while item := reader.get(math.inf, stop):
            if first and item[0].startswith((b"RIFF", b"RF64")):
                raise CasaError(
                    "standard input holds a WAV file, not raw samples; use `arecord -t raw` or `casa replay`"
                )
            pending, first = pending + item[0], False
            if whole := len(pending) // frame_bytes * frame_bytes:
                yield Chunk(decode_pcm(pending[:whole], interleaved, subtype)[:, chosen], rate, item[1])
                pending = pending[whole:]

    return chunks()


class Microphone:
    """Opens at once, so that a wrong name is an error. A device that is lost later is waited for."""

    def __init__(
        self, name: str | None, rate: int | None, channels: Sequence[int] | None, stop: threading.Event
    ) -> None:
        self._request, self._wanted, self._stop = (name, rate, max(channels or [1]) + 1), channels, stop
        self._open()

    def chunks(self) -> Iterator[Chunk | Loss]:
        while not self._stop.is_set():
            while message := self._reader.get(SILENT_DEVICE_SECONDS, self._stop):
                if message["overflow"]:
                    yield Loss("the input overflowed")
                samples = np.frombuffer(message["pcm"], np.float32).reshape(-1, self._device["channels"])
                yield Chunk(samples[:, self._channels], self._device["rate"], message["at"])
            self.close()
            if not self._stop.is_set():
                yield Loss("the device stopped; waiting for it to come back")
            while not self._stop.wait(0.3):
                try:
                    self._open()
                    break
                except CasaError:
                    continue

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._reader.abandon()

    def _open(self) -> None:
        # -P keeps the user's own modules in the working folder from being imported. Without a session of
        # its own, Ctrl-C would reach the process too, and look like a lost device.
        command = [sys.executable, "-P", "-m", "casa.audio.capture", json.dumps(self._request)]
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, bufsize=0, start_new_session=True, **pipes)
        self._reader = _Reader(msgpack.Unpacker(self._process.stdout), 1_000)
        self._device = self._reader.get(OPENING_SECONDS, self._stop) or {"error": "the input device does not answer"}
        try:
            if "error" in self._device:
                raise CasaError(self._device["error"])
            self.name: str = self._device["name"]
            self._channels = choose_channels(self._device["channels"], self._wanted, self.name)
        except CasaError:
            self.close()
            raise


def live_arrivals(chunks: Iterable[Chunk | Loss]) -> Iterator[Arrival]:
    """Blocks with their Unix time. After a loss the block numbers jump, so that they keep to the clock."""
    blocker, lost, heard = None, None, 0.0
    origins: deque[float] = deque(maxlen=CLOCK_WINDOW)

    def stamped(arrivals: Iterable[Arrival], at: float) -> Iterator[Arrival]:
        for arrival in arrivals:
            assert arrival.block
            stamp = round(min(origins) + arrival.block.start + time.time() - time.monotonic(), 4)
            yield Arrival(replace(arrival.block, stamp=stamp), arrival.records, at)

    for chunk in chunks:
        if isinstance(chunk, Loss):
            lost = chunk.reason if blocker else None
            yield Arrival(records=[Notice(time=round(heard, 2), kind="input", origin="audio", message=chunk.reason)])
            continue
        seconds = len(chunk.samples) / chunk.rate
        if blocker and lost:
            index = max(blocker.next_index + 1, round((chunk.at - seconds - min(origins)) / BLOCK_SECONDS))
            heard = index * BLOCK_SECONDS
            yield Arrival(records=[Gap(start=blocker.next_index * BLOCK_SECONDS, end=heard, reason=lost.split(";")[0])])
            blocker, lost = Blocker(chunk.rate, first_index=index), None
            origins.clear()
        blocker, heard = blocker or Blocker(chunk.rate), heard + seconds
        origins.append(chunk.at - heard)
        yield from stamped(blocker.push(chunk.samples), chunk.at)
    if blocker:
        yield from stamped(blocker.finish(), time.monotonic())

"""The process that holds a microphone open, and writes msgpack messages to its standard output.

PortAudio may hang or abort when a device vanishes, and never refreshes its list of devices. In a process
of its own it can simply be killed and started again.
"""

import json
import os
import queue
import sys
import time
from typing import Any

import msgpack

from casa.audio.devices import find_input, input_devices, portaudio
from casa.errors import CasaError

CALLBACK_SECONDS = 0.01
QUEUED_CALLBACKS = 1_000
VIRTUAL_CHANNELS = 32
"""A device with this many inputs is a sound server, which offers as many as one asks for."""


def _send(**message: Any) -> None:
    sys.stdout.buffer.write(msgpack.packb(message))
    sys.stdout.buffer.flush()


def capture(name: str | None, rate: int | None, least_channels: int) -> None:
    library, device = portaudio(), find_input(name, input_devices())
    channels = device["max_input_channels"]
    channels = least_channels if least_channels <= channels >= VIRTUAL_CHANNELS else channels
    rate = rate or round(device["default_samplerate"])
    chunks: queue.Queue[tuple[bytes, float, bool]] = queue.Queue(QUEUED_CALLBACKS)
    dropped = False

    def on_audio(data: Any, frames: int, timing: Any, status: Any) -> None:
        nonlocal dropped
        try:
            chunks.put_nowait((bytes(data), time.monotonic(), dropped or status.input_overflow))
            dropped = False
        except queue.Full:
            dropped = True

    try:
        stream = library.RawInputStream(
            rate, round(rate * CALLBACK_SECONDS), device["index"], channels, "float32", latency=0.1, callback=on_audio
        )
        stream.start()
    except library.PortAudioError as error:
        raise CasaError(f"cannot open '{device['name']}' at {rate} Hz: {error}") from error
    _send(name=device["name"], rate=rate, channels=channels)
    while True:
        pcm, at, overflow = chunks.get(timeout=5)
        _send(pcm=pcm, at=at, overflow=overflow)


if __name__ == "__main__":
    try:
        capture(*json.loads(sys.argv[1]))
    except CasaError as error:
        _send(error=str(error))
    finally:
        os._exit(1)  # closing a stream whose device has gone can hang

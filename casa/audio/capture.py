"""The process that holds a microphone open, and writes msgpack messages to its standard output.

PortAudio may hang or abort when a device vanishes, and never refreshes its list of devices. In a process
of its own it can simply be killed and started again.
"""

import json
import os
import queue
import sys
import time
from typing import Any, NoReturn

import msgpack

from casa.audio import pulse
from casa.audio.devices import Device, find_input, input_devices, portaudio
from casa.errors import CasaError

CALLBACK_SECONDS = 0.01
BUFFER_SECONDS = 0.1
"""How long the device can wait for a busy machine before it overflows."""
QUEUED_CALLBACKS = 1_000
GIVE_UP_SECONDS = 5
VIRTUAL_CHANNELS = 32
"""A device with this many inputs is software, which offers as many as one asks for."""
SERVER_DEVICES = ("pulse", "pipewire", "default")


def capture(name: str | None, rate: int | None, least_channels: int) -> None:
    """Sends the device's `name`, `rate` and `channels`, and then each piece's `pcm`, `at` and `overflow`."""
    device = find_input(name, input_devices())
    rate = rate or round(device["default_samplerate"])
    channels = device["max_input_channels"]
    is_virtual = channels >= VIRTUAL_CHANNELS
    if is_virtual and device["name"] in SERVER_DEVICES:
        source = pulse.default_source()
        if source and source.channel_map != pulse.STEREO:
            return _capture_source(source, device, rate)
        if least_channels > 2 and not source:
            raise CasaError(
                f"through '{device['name']}', channels past the first two may be mixed or reordered; "
                "name the hardware's own device, or install pulseaudio-utils"
            )
        channels = 2
    elif is_virtual:
        channels = min(channels, least_channels)
    _capture_device(device, rate, channels)


def _send(**message: Any) -> None:
    sys.stdout.buffer.write(msgpack.packb(message))
    sys.stdout.buffer.flush()


def _capture_source(source: pulse.Source, device: Device, rate: int) -> None:
    _send(name=device["name"], rate=rate, channels=source.channels)
    for pcm in source.record(rate, round(rate * CALLBACK_SECONDS)):
        _send(pcm=pcm, at=time.monotonic(), overflow=False)


def _capture_device(device: Device, rate: int, channels: int) -> NoReturn:
    library = portaudio()
    chunks: queue.Queue[tuple[bytes, float, bool]] = queue.Queue(QUEUED_CALLBACKS)
    dropped = False

    def on_audio(data: Any, frames: int, timing: Any, status: Any) -> None:
        """It only copies, since PortAudio's thread must never wait."""
        nonlocal dropped
        try:
            chunks.put_nowait((bytes(data), time.monotonic(), dropped or status.input_overflow))
            dropped = False
        except queue.Full:
            dropped = True

    try:
        frames = round(rate * CALLBACK_SECONDS)
        stream = library.RawInputStream(
            rate, frames, device["index"], channels, "float32", latency=BUFFER_SECONDS, callback=on_audio
        )
        stream.start()
    except library.PortAudioError as error:
        raise CasaError(f"cannot open '{device['name']}' at {rate} Hz: {error}") from error
    _send(name=device["name"], rate=rate, channels=channels)
    while True:
        pcm, at, overflow = chunks.get(timeout=GIVE_UP_SECONDS)
        _send(pcm=pcm, at=at, overflow=overflow)


if __name__ == "__main__":
    try:
        capture(*json.loads(sys.argv[1]))
    except CasaError as error:
        _send(error=str(error))
    finally:
        os._exit(1)  # closing a stream whose device has gone can hang

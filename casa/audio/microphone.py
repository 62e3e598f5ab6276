"""Live audio from a device, which may vanish and come back."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence

import msgpack
import numpy as np

from casa.audio.channels import choose_inputs
from casa.audio.chunks import SILENT_INPUT_SECONDS, BackgroundReader, Chunk, Loss
from casa.errors import CasaError

OPENING_SECONDS = 15.0
RETRY_SECONDS = 0.3
QUEUED_MESSAGES = 1_000


class Microphone:
    """Opens at once, so that a wrong name is an error. A device that is lost later is waited for."""

    name: str
    """The device's full name."""

    def __init__(
        self,
        name: str | None,
        rate: int | None,
        channels: Sequence[int] | None,
        stop: threading.Event,
        reference: int | None = None,
    ) -> None:
        least_channels = max(*(channels or (0, 1)), reference or 0) + 1
        self._request = (name, rate, least_channels)
        self._wanted = channels
        self._reference = reference
        self._stop = stop
        self._open()

    def chunks(self) -> Iterator[Chunk | Loss]:
        """The two ears and any reference, until `stop` is set."""
        while not self._stop.is_set():
            while isinstance(message := self._reader.get(SILENT_INPUT_SECONDS, self._stop), dict):
                if message["overflow"]:
                    yield Loss("the input overflowed")
                samples = np.frombuffer(message["pcm"], np.float32).reshape(-1, self._device["channels"])
                yield Chunk(samples[:, self._channels], self._device["rate"], message["at"])
            self.close()
            if not self._stop.is_set():
                yield Loss("the device stopped; waiting for it to come back")
            self._wait_for_device()

    def close(self) -> None:
        """Release the device."""
        self._process.kill()
        self._process.wait()
        self._reader.abandon()

    def _wait_for_device(self) -> None:
        while not self._stop.wait(RETRY_SECONDS):
            try:
                return self._open()
            except CasaError:
                continue

    def _open(self) -> None:
        # -P keeps the user's own modules in the working folder from being imported. Without a session of
        # its own, Ctrl-C would reach the process too, and look like a lost device.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "casa.audio.capture", json.dumps(self._request)],
            bufsize=0,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._reader = BackgroundReader(msgpack.Unpacker(self._process.stdout), QUEUED_MESSAGES)
        try:
            self._device = self._reader.get(OPENING_SECONDS, self._stop)
            if not isinstance(self._device, dict):
                raise CasaError("the input device does not answer")
            if "error" in self._device:
                raise CasaError(self._device["error"])
            self.name = self._device["name"]
            self._channels = choose_inputs(self._device["channels"], self._wanted, self._reference, self.name)
        except CasaError:
            self.close()
            raise

"""The ZeroMQ bus. A message is two frames: its topic, and its record as msgpack."""

import math
import time
from collections.abc import Iterator
from typing import Any, Literal, Self

import msgpack
import numpy as np
import zmq
from pydantic import FiniteFloat

from casa.addresses import DEFAULT_HOST, DEFAULT_PORT
from casa.config import check
from casa.conventions import HOP, RATE, Array
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import Extracted, StreamAudio
from casa.records import Notice, Record, parse_record
from casa.spatial.yaw import YawReadings

QUEUE_LIMIT = 1_000
"""Messages kept for each peer. Past that a slow subscriber loses messages, and delays nobody."""
MAX_INCOMING_BYTES = 4_096
STALE_SECONDS = 2.0


class Audio(Record):
    """Half a second of one source, or of one extracted class."""

    topic: Literal["audio"] = "audio"
    start: float
    source: int | None = None
    label: str | None = None
    pcm: bytes
    """16 kHz, little-endian float32, left and right interleaved."""

    @property
    def samples(self) -> Array:
        """[n, 2]."""
        return np.frombuffer(self.pcm, "<f4").reshape(-1, 2)


class Yaw(Record):
    """A measurement of the nose's direction in the world, and of the base's."""

    topic: Literal["yaw"] = "yaw"
    stamp: FiniteFloat
    """Unix time, on the clock of the machine that casa runs on."""
    yaw: FiniteFloat
    base: FiniteFloat = 0.0


def _socket(kind: int, host: str, port: int, bind: bool) -> zmq.Socket:
    socket: zmq.Socket = zmq.Context.instance().socket(kind)
    socket.sndhwm = socket.rcvhwm = QUEUE_LIMIT
    socket.linger, socket.ipv6 = 200, ":" in host
    address = f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host.replace('localhost', DEFAULT_HOST)}:{port}"
    try:
        if bind:
            socket.maxmsgsize = MAX_INCOMING_BYTES
            socket.bind(address)
        else:
            socket.connect(address)
    except zmq.ZMQError as error:
        socket.close()
        raise CasaError(
            f"cannot use {address} for the bus: {zmq.strerror(error.errno or 0)}; see --bus-port"
        ) from error
    return socket


def _send(socket: zmq.Socket, record: Record) -> None:
    fields = record.model_dump(mode="python" if isinstance(record, Audio) else "json")
    socket.send_multipart([record.topic.encode(), msgpack.packb(fields)])


class Publisher(Sink):
    def __init__(self, host: str, port: int, with_audio: bool) -> None:
        self._socket = _socket(zmq.PUB, host, port, bind=True)
        self.asks_for = (StreamAudio,) if with_audio else ()

    def write(self, step: Step) -> None:
        for record in (*step.records, *self._audio(step)):
            _send(self._socket, record)

    def close(self) -> None:
        self._socket.close()

    def _audio(self, step: Step) -> Iterator[Audio]:
        if not step.page:
            return
        start = step.page.block.start - HOP / RATE
        if self.asks_for and (streams := step.page.get(StreamAudio)):
            for each, samples in zip(streams.ids.tolist(), streams.samples, strict=True):
                yield Audio(start=start, source=each, pcm=samples.T.astype("<f4").tobytes())
        if extracted := step.page.get(Extracted):
            for label, samples in zip(extracted.targets, extracted.samples, strict=True):
                yield Audio(start=start, label=label, pcm=samples.T.astype("<f4").tobytes())


class YawFeed:
    """Takes a real neck's measurements from the bus. Without any, the head has not turned."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = _socket(zmq.SUB, host, port + 1, bind=True)
        self._socket.subscribe(b"")
        self._readings, self._complaints = YawReadings(), set[str]()

    def receive(self, now: float) -> None:
        """Take in what has arrived. `now` is the Unix time of the audio that is being analysed."""
        for _ in range(10 * QUEUE_LIMIT):
            if not self._socket.poll(0):
                break
            frames = self._socket.recv_multipart()
            try:
                reading = check(Yaw, msgpack.unpackb(frames[-1]), "malformed")
            except (CasaError, ValueError, msgpack.UnpackException) as error:
                self._complaints.add(str(error) if isinstance(error, CasaError) else "malformed: not msgpack")
                continue
            if reading.stamp < max(now - STALE_SECONDS, self._readings.latest_time):
                self._complaints.add("stale, or out of order")
            elif reading.stamp > time.time() + STALE_SECONDS:
                self._complaints.add("stamped in the future; are the clocks in step?")
            else:
                self._readings.add(reading.stamp, reading.yaw, reading.base)

    def at(self, stamps: Array) -> tuple[Array, float]:
        """The yaw at these Unix times, and the base's at the last."""
        return self._readings(stamps)

    def notices(self, audio_time: float) -> list[Notice]:
        complaints, self._complaints = sorted(self._complaints), set()
        return [
            Notice(time=audio_time, kind="input", origin="yaw", message=f"ignored a yaw message: {each}")
            for each in complaints
        ]

    def close(self) -> None:
        self._socket.close()


class Client:
    """The other end of the bus, for a robot's own program. With no `topics`, it gets every record."""

    def __init__(self, *topics: str, host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> None:
        self._records, self._yaw = (
            _socket(zmq.SUB, host, port, bind=False),
            _socket(zmq.PUB, host, port + 1, bind=False),
        )
        for topic in topics or [""]:
            self._records.subscribe(topic)

    def receive(self, timeout: float | None = None) -> Record | None:
        """The next record, as its type in `casa.records`, or None after `timeout` seconds."""
        if not self._records.poll(None if timeout is None else math.ceil(timeout * 1e3)):
            return None
        fields: dict[str, Any] = msgpack.unpackb(self._records.recv_multipart()[1])
        return Audio(**fields) if fields["topic"] == "audio" else parse_record(fields)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.receive, None)

    def send_yaw(self, yaw: float, base: float = 0.0, stamp: float | None = None) -> None:
        _send(self._yaw, Yaw(stamp=time.time() if stamp is None else stamp, yaw=yaw, base=base))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._records.close()
        self._yaw.close()

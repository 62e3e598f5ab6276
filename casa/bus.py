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
from casa.engine.blackboard import Page
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import Extracted, StreamAudio
from casa.records import Notice, Record, parse_record
from casa.spatial.yaw import YawReadings

QUEUE_LIMIT = 1_000
"""Messages kept for each peer. Past that a slow subscriber loses messages, and delays nobody."""
MAX_INCOMING_BYTES = 4_096
STALE_SECONDS = 2.0
"""How far a yaw's stamp may lie before the audio, or after the present."""
LINGER_MILLISECONDS = 200
"""How long a socket that is closed may still try to deliver."""
_STALE = "stale, or out of order"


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


def _attach(socket: zmq.Socket, host: str, port: int, bind: bool) -> zmq.Socket:
    """The socket, bound or connected."""
    socket.sndhwm = socket.rcvhwm = QUEUE_LIMIT
    socket.linger = LINGER_MILLISECONDS
    socket.ipv6 = ":" in host
    name = f"[{host}]" if ":" in host else host.replace("localhost", DEFAULT_HOST)
    address = f"tcp://{name}:{port}"
    try:
        if bind:
            socket.maxmsgsize = MAX_INCOMING_BYTES
            socket.bind(address)
        else:
            socket.connect(address)
    except zmq.ZMQError as error:
        socket.close()
        cause = zmq.strerror(error.errno or 0)
        raise CasaError(f"cannot use {address} for the bus: {cause}; see --bus-port") from error
    return socket


def _queueing_publisher(context: zmq.Context) -> zmq.Socket:
    """A PUB socket drops what is sent before its peer has subscribed. This one keeps it for the peer.

    It applies no subscriptions (manual), and sends to every peer that has none that matches (inverted).
    """
    socket: zmq.Socket = context.socket(zmq.XPUB)
    socket.setsockopt(zmq.XPUB_MANUAL, 1)
    socket.setsockopt(zmq.INVERT_MATCHING, 1)
    return socket


def _send(socket: zmq.Socket, record: Record) -> None:
    fields = record.model_dump(mode="python" if isinstance(record, Audio) else "json")
    socket.send_multipart([record.topic.encode(), msgpack.packb(fields)])


def audio_records(page: Page, with_streams: bool) -> Iterator[Audio]:
    """A block's extracted classes and, if they are asked for, its sources' streams."""
    start = page.block.start - HOP / RATE
    streams = page.get(StreamAudio) if with_streams else None
    if streams:
        for each, samples in zip(streams.ids.tolist(), streams.samples, strict=True):
            yield Audio(start=start, source=each, pcm=samples.T.astype("<f4").tobytes())
    extracted = page.get(Extracted)
    if extracted:
        for label, samples in zip(extracted.targets, extracted.samples, strict=True):
            yield Audio(start=start, label=label, pcm=samples.T.astype("<f4").tobytes())


class Publisher(Sink):
    """Sends a session's records to whoever subscribes, and waits for nobody."""

    def __init__(self, host: str, port: int, with_audio: bool) -> None:
        self._socket = _attach(zmq.Context.instance().socket(zmq.PUB), host, port, bind=True)
        self.asks_for = (StreamAudio,) if with_audio else ()

    def write(self, step: Step) -> None:
        audio = audio_records(step.page, bool(self.asks_for)) if step.page else ()
        for record in (*step.records, *audio):
            _send(self._socket, record)

    def close(self) -> None:
        self._socket.close()


class YawFeed:
    """Takes a real neck's measurements from the bus. Without any, the head has not turned."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = _attach(zmq.Context.instance().socket(zmq.SUB), host, port + 1, bind=True)
        self._socket.subscribe(b"")
        self._readings = YawReadings()
        self._complaints: set[str] = set()
        self._last_asked = time.time()

    def receive(self, now: float) -> None:
        """Take in what has arrived. `now` is the Unix time of the audio that is being analysed."""
        # What arrived while the audio stalled is old by now, but it still says where the head has turned to.
        oldest = min(now, self._last_asked) - STALE_SECONDS
        self._last_asked = now
        for _ in range(10 * QUEUE_LIMIT):  # a flood must not hold up the audio
            if not self._socket.poll(0):
                break
            self._take(self._socket.recv_multipart()[-1], oldest)

    def _take(self, message: bytes, oldest: float) -> None:
        try:
            reading = check(Yaw, msgpack.unpackb(message), "malformed")
        except (CasaError, ValueError, msgpack.UnpackException) as error:
            self._complaints.add(str(error) if isinstance(error, CasaError) else "malformed: not msgpack")
            return
        if reading.stamp < max(oldest, self._readings.latest_time):
            self._complaints.add(_STALE)
        elif reading.stamp > time.time() + STALE_SECONDS:
            self._complaints.add("stamped in the future; are the clocks in step?")
        else:
            if self._readings.latest_time == -math.inf:  # a client that started before casa has a backlog
                self._complaints.discard(_STALE)
            self._readings.add(reading.stamp, reading.yaw, reading.base)

    def at(self, stamps: Array) -> tuple[Array, float]:
        """The yaw at these Unix times, and the base's at the last."""
        return self._readings(stamps)

    def notices(self, audio_time: float) -> list[Notice]:
        """One for each kind of message that was ignored since the last call."""
        complaints = sorted(self._complaints)
        self._complaints.clear()
        return [
            Notice(time=audio_time, kind="input", origin="yaw", message=f"ignored a yaw message: {each}")
            for each in complaints
        ]

    def close(self) -> None:
        """Free the port."""
        self._socket.close()


class Client:
    """The other end of the bus, for a robot's own program. With no `topics`, it gets every record."""

    def __init__(self, *topics: str, host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> None:
        self._topics = {topic.encode() for topic in topics if topic}
        self._context = zmq.Context()
        self._records = _attach(self._context.socket(zmq.SUB), host, port, bind=False)
        self._yaw = _attach(_queueing_publisher(self._context), host, port + 1, bind=False)
        for topic in self._topics or [b""]:
            self._records.subscribe(topic)

    def receive(self, timeout: float | None = None) -> Record | None:
        """The next record, as its type in `casa.records`, or None after `timeout` seconds."""
        deadline = time.monotonic() + (timeout or 0)
        while self._records.poll(None if timeout is None else _milliseconds_until(deadline)):
            topic, message = self._records.recv_multipart()
            if not self._topics or topic in self._topics:  # ZeroMQ also passes topics that merely begin alike
                fields: dict[str, Any] = msgpack.unpackb(message)
                return Audio(**fields) if topic == b"audio" else parse_record(fields)
        return None

    def __iter__(self) -> Iterator[Record]:
        return iter(self.receive, None)

    def send_yaw(self, yaw: float, base: float = 0.0, stamp: float | None = None) -> None:
        """Report the nose's and the base's direction in the world, in degrees, at the Unix time `stamp` or now.

        It never blocks. Readings wait in a queue until the connection stands.
        """
        _send(self._yaw, Yaw(stamp=time.time() if stamp is None else stamp, yaw=yaw, base=base))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._context.destroy()  # it waits briefly for the last readings to leave


def _milliseconds_until(deadline: float) -> int:
    return max(0, math.ceil(1e3 * (deadline - time.monotonic())))

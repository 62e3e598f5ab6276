"""The ZeroMQ bus. A message is two frames: its topic, and its record as msgpack."""

import math
import time
from collections.abc import Iterator
from typing import Any, Literal, Self

import msgpack
import numpy as np
import zmq
from numpy.typing import ArrayLike
from pydantic import FiniteFloat

from casa.addresses import DEFAULT_HOST, DEFAULT_PORT
from casa.audio.blocks import check_rate
from casa.audio.echo.played import LONGEST_QUEUE_SECONDS
from casa.audio.own_voice import OwnVoice
from casa.audio.samples import as_mono
from casa.config import check
from casa.conventions import HOP, RATE, Array
from casa.engine.blackboard import Page
from casa.engine.session import Sink, Step
from casa.errors import CasaError
from casa.hypotheses import Extracted, StreamAudio
from casa.records import Notice, Record, Utterance, parse_record
from casa.spatial.yaw import YawReadings

QUEUE_LIMIT = 1_000
"""Messages kept for each peer. Past that a slow subscriber loses messages, and delays nobody."""
MAX_INCOMING_BYTES = 1 << 18
PLAYBACK_SAMPLES = 60_000
"""`Client` sends longer playback in pieces of this size, which fit into a message."""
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


class Playback(Record):
    """Audio that the robot has handed to its loudspeaker."""

    topic: Literal["playback"] = "playback"
    stamp: FiniteFloat
    rate: int
    pcm: bytes
    """One channel of little-endian float32."""


class Speaking(Record):
    """The robot starts or stops speaking."""

    topic: Literal["speaking"] = "speaking"
    stamp: FiniteFloat
    speaking: bool


_REPORTS: dict[bytes, type[Yaw | Playback | Speaking]] = {b"playback": Playback, b"speaking": Speaking}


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


def _send(socket: zmq.Socket, record: Record, with_voices: bool = False) -> None:
    fields = record.model_dump(mode="python" if isinstance(record, Audio | Playback) else "json")
    if with_voices and isinstance(record, Utterance):
        fields["pcm"] = record.pcm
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
        self.would_like = (Utterance,) if with_audio else ()

    def write(self, step: Step) -> None:
        audio = audio_records(step.page, bool(self.asks_for)) if step.page else ()
        for record in (*step.records, *audio):
            _send(self._socket, record, with_voices=bool(self.asks_for))

    def close(self) -> None:
        self._socket.close()


class RobotFeed:
    """Takes a real robot's reports from the bus. Without any yaw, the head has not turned."""

    def __init__(self, host: str, port: int, voice: OwnVoice | None = None) -> None:
        """What the robot says of its own voice is passed on to `voice`."""
        self._voice = voice
        self._socket = _attach(zmq.Context.instance().socket(zmq.SUB), host, port + 1, bind=True)
        self._socket.subscribe(b"")
        self._readings = YawReadings()
        self._complaints: set[tuple[str, str]] = set()
        """The topic and the reason of each kind of message that was ignored."""
        self._last_asked = time.time()

    def receive(self, now: float) -> None:
        """Take in what has arrived. `now` is the Unix time of the audio that is being analysed."""
        # What arrived while the audio stalled is old by now, but it still says where the head has turned to.
        oldest = min(now, self._last_asked) - STALE_SECONDS
        self._last_asked = now
        for _ in range(10 * QUEUE_LIMIT):  # a flood must not hold up the audio
            if not self._socket.poll(0):
                break
            frames = self._socket.recv_multipart()
            kind = _REPORTS.get(frames[0], Yaw)
            try:
                self._take(_read_report(kind, frames[-1]), oldest)
            except CasaError as error:
                self._complaints.add((kind.model_fields["topic"].default, str(error)))

    def _take(self, report: Yaw | Playback | Speaking, oldest: float) -> None:
        if isinstance(report, Yaw):
            self._take_yaw(report, oldest)
        elif self._voice and self._voice.unix_origin is not None:
            since_start = report.stamp - self._voice.unix_origin
            if since_start < -LONGEST_QUEUE_SECONDS:
                raise CasaError("stale; is its stamp a Unix time?")
            if isinstance(report, Speaking):
                self._voice.speaking(report.speaking, since_start)
            elif len(report.pcm) % np.float32().itemsize:
                raise CasaError("malformed: pcm must hold float32 samples")
            else:
                self._voice.play(np.frombuffer(report.pcm, "<f4"), report.rate, since_start)

    def _take_yaw(self, reading: Yaw, oldest: float) -> None:
        if reading.stamp < max(oldest, self._readings.latest_time):
            raise CasaError(_STALE)
        if self._readings.latest_time == -math.inf:  # a client that started before casa has a backlog
            self._complaints.discard((reading.topic, _STALE))
        self._readings.add(reading.stamp, reading.yaw, reading.base)

    def at(self, stamps: Array) -> tuple[Array, float]:
        """The yaw at these Unix times, and the base's at the last."""
        return self._readings(stamps)

    def notices(self, audio_time: float) -> list[Notice]:
        """One for each kind of message that was ignored since the last call."""
        complaints = sorted(self._complaints)
        self._complaints.clear()
        return [
            Notice(time=audio_time, kind="input", origin=topic, message=f"ignored a {topic} message: {why}")
            for topic, why in complaints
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
        self._reports = _attach(_queueing_publisher(self._context), host, port + 1, bind=False)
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
        _send(self._reports, Yaw(stamp=time.time() if stamp is None else stamp, yaw=yaw, base=base))

    def send_playback(self, samples: ArrayLike, rate: int, stamp: float | None = None) -> None:
        """Report audio just before you hand it to the loudspeaker, so that its echo is cancelled.

        `samples` is [n] or [n, channels], as floats or PCM integers. It is taken to sound from the Unix time `stamp`
        or now, or after what was sent before if that has not ended.
        """
        stamp = time.time() if stamp is None else stamp
        mono = as_mono(samples).astype("<f4")
        for start in range(0, len(mono), PLAYBACK_SAMPLES):
            pcm = mono[start : start + PLAYBACK_SAMPLES].tobytes()
            _send(self._reports, Playback(stamp=stamp, rate=check_rate(rate), pcm=pcm))

    def send_speaking(self, speaking: bool, stamp: float | None = None) -> None:
        """Report that the robot starts or stops speaking. A stop also drops the playback that has not sounded yet."""
        _send(self._reports, Speaking(stamp=time.time() if stamp is None else stamp, speaking=speaking))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._context.destroy()  # it waits briefly for the last readings to leave


def _read_report(kind: type[Yaw | Playback | Speaking], message: bytes) -> Yaw | Playback | Speaking:
    try:
        fields = msgpack.unpackb(message)
    except (ValueError, msgpack.UnpackException) as error:
        raise CasaError("malformed: not msgpack") from error
    report = check(kind, fields, "malformed")
    if report.stamp > time.time() + STALE_SECONDS:
        raise CasaError("stamped in the future; are the clocks in step?")
    return report


def _milliseconds_until(deadline: float) -> int:
    return max(0, math.ceil(1e3 * (deadline - time.monotonic())))

"""`casa listen`."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

from casa.audio.chunks import Delivery
from casa.audio.live import live_arrivals
from casa.audio.microphone import Microphone
from casa.audio.own_voice import OwnVoice
from casa.audio.pipe import pipe_chunks
from casa.audio.playback import Player
from casa.bus import RobotFeed
from casa.conventions import BLOCK_SECONDS, Array
from casa.engine.session import Arrival, Session, Sink
from casa.errors import CasaError
from casa.knowledge import Neck, Setup
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.assembly.running import Outputs, Runner
from casa.storage.live import Rotation


@dataclass(frozen=True)
class LiveInput:
    """A device by name, a stream's address, or `-` for standard input, with the options that say how to read it."""

    device: str | None = field(repr=False)  # an address may hold a password
    rate: int | None
    pcm_format: str
    input_channels: int
    channels: tuple[int, int] | None
    reference: int | None = None

    @contextmanager
    def open(self, stop: threading.Event) -> Iterator[tuple[str, Iterator[Delivery]]]:
        """The input's name and its audio."""
        if self.device == "-":
            layout = (self.rate, self.pcm_format, self.input_channels)
            yield "stdin", pipe_chunks(*layout, self.channels, stop, reference=self.reference)
        elif self.device and "://" in self.device:
            from casa.audio.network import NetworkStream  # PyAV is slow to import

            with closing(NetworkStream(self.device.strip(), self.channels, stop, self.reference)) as stream:
                yield stream.name, stream.chunks()
        else:
            with closing(Microphone(self.device, self.rate, self.channels, stop, self.reference)) as microphone:
                yield microphone.name, microphone.chunks()


def listen(
    source: LiveInput,
    options: Options,
    outputs: Outputs,
    record: bool,
    play: bool,
    duration: float | None,
    neck_limit: float,
    rotate: float | None,
    keep: int | None,
) -> None:
    """Run a live session, until its input or its `duration` in seconds ends, or it is told to stop.

    A new folder begins after each `rotate` seconds, and `keep` of them stay.
    """
    if record and not options.out:
        raise CasaError("--record needs --out DIR")
    if rotate and not options.folders:
        raise CasaError("--rotate needs --out DIR")
    if keep and not rotate:
        raise CasaError("--keep needs --rotate SECONDS")
    rotation = Rotation(rotate, keep) if rotate else None
    runner = Runner(outputs)
    on_the_bus = outputs.publish or outputs.publish_audio
    setup = options.setup(Setup(neck=Neck(limit=neck_limit) if on_the_bus else None))
    preset = options.chosen_preset()
    preset.warm_up(setup)
    has_reference = options.reference is not None
    voice = OwnVoice(has_reference) if has_reference or on_the_bus else None
    source = replace(source, reference=options.reference)
    with ExitStack() as resources:
        feed = (
            resources.enter_context(closing(RobotFeed(outputs.host, outputs.bus_port, voice))) if on_the_bus else None
        )
        name, chunks = resources.enter_context(source.open(runner.stop))
        pose = partial(_fed_pose, feed) if feed else None
        arrivals = live_arrivals(chunks, ticking=preset.has_fast_lane(), pose=pose, cleaner=voice)
        if feed:
            arrivals = (_with_complaints(arrival, feed) for arrival in arrivals)
        if duration:
            arrivals = takewhile(partial(_begins_before, duration), arrivals)

        def session(sinks: list[Sink]) -> Session:
            players = [Player(extracted=bool(options.extract))] if play else []
            named = replace(setup, input=name)
            return open_session(
                options, named, preset, [*sinks, *players], live=True, keep_audio=record, rotation=rotation
            )

        runner.run(name, arrivals, session)


def _fed_pose(feed: RobotFeed, stamps: Array) -> tuple[Array, float]:
    feed.receive(stamps[0])
    yaw, base = feed.at(stamps)
    return yaw.round(3), round(base, 3)


def _with_complaints(arrival: Arrival, feed: RobotFeed) -> Arrival:
    if not arrival.block:
        return arrival
    return replace(arrival, records=[*arrival.records, *feed.notices(arrival.block.start)])


def _begins_before(seconds: float, arrival: Arrival) -> bool:
    """Whether the arrival's block does."""
    audio = arrival.block or arrival.ticks
    return not audio or audio.index * BLOCK_SECONDS < seconds

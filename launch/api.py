"""The Python interface, which `import casa` gives: `replay` for recordings, and `Listener` for live samples."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self, Unpack

from numpy.typing import ArrayLike

from casa.audio.blocks import Blocker
from casa.audio.channels import choose_inputs
from casa.audio.own_voice import OwnVoice
from casa.audio.samples import as_float, as_mono
from casa.bus import audio_records
from casa.config import check
from casa.conventions import RATE
from casa.engine.session import Sink, Step
from casa.errors import CasaError, os_errors_as_casa_errors
from casa.hypotheses import StreamAudio
from casa.knowledge import Neck, Setup
from casa.launch.assembly.keywords import Keywords, read_options
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.recordings import Recording
from casa.records import Event, Notice, Record, Scene, Utterance
from casa.spatial.yaw import YawReadings, read_yaw


def replay(path: str | Path, **options: Unpack[Keywords]) -> Iterator[Scene]:
    """Analyse a recording, and give one scene for each half second. Notices become Python warnings.

    Args:
        path: An audio file, or a session folder.
        **options: The session options, such as `mic_spacing=0.15`.

    Raises:
        CasaError: An input is missing or unusable.

    Example:
        ```py
        for scene in casa.replay("kitchen.wav"):
            print(scene.start, [(source.label, source.azimuth) for source in scene.sources])
        ```
    """
    return _scenes_among(replay_records(path, **options))


def replay_records(path: str | Path, *, audio: bool = False, **options: Unpack[Keywords]) -> Iterator[Record]:
    """Analyse a recording, and give every record in the order of the log: scenes, events, notices and a plug-in's.

    Args:
        path: An audio file, or a session folder.
        audio: Also give each source's sound as `Audio` records, and speech as `Utterance` records. What `extract`
            names comes in any case.
        **options: The session options, such as `preset="mine.toml"`.

    Raises:
        CasaError: An input is missing or unusable.

    Example:
        ```py
        events = [each for each in casa.replay_records("kitchen.wav") if isinstance(each, casa.Event)]
        ```
    """
    with os_errors_as_casa_errors():
        recording = Recording(Path(path), read_options(options))
    return _records_of(recording, audio)


class Listener:
    """Analyses audio that your program gets itself, in chunks of any size.

    Use it in a `with` block, or call `finish` at the end.

    Args:
        rate: The sampling rate in Hz.
        on_record: Called with every record, from within `push` and `finish`: scenes, events, a plug-in's records and
            the neck's commands. Onsets come as soon as they are heard, between scenes.
        audio: Also give `on_record` each source's sound as `Audio` records, and speech as `Utterance` records.
        neck_limit: How many degrees the commands may turn the neck to each side.
        **options: The session options, such as `head="robot.sofa"`.

    Attributes:
        events: The sounds that have ended. Clear the list as you like.

    Raises:
        CasaError: An input is missing or unusable.

    Example:
        ```py
        with casa.Listener(48_000, mic_spacing=0.15, on_record=print) as listener:
            for chunk in chunks:
                listener.push(chunk)
        ```
    """

    def __init__(
        self,
        rate: float = RATE,
        *,
        on_record: Callable[[Record], object] | None = None,
        audio: bool = False,
        neck_limit: float = Neck.model_fields["limit"].default,
        **options: Unpack[Keywords],
    ) -> None:
        self.events: list[Event] = []
        self._options = read_options(options)
        self._rate = rate
        self._on_record = on_record
        self._audio = audio
        self._samples = 0
        self._finished = False
        self._readings = YawReadings()
        self._voice = OwnVoice(has_reference=self._options.reference is not None)
        # Without a callback, nothing could obey a command.
        neck = check(Neck, {"limit": neck_limit}, "neck_limit") if on_record else None
        with os_errors_as_casa_errors():
            pose = read_yaw(Path(self._options.yaw)) if self._options.yaw else self._readings
            self._blocker = Blocker(rate, pose, ticking=on_record is not None, cleaner=self._voice)
            setup = self._options.setup(Setup(input="array", neck=neck))
            self._session = open_session(self._options, setup, self._options.chosen_preset(), _sinks(audio))

    def push(self, samples: ArrayLike, yaw: float | None = None, base: float = 0.0) -> list[Scene]:
        """Analyse more samples.

        Args:
            samples: An array of [n, channels]. Floats have their full scale at 1, and integers at their type's limits.
                Lists of Python integers and int64 have no such limits, and are read as 16-bit samples.
            yaw: The nose's direction in the world at the last sample, in degrees, +90 to the left.
            base: The part of `yaw` that comes from the robot's base and not from its neck.

        Returns:
            The scenes of the blocks that these samples complete; often there are none.
        """
        if self._finished:
            raise CasaError("the listener has finished")
        chunk = as_float(samples)
        channels = choose_inputs(chunk.shape[1], self._options.channels, self._options.reference, "samples")
        if yaw is not None:
            self._readings.add((self._samples + len(chunk)) / self._rate, yaw, base)
        self._samples += len(chunk)
        with os_errors_as_casa_errors():
            steps = map(self._session.step, self._blocker.push(chunk[:, channels]))
            records = [record for step in steps for record in _records_in(step, self._audio)]
        return self._deliver(records)

    def playback(self, samples: ArrayLike, rate: float | None = None) -> None:
        """Say what you now hand to the robot's loudspeaker, so that its echo is cancelled.

        It is taken to sound from the last sample that was pushed, or after earlier playback that has not ended.

        Args:
            samples: An array of [n] or [n, channels], as floats or PCM integers.
            rate: Their sampling rate in Hz, if it is not the listener's.
        """
        self._voice.play(as_mono(samples), self._rate if rate is None else rate, self._samples / self._rate)

    def speaking(self, speaking: bool) -> None:
        """Say that the robot starts or stops speaking. A stop also drops the playback that has not sounded yet.

        Without a reference or playback, no source is reported while it speaks.
        """
        self._voice.speaking(speaking, self._samples / self._rate)

    def finish(self) -> list[Scene]:
        """Analyse what is left, end the open events and close the files.

        Returns:
            The scene of the last, partial block, if there is one.
        """
        if self._finished:
            return []
        self._finished = True
        with os_errors_as_casa_errors(), self._session as session:
            steps = [*map(session.step, self._blocker.finish()), session.finish()]
        return self._deliver([record for step in steps for record in _records_in(step, self._audio)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def _deliver(self, records: list[Record]) -> list[Scene]:
        self.events += [record for record in records if isinstance(record, Event)]
        if self._on_record:
            for record in records:
                self._on_record(record)
        return list(_scenes_among(records))


class _AskingForAudio(Sink):
    """The sources' sounds and the utterances are only computed if an output asks for them."""

    asks_for = (StreamAudio,)
    would_like = (Utterance,)


def _sinks(audio: bool) -> list[Sink]:
    return [_AskingForAudio()] if audio else []


def _records_of(recording: Recording, audio: bool) -> Iterator[Record]:
    with os_errors_as_casa_errors(), recording.session(_sinks(audio)) as session:
        for arrival in recording.arrivals():
            yield from _records_in(session.step(arrival), audio)
        yield from session.finish().records


def _records_in(step: Step, audio: bool) -> Iterator[Record]:
    yield from step.records
    if step.page:
        yield from audio_records(step.page, audio)


def _scenes_among(records: Iterable[Record]) -> Iterator[Scene]:
    for record in records:
        if isinstance(record, Notice):
            warnings.warn(record.message, stacklevel=2)
        elif isinstance(record, Scene):
            yield record

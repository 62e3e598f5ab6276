"""The Python interface. Keyword options are those of `casa.launch.assembly.options.Options`."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from casa.audio.blocks import Blocker, choose_channels
from casa.conventions import RATE, Array
from casa.engine.session import Step
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.assembly.opening import open_session
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.records import Event, Notice, Scene
from casa.spatial.yaw import YawReadings, read_yaw


def replay(path: str | Path, **options: Any) -> Iterator[Scene]:
    """The scenes of a recording or a session folder, one a block."""
    recording = Recording(Path(path), Options(**options))
    with recording.session([]) as session:
        yield from _scenes(map(session.step, recording.arrivals()))


class Listener:
    """Takes audio in chunks of any size. `events` collects the sounds that have ended; clear it as you like."""

    def __init__(self, rate: float = RATE, **options: Any) -> None:
        self._options, self._rate, self._samples = Options(**options), rate, 0
        self._readings = YawReadings()
        self._blocker = Blocker(rate, read_yaw(Path(self._options.yaw)) if self._options.yaw else self._readings)
        setup = self._options.setup(Setup(input="array"))
        self._session = open_session(self._options, setup, self._options.chosen_preset(), [])
        self._finished = False
        self.events: list[Event] = []

    def push(self, samples: ArrayLike, yaw: float | None = None) -> list[Scene]:
        """The scenes that [n, channels] samples complete. `yaw` is the nose's direction at their end."""
        chunk = _as_float(np.asarray(samples))
        if self._finished or chunk.ndim != 2:
            raise CasaError("the listener has finished" if self._finished else "samples must be [n, 2 channels]")
        if chunk.shape[0] == 2 and chunk.shape[1] > 64:
            raise CasaError(f"samples must be [n, 2 channels], not {list(chunk.shape)}; transpose them")
        channels = choose_channels(chunk.shape[1], self._options.channels, "samples")
        self._samples += len(chunk)
        if yaw is not None:
            self._readings.add(self._samples / self._rate, yaw)
        return self._collect(map(self._session.step, self._blocker.push(chunk[:, channels])))

    def finish(self) -> list[Scene]:
        """Analyse what is left, end the open events and close the files."""
        if self._finished:
            return []
        self._finished = True
        with self._session as session:
            return self._collect([*map(session.step, self._blocker.finish()), session.finish()])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def _collect(self, steps: Iterable[Step]) -> list[Scene]:
        return list(_scenes(steps, self.events))


def _as_float(samples: Array) -> Array:
    """Integers are PCM at their type's full scale."""
    if samples.dtype.kind not in "iu":
        return samples
    limits = np.iinfo(samples.dtype)
    return (samples.astype(np.float32) - (limits.min + limits.max + 1) / 2) / ((limits.max - limits.min + 1) / 2)


def _scenes(steps: Iterable[Step], events: list[Event] | None = None) -> Iterator[Scene]:
    for step in steps:
        for record in step.records:
            if isinstance(record, Notice):
                warnings.warn(record.message, stacklevel=4)
            elif isinstance(record, Event) and events is not None:
                events.append(record)
            elif isinstance(record, Scene):
                yield record

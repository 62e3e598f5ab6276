"""Uses whatever the robot says of its own voice: a reference channel, the audio that it plays, or when it speaks."""

from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from casa.audio.cleaning import Cleaned, Cleaner
from casa.audio.echo.played import PlayedAudio
from casa.conventions import HOP, RATE, Array

if TYPE_CHECKING:
    from casa.audio.echo.canceller import EchoCanceller

LINGERS_SECONDS = 0.6
"""How long the voice is still heard after the robot has stopped: the loudspeaker's delay, and the room."""
LAPSES_SECONDS = 30.0
"""When `speaking` ends by itself, so that a program that dies does not leave the robot deaf."""


class OwnVoice(Cleaner):
    """Until it has been told anything, it lets the ears pass. Times are seconds of the session."""

    def __init__(self, has_reference: bool = False, spans: Iterable[tuple[float, float]] = ()) -> None:
        """`spans` are the times, in order, in which only the robot is known to be heard."""
        self._canceller = _new_canceller() if has_reference else None
        self._played = PlayedAudio()
        self._spans = deque(spans)

    def play(self, samples: Array, rate: float, time: float) -> None:
        """[n] samples were handed to the loudspeaker. A reference channel, if there is one, is used instead."""
        self._played.add(samples, rate, time)
        self._canceller = self._canceller or _new_canceller()

    def speaking(self, speaks: bool, time: float) -> None:
        """The robot starts or goes on speaking, or it stops, and plays no more of what was waiting."""
        if not speaks:
            self._played.stop(time)
        start = self._spans.pop()[0] if self._spans and time <= self._spans[-1][1] else None
        if speaks:
            self._spans.append((time if start is None else start, time + LAPSES_SECONDS))
        elif start is not None:
            self._spans.append((start, time + LINGERS_SECONDS))

    def clean(self, start: int, samples: Array, yaw: Array) -> Cleaned:
        length = samples.shape[1]
        speaks = self._speaks(start, length)
        if not self._canceller:
            return Cleaned(samples, speaks)
        if len(samples) == 2:
            samples = np.vstack([samples, self._played.read(start, length)])
        return self._canceller.clean(start, samples, yaw, speaks)

    def _speaks(self, start: int, length: int) -> Array | None:
        """For each hop, whether its middle lies in a span; None if no span reaches into them."""
        while self._spans and self._spans[0][1] <= start / RATE:
            self._spans.popleft()
        if not self._spans:
            return None
        middles = (start + np.arange(HOP / 2, length, HOP)) / RATE
        speaks = np.zeros(len(middles), np.bool_)
        for begin, end in self._spans:
            if begin > middles[-1]:
                break
            speaks |= (begin <= middles) & (middles < end)
        return speaks


def _new_canceller() -> EchoCanceller:
    from casa.audio.echo.canceller import EchoCanceller  # a session without a reference does not pay for it

    return EchoCanceller()

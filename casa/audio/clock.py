"""Ties live audio to the machine's clock, and tells audio that is lost from audio that is late.

A chunk's *origin* is when it came, minus the seconds of audio up to its end: the time at which the audio must
have begun, had this chunk come without delay. Chunks can only come late, so the least origin is the true one.
"""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from casa.audio.chunks import Chunk, Delivery, Loss

WINDOW_SECONDS = 5
"""The origin is the least of so much audio. That outlasts jitter, and follows a sound card whose clock drifts."""
AHEAD_SECONDS = 1.0
"""An input that gains so much on the clock within the window is faster than real time."""
STALL_SECONDS = 0.3
"""A shorter wait is jitter: a network's or a busy machine's."""
ROUND_SECONDS = 0.25
"""After a stall, the delay is measured over rounds of this length, twice arecord's period."""
CATCHING_UP_SECONDS = 0.02
FALLING_BEHIND_SECONDS = 0.1
"""If the delay shrinks or grows by more from one round to the next, the input does not run in real time."""
STALLED = "the input stalled"


@dataclass(frozen=True)
class Missing:
    """So much audio never came."""

    seconds: float
    reason: str


class Clock:
    """Passes an input on, and puts a `Missing` wherever audio was lost.

    After a stall the chunks are held back until their pace shows. If they come faster than real time, they were
    only late. If they come in real time again but stay late, that delay is what was lost.
    """

    def __init__(self) -> None:
        self.heard = 0.0
        """Seconds of audio that were passed on, with what is missing."""
        self._origins: deque[float] = deque(maxlen=WINDOW_SECONDS)
        """The least of each second."""
        self._last_at = math.inf
        self._doubt: str | None = None
        """Why audio may be missing. Meanwhile the origin is not updated."""
        self._rounds: list[list[Chunk]] = []

    @property
    def origin(self) -> float:
        """The `time.monotonic()` of the audio's start."""
        return min(self._origins)

    @property
    def is_ahead(self) -> bool:
        """Whether the input comes faster than real time, as a file does. Then nothing of it is ever too late."""
        return self._origins[0] - self._origins[-1] > AHEAD_SECONDS

    def follow(self, deliveries: Iterable[Delivery]) -> Iterator[Delivery | Missing]:
        """The deliveries in their order. `heard` and `origin` are current for each one that is given."""
        for delivery in deliveries:
            if isinstance(delivery, Chunk):
                yield from self._take(delivery)
                continue
            yield from self._flush()
            if isinstance(delivery, Loss) and self._origins:
                self._doubt = delivery.reason.partition(";")[0]
            yield delivery
        yield from self._flush()

    def _take(self, chunk: Chunk) -> Iterator[Chunk | Missing]:
        waited = chunk.at - chunk.seconds - self._last_at
        self._last_at = chunk.at
        if self._rounds and chunk.at - self._rounds[-1][0].at >= ROUND_SECONDS:
            yield from self._judge()
            if self._doubt:
                self._rounds.append([])
        if not self._doubt and waited > STALL_SECONDS and self._delays([[chunk]])[0] > STALL_SECONDS:
            self._doubt = STALLED
        if not self._doubt:
            yield self._passed(chunk)
            return
        self._rounds = self._rounds or [[]]
        self._rounds[-1].append(chunk)
        if self._doubt == STALLED and self._delays(self._rounds)[-1] < STALL_SECONDS:  # it has caught up
            yield from self._settle(lost=0)

    def _judge(self) -> Iterator[Chunk | Missing]:
        """At the end of a round. A loss that the device reported needs no second one."""
        delays = self._delays(self._rounds)
        if self._doubt != STALLED:
            yield from self._settle(lost=delays[0])
        elif len(delays) == 2:
            change = delays[1] - delays[0]
            if change < -CATCHING_UP_SECONDS:
                yield from self._release(self._rounds[:1])
                del self._rounds[0]
            else:
                yield from self._settle(lost=0 if change > FALLING_BEHIND_SECONDS else min(delays))

    def _flush(self) -> Iterator[Chunk | Missing]:
        """Nothing more comes for now. What a stall has cost stays open until the input goes on."""
        if self._rounds and self._doubt != STALLED:
            yield from self._judge()
        yield from self._release(self._rounds)
        self._rounds = []

    def _settle(self, lost: float) -> Iterator[Chunk | Missing]:
        assert self._doubt
        if lost > 0:
            self.heard += lost
            yield Missing(lost, self._doubt)
        self._doubt = None
        yield from self._release(self._rounds)
        self._rounds = []

    def _release(self, rounds: list[list[Chunk]]) -> Iterator[Chunk]:
        """They count as having come just now, since it was not the analysis that held them up."""
        for chunk in chain.from_iterable(rounds):
            yield replace(self._passed(chunk), at=max(self._last_at, time.monotonic()))

    def _passed(self, chunk: Chunk) -> Chunk:
        is_new_second = not self._origins or int(self.heard + chunk.seconds) > int(self.heard)
        self.heard += chunk.seconds
        if not self._doubt:
            earlier = math.inf if is_new_second else self._origins.pop()
            self._origins.append(min(earlier, chunk.at - self.heard))
        return chunk

    def _delays(self, rounds: list[list[Chunk]]) -> list[float]:
        """For each round, how late its promptest chunk is if nothing is missing, in seconds."""
        due = self.origin + self.heard
        delays = []
        for chunks in rounds:
            least = math.inf
            for chunk in chunks:
                due += chunk.seconds
                least = min(least, chunk.at - due)
            delays.append(least)
        return delays

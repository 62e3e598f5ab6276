"""A session joins an input, the scheduler and the outputs, and decides what to drop when it is late."""

import asyncio
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.hypotheses import Block, Ticks
from casa.records import Gap, Notice, Record

SHED_AFTER = 0.5
SKIP_AFTER = 1.5
"""Seconds from a live block's last sample to the start of its analysis."""


@dataclass(frozen=True)
class Arrival:
    """One step of an input: a block or some of its ticks, what happened on the way, or both."""

    block: Block | None = None
    records: Sequence[Record] = ()
    complete_at: float | None = None
    """For live input, the `time.monotonic()` of its last sample."""
    ticks: Ticks | None = None
    """Ahead of their block, for the fast lane. An input that is all there gives only blocks."""


@dataclass(frozen=True)
class Step:
    """What became of one arrival."""

    records: Sequence[Record]
    block: Block | None = None
    page: Page | None = None
    """None if the block was skipped."""


class Sink:
    """An output. Its methods are called on the session's worker thread, in order."""

    asks_for: tuple[type, ...] = ()
    """Hypotheses that only this output reads."""
    would_like: tuple[type, ...] = ()
    """The same, but it does without those that no stage of the preset gives."""

    def write(self, step: Step) -> None:
        """Take one step's outcome."""

    def close(self) -> None:
        """The session is over, for whatever reason."""


def _records_among(hypotheses: Iterable[object]) -> list[Record]:
    return [hypothesis for hypothesis in hypotheses if isinstance(hypothesis, Record)]


class Session:
    """As a context manager, it ends the open events and closes the sinks."""

    def __init__(self, scheduler: Scheduler, sinks: Sequence[Sink] = ()) -> None:
        self.scheduler = scheduler
        self._sinks = sinks
        self._shedding = False
        self._finished = False

    def step(self, arrival: Arrival) -> Step:
        """Analyse one arrival and hand the outcome to every sink. Ticks that give no record trouble no sink."""
        records = list(arrival.records)
        block = arrival.block
        page = None
        late = 0.0 if arrival.complete_at is None else time.monotonic() - arrival.complete_at
        if arrival.ticks:
            if late <= SKIP_AFTER:
                records += _records_among(self.scheduler.tick(arrival.ticks, self._shedding))
            if not records:
                return Step(records)
        elif block and late > SKIP_AFTER:
            records.append(Gap(start=block.start, end=block.end, reason="skipped: the analysis fell behind"))
        elif block:
            if self._shedding != (late > SHED_AFTER):
                self._shedding = not self._shedding
                message = "behind: optional stages are shed" if self._shedding else "caught up"
                records.append(Notice(time=block.start, kind="shed", origin="session", message=message))
            page = self.scheduler.process(block, self._shedding)
            records += _records_among(page.posted[page.given_early :])
        step = Step(records, block, page)
        for sink in self._sinks:
            sink.write(step)
        return step

    def finish(self) -> Step:
        """End the open events."""
        self._finished = True
        return self.step(Arrival(records=self.scheduler.finish()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as closing:
            for sink in self._sinks:
                closing.callback(sink.close)
            if not self._finished:
                self.finish()

    async def run(self, arrivals: Iterable[Arrival], stop: threading.Event | None = None) -> None:
        """Work through an input on a worker thread, until it ends or `stop` is set."""
        stop = stop or threading.Event()

        def work() -> None:
            with self:
                for arrival in arrivals:
                    self.step(arrival)
                    if stop.is_set():
                        break

        try:
            await asyncio.to_thread(work)
        except asyncio.CancelledError:
            stop.set()
            raise

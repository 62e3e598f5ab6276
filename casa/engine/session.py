"""A session joins an input, the scheduler and the outputs, and decides what to drop when it is late."""

import asyncio
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Self

from casa.engine.blackboard import Page
from casa.engine.health import STATUS_SECONDS, Health
from casa.engine.scheduler import Scheduler
from casa.hypotheses import Block, Ticks
from casa.records import Gap, Notice, Record

SHED_AFTER = 0.5
SKIP_AFTER = 1.5
"""Seconds from a live block's last sample to the start of its analysis."""
BEHIND = "behind: optional stages are shed"
LOG = "log"
"""The origin of the notices and faults that tell of an output's trouble."""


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
    """An output. Its methods are called in order and one at a time, but not always on the same thread."""

    asks_for: tuple[type, ...] = ()
    """Hypotheses that only this output reads."""
    would_like: tuple[type, ...] = ()
    """The same, but it does without those that no stage of the preset gives."""
    trouble: str | None = None
    """What keeps it from its work, while that lasts. A live session tells of it."""

    def write(self, step: Step) -> None:
        """Take one step's outcome."""

    def close(self) -> None:
        """The session is over, for whatever reason."""


def close_all(sinks: Iterable[Sink]) -> None:
    """Close each of them, the last first, even if one fails."""
    with ExitStack() as closing:
        for sink in sinks:
            closing.callback(sink.close)


def _records_among(hypotheses: Iterable[object]) -> list[Record]:
    return [hypothesis for hypothesis in hypotheses if isinstance(hypothesis, Record)]


class Session:
    """As a context manager, it ends the open events and closes the sinks."""

    def __init__(self, scheduler: Scheduler, sinks: Sequence[Sink] = (), live: bool = False) -> None:
        """A `live` session gives a `Status` each second of its `run`, and tells of its sinks' troubles."""
        self.scheduler = scheduler
        self._sinks = sinks
        self._health = Health() if live else None
        self._told_troubles: list[str] = []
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
                message = BEHIND if self._shedding else "caught up"
                records.append(Notice(time=block.start, kind="shed", origin="session", message=message))
            page = self.scheduler.process(block, self._shedding)
            records += _records_among(page.posted[page.given_early :])
        if self._health:
            records += self._news_of_sinks(self._health.seconds_heard)
            self._health.hear(records, block, late)
        return self._hand_out(Step(records, block, page))

    def finish(self) -> Step:
        """End the open events."""
        self._finished = True
        return self.step(Arrival(records=self.scheduler.finish()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if not self._finished:
                self.finish()
        finally:
            close_all(self._sinks)

    async def run(self, arrivals: Iterable[Arrival], stop: threading.Event | None = None) -> None:
        """Work through an input on a worker thread, until it ends or `stop` is set."""
        stop = stop or threading.Event()
        busy = threading.Lock()

        def work() -> None:
            with self, self._giving_status(self._health, busy, stop) if self._health else nullcontext():
                for arrival in arrivals:
                    with busy:
                        self.step(arrival)
                    if stop.is_set():
                        break

        try:
            await asyncio.to_thread(work)
        except asyncio.CancelledError:
            stop.set()
            raise

    @contextmanager
    def _giving_status(self, health: Health, busy: threading.Lock, stop: threading.Event) -> Iterator[None]:
        """From a thread of its own, so that a status comes while the input stalls, but none while a step hangs."""
        over = threading.Event()

        def give() -> None:
            try:
                while not over.wait(STATUS_SECONDS):
                    with busy:
                        self._hand_out(Step([health.status(self._own_faults())]))
            except Exception:
                stop.set()
                raise

        with ThreadPoolExecutor(1) as thread:
            giving = thread.submit(give)
            try:
                yield
            finally:
                over.set()
            giving.result()

    def _hand_out(self, step: Step) -> Step:
        for sink in self._sinks:
            sink.write(step)
        return step

    def _troubles(self) -> list[str]:
        return [sink.trouble for sink in self._sinks if sink.trouble]

    def _news_of_sinks(self, now: float) -> list[Notice]:
        troubles = self._troubles()
        untold = [trouble for trouble in troubles if trouble not in self._told_troubles]
        self._told_troubles = troubles
        return [Notice(time=now, kind="fault", origin=LOG, message=trouble) for trouble in untold]

    def _own_faults(self) -> dict[str, str]:
        faults = {"session": BEHIND} if self._shedding else {}
        troubles = self._troubles()
        if troubles:
            faults[LOG] = "; ".join(troubles)
        return faults

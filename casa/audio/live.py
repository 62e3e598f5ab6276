"""Live audio as ticks and blocks, with time stamps and gaps."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from casa.audio.blocks import Blocker, Pose
from casa.audio.chunks import Chunk, Delivery, Loss
from casa.audio.cleaning import Cleaner
from casa.audio.clock import STALLED, Clock, Missing
from casa.conventions import BLOCK_SECONDS, Array
from casa.engine.session import Arrival
from casa.records import Gap, Notice

LONGEST_FILL_SECONDS = BLOCK_SECONDS / 2
"""Of a block that is analysed, no more than this is made up for one loss."""


def live_arrivals(
    deliveries: Iterable[Delivery], ticking: bool = False, pose: Pose | None = None, cleaner: Cleaner | None = None
) -> Iterator[Arrival]:
    """Blocks with their Unix time. Block n begins n half seconds after the start, whatever was lost on the way.

    A short loss is filled with silence. The blocks that a longer one takes most of are left out, as a `Gap`.
    `pose` takes Unix times. `Blocker` explains `ticking` and `cleaner`.
    """
    clock = Clock()
    timed_pose = (lambda times: pose(_unix_origin(clock) + times)) if pose else None
    new_blocker = partial(Blocker, pose=timed_pose, ticking=ticking, cleaner=cleaner)
    cutter = None
    missing = None
    for item in clock.follow(deliveries):
        if isinstance(item, Missing):
            missing = item
        elif isinstance(item, Chunk):
            cutter = cutter or _Cutter(item, new_blocker)
            if cleaner:
                cleaner.unix_origin = _unix_origin(clock)
            if item.rate != cutter.rate:  # a server that sends its backlog first can hide that any time was lost
                missing = missing or Missing(0.0, "the rate changed")
            if missing:
                yield from _stamped(cutter.skip(missing, item), clock, item.at)
                missing = None
            yield from _stamped(cutter.push(item.samples), clock, item.at)
        else:
            message = item.reason if isinstance(item, Loss) else f"{STALLED}; waiting for it to go on"
            yield Arrival(records=[Notice(time=round(clock.heard, 2), kind="input", origin="audio", message=message)])
    if cutter:
        yield from _stamped(cutter.finish(), clock, time.monotonic())


def _unix_origin(clock: Clock) -> float:
    """The Unix time of the first sample."""
    return clock.origin + time.time() - time.monotonic()


def _stamped(arrivals: Iterable[Arrival], clock: Clock, complete_at: float) -> Iterator[Arrival]:
    for arrival in arrivals:
        if arrival.block:
            stamp = round(_unix_origin(clock) + arrival.block.start, 4)
            arrival = replace(arrival, block=replace(arrival.block, stamp=stamp))
        is_audio = arrival.block or arrival.ticks
        yield replace(arrival, complete_at=complete_at) if is_audio and not clock.is_ahead else arrival


class _Cutter:
    """A `Blocker` that can skip time."""

    def __init__(self, first: Chunk, new_blocker: Callable[..., Blocker]) -> None:
        self.rate = first.rate
        self._new_blocker = new_blocker
        self._blocker = new_blocker(first.rate)
        self._position = 0.0
        """Seconds from the session's start to the next sample."""
        self._surplus = 0
        """Samples still to drop, since they lie in a gap's last block."""
        self._last = np.zeros(first.samples.shape[1], np.float32)

    def push(self, samples: Array) -> Iterator[Arrival]:
        self._position += len(samples) / self.rate
        kept = samples[self._surplus :]
        self._surplus -= len(samples) - len(kept)
        if len(kept):
            self._last = kept[-1]
            yield from self._blocker.push(kept)

    def finish(self) -> Iterator[Arrival]:
        return self._blocker.finish()

    def skip(self, missing: Missing, following: Chunk) -> Iterator[Arrival]:
        """Move on to where the `following` chunk belongs. A device may have come back at another rate."""
        resumes = self._position + missing.seconds
        first = max(round(self._position / BLOCK_SECONDS), self._blocker.next_index)
        end = max(round(resumes / BLOCK_SECONDS), first)
        if following.rate == self.rate and (missing.seconds < LONGEST_FILL_SECONDS or end == first):
            yield from self._fill(missing.seconds)
            return
        while self._blocker.next_index < first:
            yield from self._fill(LONGEST_FILL_SECONDS)
        yield Arrival(records=[Gap(start=first * BLOCK_SECONDS, end=end * BLOCK_SECONDS, reason=missing.reason)])
        self.rate = following.rate
        self._blocker = self._new_blocker(following.rate, first_index=end)
        self._last = following.samples[0]
        self._position = min(resumes, end * BLOCK_SECONDS)
        self._surplus = round((end * BLOCK_SECONDS - self._position) * self.rate)
        yield from self._fill(resumes - self._position)

    def _fill(self, seconds: float) -> Iterator[Arrival]:
        """Silence that holds the last sample, since zeros would turn a DC offset into a click."""
        return self.push(np.tile(self._last, (round(seconds * self.rate), 1)))

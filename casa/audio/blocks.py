"""Cuts audio of any rate and chunk size into the analysis's ticks and blocks."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import soxr

from casa.audio.cleaning import Cleaner
from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, HOP, HOPS_IN_A_TICK, RATE, TICK, TICKS, Array
from casa.engine.session import Arrival
from casa.errors import CasaError
from casa.hypotheses import Block, Ticks
from casa.records import Notice

RATE_RANGE = (4_000, 768_000)
LARGEST_SAMPLE = 1e10
"""Above any integer format's full scale. Larger values are corrupt, and would overflow the filters."""
CLIPPED_LEVEL = 0.999
CLIPPED_SHARE = 0.01
"""A chunk clips if more of its samples than this are at full scale."""
MARGIN = 120
"""Output samples: the reach of the resampler's filter."""
HOP_TIMES = np.arange(FRAMES + 1) * HOP / RATE
"""Seconds from a block's start to the edges of its hops."""

Pose = Callable[[Array], tuple[Array, float]]
"""From seconds of audio to the head's yaw at each, and the base's at the last."""


def choose_channels(available: int, wanted: Sequence[int] | None, origin: object) -> list[int]:
    """The indices of the left and the right ear."""
    if available < 2:
        raise CasaError(f"{origin}: has one channel; two are needed, one for each ear")
    if wanted is None and available > 2:
        raise CasaError(f"{origin}: has {available} channels; name the left and right with --channels 0,1")
    chosen = list(wanted or (0, 1))
    if len(chosen) != 2 or chosen[0] == chosen[1] or not all(0 <= each < available for each in chosen):
        raise CasaError(f"{origin}: --channels takes two different numbers from 0 to {available - 1}")
    return chosen


def check_rate(rate: float) -> int:
    """The sampling rate in Hz, if it is one that casa can resample."""
    if not RATE_RANGE[0] <= rate <= RATE_RANGE[1] or rate % 1:
        raise CasaError(f"the sampling rate must be a whole {RATE_RANGE[0]} to {RATE_RANGE[1]} Hz, not {rate}")
    return int(rate)


class _Resampler:
    """Gives 16 kHz audio piece by piece. Its output ignores the chunking of its input.

    Each piece is resampled on its own, with a margin on both sides, because soxr's stream holds back up to 40 ms.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._margin = 0 if rate == RATE else math.ceil(MARGIN * max(1, RATE / rate))
        self._in_step = RATE // math.gcd(rate, RATE)
        """After so many output samples, one falls on an input sample again."""
        self._chunks: list[Array] = []
        self._received = self._dropped = self._emitted = 0
        """Input samples so far, those of them no longer held, and output samples so far."""

    def push(self, chunk: Array) -> None:
        self._chunks.append(chunk)
        self._received += len(chunk)

    def holds(self, size: int) -> bool:
        """Whether a piece of this size is complete."""
        return self._received >= self._needed(size)

    @property
    def left(self) -> int:
        """The output samples that are still due if the input ends here."""
        return output_length(self._received, self._rate) - self._emitted

    def take(self, size: int) -> Array:
        """[channels, size], padded with the mean past the end, since zeros would turn a DC offset into a click."""
        start = max(0, self._emitted - self._margin) // self._in_step * self._in_step
        held = np.concatenate(self._chunks) if len(self._chunks) > 1 else self._chunks[0]
        first = min(start * self._rate // RATE, self._received - 1)
        held = held[first - self._dropped :]
        self._chunks = [held]
        self._dropped = first
        span = held[: self._needed(size) - first]
        resampled = soxr.resample(span, self._rate, RATE) if self._margin else span
        samples = resampled[self._emitted - start :][:size]
        if len(samples) < size:
            samples = np.concatenate([samples, np.tile(held.mean(axis=0), (size - len(samples), 1))])
        self._emitted += size
        return samples.T.copy()

    def _needed(self, size: int) -> int:
        """The input samples that the next piece reaches to."""
        return -(-(self._emitted + size + self._margin) * self._rate // RATE)


class Blocker:
    """Resamples, mends samples that are not numbers, and adds the yaw. Its output ignores the chunking.

    If it is `ticking`, it gives each tick as soon as that is complete, and each block holds the very samples of its
    ticks. A `cleaner` gets all channels before anything else hears them.
    """

    def __init__(
        self,
        rate: float,
        pose: Pose | None = None,
        first_index: int = 0,
        ticking: bool = False,
        cleaner: Cleaner | None = None,
    ) -> None:
        self.next_index = first_index
        self._pose = pose
        self._cleaner = cleaner
        self._ticking = ticking
        self._resampler = _Resampler(check_rate(rate))
        self._pieces: list[Ticks] = []
        """Those of the block that is coming in."""
        self._ticks_in = 0
        self._notices: list[Notice] = []
        self._troubles: dict[str, bool] = {}
        """For each kind that has occurred, whether it has been told."""

    def push(self, chunk: Array) -> Iterator[Arrival]:
        """The ticks and blocks that [n, channels] more samples complete."""
        chunk = np.array(chunk, np.float32, order="C")
        peak = np.abs(chunk).max(initial=0)
        if not peak <= LARGEST_SAMPLE:  # NaN fails every comparison
            chunk = np.where(np.abs(chunk) <= LARGEST_SAMPLE, chunk, np.float32(0))
            self._troubles.setdefault("samples that are NaN or infinite are read as silence", False)
        elif CLIPPED_LEVEL <= peak <= 1 and (np.abs(chunk) >= CLIPPED_LEVEL).mean() > CLIPPED_SHARE:
            self._troubles.setdefault("the input clips; lower its gain", False)
        self._resampler.push(chunk)
        while not self._ticking and self._resampler.holds(BLOCK):
            yield self._arrival(self._whole())
        while self._ticking and self._resampler.holds(TICK):
            self._add_ticks(1)
            if self._ticks_in == TICKS:
                yield self._arrival(self._joined(BLOCK))
            elif not self._resampler.holds((TICKS - self._ticks_in) * TICK):  # else the whole block follows at once
                yield Arrival(ticks=self._pieces[-1])

    def finish(self) -> Iterator[Arrival]:
        """What is left; a last, partial block is padded."""
        while (length := min(self._ticks_in * TICK + self._resampler.left, BLOCK)) > 0:
            self._add_ticks(TICKS - self._ticks_in)
            yield self._arrival(self._joined(length))

    def _yaw(self, first_tick: int, ticks: int) -> tuple[Array, float]:
        """At the edges of these ticks' hops, and the base's at their end."""
        edges = ticks * HOPS_IN_A_TICK + 1
        if not self._pose:
            return np.zeros(edges), 0.0
        times = HOP_TIMES[first_tick * HOPS_IN_A_TICK :][:edges]
        return self._pose(self.next_index * BLOCK_SECONDS + times)

    def _cleaned(self, samples: Array, yaw: Array) -> tuple[Array, Array | None]:
        """The ears of the next piece, and its hops that hold only the robot's voice."""
        if not self._cleaner:
            return samples, None
        cleaned = self._cleaner.clean(self.next_index * BLOCK + self._ticks_in * TICK, samples, yaw)
        self._notices += cleaned.notices
        return cleaned.samples, cleaned.own_voice

    def _whole(self) -> Block:
        """The next block, if none of its ticks has come in yet."""
        yaw, base = self._yaw(0, TICKS)
        samples, own_voice = self._cleaned(self._resampler.take(BLOCK), yaw)
        return Block(self.next_index, samples, yaw, base, own_voice=own_voice)

    def _add_ticks(self, count: int) -> None:
        first = self._ticks_in
        yaw, _ = self._yaw(first, count)
        samples, own_voice = self._cleaned(self._resampler.take(count * TICK), yaw)
        self._pieces.append(Ticks(self.next_index, first, samples, yaw[HOPS_IN_A_TICK::HOPS_IN_A_TICK], own_voice))
        self._ticks_in += count

    def _joined(self, length: int) -> Block:
        """The block of the ticks that have come in. Later readings may have corrected the yaw that they were given."""
        pieces = self._pieces
        yaw, base = self._yaw(0, TICKS)
        early_yaw = np.concatenate([piece.yaw for piece in pieces])
        was_corrected = (early_yaw != yaw[HOPS_IN_A_TICK::HOPS_IN_A_TICK]).any()
        return Block(
            self.next_index,
            np.concatenate([piece.samples for piece in pieces], axis=1),
            yaw,
            base,
            length=length,
            own_voice=_own_voice(pieces),
            early_yaw=early_yaw if was_corrected else None,
        )

    def _arrival(self, block: Block) -> Arrival:
        """The block with the notices that are due. The next one begins."""
        untold = [message for message, told in self._troubles.items() if not told]
        notices = [Notice(time=block.start, kind="input", origin="audio", message=each) for each in untold]
        notices += self._notices
        self._troubles = dict.fromkeys(self._troubles, True)
        self._pieces = []
        self._ticks_in = 0
        self._notices = []
        self.next_index += 1
        return Arrival(block, notices)


def _own_voice(pieces: list[Ticks]) -> Array | None:
    if all(piece.own_voice is None for piece in pieces):
        return None
    silent = np.zeros(FRAMES, bool)
    flags = [silent[: each.count * HOPS_IN_A_TICK] if each.own_voice is None else each.own_voice for each in pieces]
    return np.concatenate(flags)


def output_length(samples: int, rate: int) -> int:
    """How many samples at 16 kHz so many at `rate` become."""
    return (samples * RATE + rate // 2) // rate

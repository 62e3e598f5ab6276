"""Cuts audio of any rate and chunk size into the analysis's blocks."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import soxr

from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, HOP, RATE, Array
from casa.engine.session import Arrival
from casa.errors import CasaError
from casa.hypotheses import Block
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


class Blocker:
    """Resamples, mends samples that are not numbers, and adds the yaw. Its output ignores the chunking.

    Each block is resampled on its own, with a margin on both sides, because soxr's stream holds back up to 40 ms.
    """

    def __init__(self, rate: float, pose: Pose | None = None, first_index: int = 0) -> None:
        self.next_index = first_index
        self._pose = pose
        self._rate = check_rate(rate)
        self._margin = 0 if rate == RATE else math.ceil(MARGIN * max(1, RATE / rate))
        self._in_step = RATE // math.gcd(self._rate, RATE)
        """After so many output samples, one falls on an input sample again."""
        self._chunks: list[Array] = []
        self._received = self._dropped = self._emitted = 0
        """Input samples so far, those of them no longer held, and output samples so far."""
        self._troubles: dict[str, bool] = {}
        """For each kind that has occurred, whether it has been told."""

    def push(self, chunk: Array) -> Iterator[Arrival]:
        """The blocks that [n, 2] more samples complete."""
        chunk = np.array(chunk, np.float32, order="C")
        peak = np.abs(chunk).max(initial=0)
        if not peak <= LARGEST_SAMPLE:  # NaN fails every comparison
            chunk = np.where(np.abs(chunk) <= LARGEST_SAMPLE, chunk, np.float32(0))
            self._troubles.setdefault("samples that are NaN or infinite are read as silence", False)
        elif CLIPPED_LEVEL <= peak <= 1 and (np.abs(chunk) >= CLIPPED_LEVEL).mean() > CLIPPED_SHARE:
            self._troubles.setdefault("the input clips; lower its gain", False)
        self._chunks.append(chunk)
        self._received += len(chunk)
        while self._received >= self._needed:
            yield self._emit(BLOCK)

    def finish(self) -> Iterator[Arrival]:
        """What is left; a last, partial block is padded."""
        while (left := output_length(self._received, self._rate) - self._emitted) > 0:
            yield self._emit(min(left, BLOCK))

    @property
    def _needed(self) -> int:
        """The input samples that the next block reaches to."""
        return -(-(self._emitted + BLOCK + self._margin) * self._rate // RATE)

    def _next_samples(self, length: int) -> Array:
        """[2, BLOCK]. The padding is the mean, since zeros would turn a DC offset into a click."""
        start = max(0, self._emitted - self._margin) // self._in_step * self._in_step
        held = np.concatenate(self._chunks) if len(self._chunks) > 1 else self._chunks[0]
        first = start * self._rate // RATE
        held = held[first - self._dropped :]
        self._chunks = [held]
        self._dropped = first
        span = held[: self._needed - first]
        resampled = soxr.resample(span, self._rate, RATE) if self._margin else span
        samples = resampled[self._emitted - start :][:length]
        if len(samples) < BLOCK:
            samples = np.concatenate([samples, np.tile(span.mean(axis=0), (BLOCK - len(samples), 1))])
        return samples.T.copy()

    def _emit(self, length: int) -> Arrival:
        start = self.next_index * BLOCK_SECONDS
        yaw, base = self._pose(start + HOP_TIMES) if self._pose else (np.zeros(FRAMES + 1), 0.0)
        block = Block(self.next_index, self._next_samples(length), yaw, base, length=length)
        untold = [message for message, told in self._troubles.items() if not told]
        self._troubles = dict.fromkeys(self._troubles, True)
        self._emitted += BLOCK
        self.next_index += 1
        return Arrival(block, [Notice(time=start, kind="input", origin="audio", message=each) for each in untold])


def output_length(samples: int, rate: int) -> int:
    """How many samples at 16 kHz so many at `rate` become."""
    return (samples * RATE + rate // 2) // rate

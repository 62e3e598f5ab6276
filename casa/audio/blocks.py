"""Cuts audio of any rate and chunk size into the analysis's blocks."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import soxr

from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, HOP, RATE, Array
from casa.errors import CasaError
from casa.hypotheses import Block
from casa.records import Notice
from casa.session import Arrival

RATE_RANGE = (4_000, 768_000)
LARGEST_SAMPLE = 1e10
"""Above any integer format's full scale. Larger values are corrupt, and would overflow the filters."""
CLIPPED_SHARE = 0.01
HOP_TIMES = np.arange(FRAMES + 1) * HOP / RATE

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


class Blocker:
    """Resamples, mends samples that are not numbers, and adds the yaw. Its output ignores the chunking."""

    def __init__(self, rate: float, pose: Pose | None = None, first_index: int = 0) -> None:
        if not RATE_RANGE[0] <= rate <= RATE_RANGE[1]:
            raise CasaError(f"the sampling rate must be {RATE_RANGE[0]} to {RATE_RANGE[1]} Hz, not {rate}")
        self.next_index, self._pose = first_index, pose
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 2, quality="MQ")
        self._buffer, self._filled = np.empty((2, BLOCK), np.float32), 0
        self._troubles: dict[str, bool] = {}
        """For each kind that has occurred, whether it has been told."""

    def push(self, chunk: Array) -> Iterator[Arrival]:
        """The blocks that [n, 2] more samples complete."""
        chunk = np.ascontiguousarray(chunk, np.float32)
        if not (peak := np.abs(chunk).max(initial=0)) <= LARGEST_SAMPLE:
            chunk = np.where(np.abs(chunk) <= LARGEST_SAMPLE, chunk, np.float32(0))
            self._troubles.setdefault("samples that are NaN or infinite are read as silence", False)
        elif 0.999 <= peak <= 1 and (np.abs(chunk) >= 0.999).mean() > CLIPPED_SHARE:
            self._troubles.setdefault("the input clips; lower its gain", False)
        yield from self._fill(self._resampler.resample_chunk(chunk) if self._resampler else chunk)

    def finish(self) -> Iterator[Arrival]:
        """What is left; a last, partial block is padded."""
        if self._resampler:
            yield from self._fill(self._resampler.resample_chunk(np.zeros((0, 2), np.float32), last=True))
        if self._filled:
            # Zeros would turn a DC offset into a click.
            self._buffer[:, self._filled :] = self._buffer[:, : self._filled].mean(axis=1, keepdims=True)
            yield self._emit()

    def _fill(self, samples: Array) -> Iterator[Arrival]:
        while len(samples):
            part, samples = samples[: BLOCK - self._filled], samples[BLOCK - self._filled :]
            self._buffer[:, self._filled : self._filled + len(part)] = part.T
            self._filled += len(part)
            if self._filled == BLOCK:
                yield self._emit()

    def _emit(self) -> Arrival:
        start = self.next_index * BLOCK_SECONDS
        yaw, base = self._pose(start + HOP_TIMES) if self._pose else (np.zeros(FRAMES + 1), 0.0)
        block = Block(self.next_index, self._buffer, yaw, base, length=self._filled)
        untold = [message for message, told in self._troubles.items() if not told]
        self._troubles = dict.fromkeys(self._troubles, True)
        self._buffer, self._filled, self.next_index = np.empty((2, BLOCK), np.float32), 0, self.next_index + 1
        return Arrival(block, [Notice(time=start, kind="input", origin="audio", message=each) for each in untold])

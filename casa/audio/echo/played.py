"""Puts the audio that a program says it plays on the session's clock, to serve as the reference."""

import math
from collections import deque

import numpy as np
import soxr

from casa.audio.blocks import LARGEST_SAMPLE, MARGIN, check_rate
from casa.conventions import RATE, Array
from casa.errors import CasaError

SEAMLESS_SECONDS = 0.05
"""A piece that comes no later than this after the last one's end goes on from it: the loudspeaker has a buffer."""
LONGEST_QUEUE_SECONDS = 3_600


class PlayedAudio:
    """Like a loudspeaker, it plays each piece when it gets it, or after those that are still waiting."""

    def __init__(self) -> None:
        self._pieces: deque[tuple[int, Array]] = deque()
        """At 16 kHz, each with its first sample's index."""
        self._rate = RATE
        self._origin = -math.inf
        """Where the pieces that follow each other without a pause begin, in samples at 16 kHz."""
        self._frames = 0
        """Their samples so far, at their own rate."""

    def add(self, samples: Array, rate: float, time: float) -> None:
        """[n] samples that were handed to the loudspeaker at `time`, in seconds of the session."""
        rate = check_rate(rate)
        if not np.abs(samples).max(initial=0) <= LARGEST_SAMPLE:
            raise CasaError("the playback holds samples that are NaN or infinite")
        end = self._origin / RATE + self._frames / self._rate
        if max(0, end - time) + len(samples) / rate > LONGEST_QUEUE_SECONDS:
            raise CasaError(f"more than {LONGEST_QUEUE_SECONDS} s of playback would be waiting")
        if rate != self._rate or time > end + SEAMLESS_SECONDS:
            self._rate = rate
            self._origin = round(max(time, end) * RATE)
            self._frames = 0
        # Each piece is resampled alone, between zeros, and they add up to the whole. No sample is held back.
        margin = math.ceil(MARGIN * max(1, rate / RATE))
        in_step = rate // math.gcd(rate, RATE)
        first = (self._frames - margin) // in_step * in_step
        padded = np.pad(samples.astype(np.float32), (self._frames - first, margin))
        resampled = padded if rate == RATE else soxr.resample(padded, rate, RATE)
        self._pieces.append((int(self._origin) + first * RATE // rate, resampled))
        self._frames += len(samples)

    def stop(self, time: float) -> None:
        """Drop what would have been played after `time`."""
        end = round(time * RATE)
        self._pieces = deque((first, piece[: end - first]) for first, piece in self._pieces if first < end)
        self._origin = -math.inf

    def read(self, start: int, length: int) -> Array:
        """[length] samples from the session's sample `start` on. Earlier ones are forgotten."""
        while self._pieces and self._pieces[0][0] + len(self._pieces[0][1]) <= start:
            self._pieces.popleft()
        samples = np.zeros(length, np.float32)
        for first, piece in self._pieces:
            if first >= start + length:
                break
            within = piece[max(0, start - first) : start + length - first]
            samples[max(0, first - start) :][: len(within)] += within
        return samples

"""Finds tones in spectra: narrow peaks that keep their pitch and their level.

The limits were set by hand, so that beeps and steady tones pass and the partials of speech do not.
"""

from dataclasses import dataclass

import numpy as np

from casa.conventions import FFT_SIZE, FRAMES, HOP, RATE, Array
from casa.engine.compiled import compiled

HERTZ_PER_BIN = RATE / FFT_SIZE
SKIRT_BINS = 5
"""To each side of a tone. The window leaks 40 dB less beyond them."""
LEAST_SHARE = 0.02
"""Of a block's power."""
LEAST_PURITY = 0.65
"""The share of the power within the skirt that lies in the middle three bins. Noise has 0.27."""
SOUNDING = 0.06
"""A tone sounds in the frames that have this share of its greatest power: 12 dB less."""
HIGH_HERTZ = 2000.0
"""Voices have no strong, pure partials above this, so a short beep is already a tone there."""
SHORTEST_HIGH = 0.08
"""Seconds. A carbon monoxide alarm's beeps last 0.1 s."""
SHORTEST_LOW = 0.45
"""Seconds: longer than a vowel."""
STEADY_LOW_PITCH = 0.98
"""For a low tone, the least length of the mean phase step between frames: its pitch varies by under 2 Hz."""
STEADY_HIGH_PITCH = 0.96
"""The same for a high one that is no longer than `LONGEST_WHISTLE`. A longer one may wobble, as sounders do."""
LONGEST_WHISTLE = 0.3
"""Seconds. Some talkers whistle on an s."""
STEADY_LEVEL = 0.25
"""The least ratio of the power in a tone's last third to that in its first. What is struck dies away faster."""
_FRAMES_A_SECOND = RATE / HOP


@dataclass(frozen=True)
class Stretch:
    """A time for which a tone has sounded without a break, up to the latest block."""

    bin: int
    first_frame: int
    """0 if its start is not within the two blocks."""
    share: float
    """Of the latest block's power, skirt included."""


@compiled
def _strong_peaks(latest: Array) -> tuple[Array, Array]:
    """Of [2, FRAMES, BINS] spectra: the bins that may hold a tone, and each bin's share of the power."""
    power = np.zeros(latest.shape[2], np.float32)
    for ear in range(2):
        for frame in range(FRAMES):
            for index in range(len(power)):
                power[index] += latest[ear, frame, index].real ** 2 + latest[ear, frame, index].imag ** 2
    power /= power.sum() + np.float32(1e-30)
    strong = np.zeros(len(power), np.bool_)
    for index in range(3, len(power) - 2):
        core = power[index - 1] + power[index] + power[index + 1]
        if core >= LEAST_SHARE and power[index - 1] < power[index] >= power[index + 1]:
            strong[index] = core >= LEAST_PURITY * power[max(0, index - SKIRT_BINS) : index + SKIRT_BINS + 1].sum()
    return np.flatnonzero(strong), power


@compiled
def _core(before: Array, latest: Array, index: int) -> tuple[Array, Array]:
    """For each frame of two blocks: the power in three bins round `index`, and that bin's value in each ear."""
    power = np.zeros(2 * FRAMES, np.float32)
    values = np.zeros((2 * FRAMES, 2), np.complex64)
    for frame in range(2 * FRAMES):
        spectra = before if frame < FRAMES else latest
        for ear in range(2):
            bins = spectra[ear, frame % FRAMES]
            values[frame, ear] = bins[index]
            for near in range(index - 1, index + 2):
                power[frame] += bins[near].real ** 2 + bins[near].imag ** 2
    return power, values


@compiled
def _steadiness(values: Array) -> float:
    """|Σ step| / Σ |step|, where a step is the product of one of [frames, 2] values with the last one's conjugate."""
    total = 0j
    sizes = 0.0
    for frame in range(1, len(values)):
        for ear in range(2):
            step = values[frame, ear] * values[frame - 1, ear].conjugate()
            total += step
            sizes += abs(step)
    return abs(total) / sizes if sizes else 1.0


@compiled
def _first_frame(before: Array, latest: Array, index: int) -> int:
    """Where the first steady stretch begins that reaches into the latest block; -1 if the bin has none."""
    power, values = _core(before, latest, index)
    least_power = SOUNDING * power.max()
    high = index * HERTZ_PER_BIN >= HIGH_HERTZ
    shortest = (SHORTEST_HIGH if high else SHORTEST_LOW) * _FRAMES_A_SECOND
    first = 0
    for end in range(2 * FRAMES + 1):
        if end < 2 * FRAMES and power[end] >= least_power:
            continue
        if end > FRAMES and end - first >= shortest:
            third = (end - first) // 3
            least_steadiness = STEADY_LOW_PITCH
            if high:
                least_steadiness = STEADY_HIGH_PITCH if end - first < LONGEST_WHISTLE * _FRAMES_A_SECOND else 0.0
            keeps_pitch = _steadiness(values[first:end]) >= least_steadiness
            if keeps_pitch and power[end - third : end].sum() >= STEADY_LEVEL * power[first : first + third].sum():
                return first
        first = end + 1
    return -1


def find_stretches(before: Array, latest: Array) -> tuple[list[Stretch], list[Stretch]]:
    """The tones in two blocks of spectra [2, FRAMES, BINS]. Frames count from the start of the earlier one.

    The second list holds the high peaks that are too brief or unsteady: they may be a known tone's edge or echo.
    """
    candidates, shares = _strong_peaks(latest)
    steady, fragments = [], []
    for index in candidates.tolist():
        first = _first_frame(before, latest, index)
        share = float(shares[max(0, index - SKIRT_BINS) : index + SKIRT_BINS + 1].sum())
        if first >= 0:
            steady.append(Stretch(index, first, share))
        elif index * HERTZ_PER_BIN >= HIGH_HERTZ:
            fragments.append(Stretch(index, 0, share))
    return steady, fragments

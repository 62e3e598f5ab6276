"""The gammatone bank, hair cells and ratemap of the Two!Ears front end. Time is outermost, bands innermost."""

import numpy as np

from casa.conventions import RATE, Array
from casa.engine.compiled import compiled

FRAME, FRAME_HOP = 320, 160
HANN = np.hanning(FRAME).astype(np.float32)
_RATEMAP_DECAY = np.float32(np.exp(-1 / (0.008 * RATE)))
_NEGLIGIBLE = np.float32(1e-14)
"""Smaller states are set to zero: in silence they would become denormal, which is slow."""


def centre_frequencies(bands: int) -> Array:
    """Hz, evenly spaced on the ERB scale from 80 to 8000."""
    knee = 24.7 * 9.265
    return np.geomspace(80 + knee, 8000 + knee, bands) - knee


@compiled
def _filter(samples: Array, poles: Array, state: Array) -> Array:
    """Both ears' bands form one vector of channels."""
    channels = poles.shape[1]
    out = np.empty((samples.shape[1], channels), np.float32)
    real, imaginary = np.empty(channels, np.float32), np.empty(channels, np.float32)
    for time in range(samples.shape[1]):
        left, right = np.float32(2) * samples[0, time], np.float32(2) * samples[1, time]
        for channel in range(channels):
            real[channel], imaginary[channel] = left if 2 * channel < channels else right, 0
        for stage in range(4):
            past_real, past_imaginary = state[2 * stage], state[2 * stage + 1]
            for channel in range(channels):
                x, y = past_real[channel], past_imaginary[channel]
                u = poles[2, channel] * real[channel] + poles[0, channel] * x - poles[1, channel] * y
                v = poles[2, channel] * imaginary[channel] + poles[0, channel] * y + poles[1, channel] * x
                alive = np.float32(abs(u) + abs(v) > _NEGLIGIBLE)
                real[channel] = past_real[channel] = u * alive
                imaginary[channel] = past_imaginary[channel] = v * alive
        for channel in range(channels):
            out[time, channel] = real[channel]
    return out


class GammatoneBank:
    """Fourth-order complex all-pole filters."""

    def __init__(self, bands: int = 32) -> None:
        self.centres = centre_frequencies(bands)
        radius = np.exp(-2 * np.pi * 1.018 * (24.7 + 0.108 * self.centres) / RATE)
        angle = 2 * np.pi * self.centres / RATE
        self._poles = np.array([radius * np.cos(angle), radius * np.sin(angle), 1 - radius], np.float32)
        self._poles = np.tile(self._poles, 2)
        self._state = np.zeros((8, 2 * bands), np.float32)

    def process(self, samples: Array) -> Array:
        """[2, n] to [n, 2, bands]."""
        filtered = _filter(np.array(samples, np.float32, order="C"), self._poles, self._state)
        return filtered.reshape(len(filtered), 2, len(self.centres))


def hair_cells(filtered: Array) -> Array:
    return np.maximum(filtered, 0)


class Framer:
    """Holds back the samples that the next frames will need."""

    def __init__(self) -> None:
        self._pending: Array | None = None

    def push(self, signal: Array) -> tuple[Array, int]:
        """The signal [n, ...] from the first new frame's start on, and the number of whole frames in it."""
        joined = signal.copy() if self._pending is None else np.concatenate([self._pending, signal])
        frames = max(0, (len(joined) - FRAME) // FRAME_HOP + 1)
        self._pending = joined[frames * FRAME_HOP :]
        return joined, frames


@compiled
def _smooth(signal: Array, state: Array) -> Array:
    out = np.empty(signal.shape, np.float32)
    for time in range(len(signal)):
        for channel in range(signal.shape[1]):
            value = _RATEMAP_DECAY * (state[channel] - signal[time, channel]) + signal[time, channel]
            out[time, channel] = state[channel] = value * np.float32(value > _NEGLIGIBLE)
    return out


@compiled
def _frame_power(signal: Array, frames: int) -> Array:
    out = np.zeros((frames, signal.shape[1]), np.float32)
    for frame in range(frames):
        for offset in range(FRAME):
            row, weight = signal[frame * FRAME_HOP + offset], HANN[offset] ** 2 / np.float32(FRAME)
            for channel in range(len(row)):
                out[frame, channel] += weight * row[channel] * row[channel]
    return out


class RatemapExtractor:
    def __init__(self, bands: int = 32) -> None:
        self._state, self._framer = np.zeros(2 * bands, np.float32), Framer()

    def process(self, cells: Array) -> Array:
        """Hair cell output [n, 2, bands] to the power ratemap [frames, bands, 2]."""
        power = _frame_power(*self._framer.push(_smooth(cells.reshape(len(cells), len(self._state)), self._state)))
        return power.reshape(-1, *cells.shape[1:]).swapaxes(1, 2)

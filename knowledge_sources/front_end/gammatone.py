"""The gammatone bank, hair cells and ratemap of the Two!Ears front end. Time is outermost, bands innermost."""

import numpy as np

from casa.conventions import RATE, Array
from casa.engine.compiled import compiled

FRAME = 320
FRAME_HOP = 160
"""Samples: by default, 20 ms frames every 10 ms."""
LOWEST_HZ = 80
HIGHEST_HZ = 8000
ERB_AT_ZERO_HZ = 24.7
ERB_SLOPE = 0.108
EAR_QUALITY = 9.265
"""The equivalent rectangular bandwidth is 24.7 Hz + 0.108 f, or 24.7 Hz + f / 9.265 (Glasberg and Moore 1990)."""
BANDWIDTH_IN_ERB = 1.018
ORDER = 4
RATEMAP_SECONDS = 0.008
"""The time constant of the ratemap's leaky integrator."""
_RATEMAP_DECAY = np.float32(np.exp(-1 / (RATEMAP_SECONDS * RATE)))
_NEGLIGIBLE = np.float32(1e-14)
"""Smaller states are set to zero: in silence they would become denormal, which is slow."""


def centre_frequencies(bands: int, lowest_hz: float = LOWEST_HZ, highest_hz: float = HIGHEST_HZ) -> Array:
    """Hz, evenly spaced on the ERB scale."""
    knee = ERB_AT_ZERO_HZ * EAR_QUALITY
    return np.geomspace(lowest_hz + knee, highest_hz + knee, bands) - knee


@compiled
def _filter(samples: Array, poles: Array, state: Array) -> Array:
    """Both ears' bands form one vector of channels."""
    channels = poles.shape[1]
    out = np.empty((samples.shape[1], channels), np.float32)
    real = np.empty(channels, np.float32)
    imaginary = np.empty(channels, np.float32)
    for time in range(samples.shape[1]):
        # Doubled, because a complex filter passes only the positive frequencies.
        left = np.float32(2) * samples[0, time]
        right = np.float32(2) * samples[1, time]
        for channel in range(channels):
            real[channel] = left if 2 * channel < channels else right
            imaginary[channel] = 0
        for stage in range(ORDER):
            past_real = state[2 * stage]
            past_imaginary = state[2 * stage + 1]
            for channel in range(channels):
                pole_real, pole_imaginary, gain = poles[0, channel], poles[1, channel], poles[2, channel]
                old_real, old_imaginary = past_real[channel], past_imaginary[channel]
                new_real = gain * real[channel] + pole_real * old_real - pole_imaginary * old_imaginary
                new_imaginary = gain * imaginary[channel] + pole_real * old_imaginary + pole_imaginary * old_real
                kept = np.float32(1 if abs(new_real) + abs(new_imaginary) > _NEGLIGIBLE else 0)
                real[channel] = past_real[channel] = new_real * kept
                imaginary[channel] = past_imaginary[channel] = new_imaginary * kept
        for channel in range(channels):
            out[time, channel] = real[channel]
    return out


class GammatoneBank:
    """Fourth-order complex all-pole filters.

    Each of the four stages is y[n] = (1 - r) x[n] + r exp(2πi f / RATE) y[n - 1], with r = exp(-2π b / RATE) for the
    centre f and the bandwidth b in Hz. The output is twice the last stage's real part.
    """

    def __init__(self, bands: int = 32, lowest_hz: float = LOWEST_HZ, highest_hz: float = HIGHEST_HZ) -> None:
        self.centres = centre_frequencies(bands, lowest_hz, highest_hz)
        radius = np.exp(-2 * np.pi * BANDWIDTH_IN_ERB * (ERB_AT_ZERO_HZ + ERB_SLOPE * self.centres) / RATE)
        angle = 2 * np.pi * self.centres / RATE
        self._poles = np.array([radius * np.cos(angle), radius * np.sin(angle), 1 - radius], np.float32)
        self._poles = np.tile(self._poles, 2)
        self._state = np.zeros((2 * ORDER, 2 * bands), np.float32)

    def process(self, samples: Array) -> Array:
        """[2, n] to [n, 2, bands]."""
        filtered = _filter(np.array(samples, np.float32, order="C"), self._poles, self._state)
        return filtered.reshape(len(filtered), 2, len(self.centres))


def hair_cells(filtered: Array) -> Array:
    """Half-wave rectification, max(x, 0)."""
    return np.maximum(filtered, 0)


class Framer:
    """Holds back the samples that the next frames will need. `hop` may not exceed `window`; both are in samples."""

    def __init__(self, window: int = FRAME, hop: int = FRAME_HOP) -> None:
        self.hann = np.hanning(window).astype(np.float32)
        self.hop = hop
        self._pending: Array | None = None

    def push(self, signal: Array) -> tuple[Array, int]:
        """The signal [n, ...] from the first new frame's start on, and the number of whole frames in it."""
        joined = signal.copy() if self._pending is None else np.concatenate([self._pending, signal])
        frames = max(0, (len(joined) - len(self.hann)) // self.hop + 1)
        self._pending = joined[frames * self.hop :]
        return joined, frames


@compiled
def _smooth(signal: Array, state: Array) -> Array:
    out = np.empty(signal.shape, np.float32)
    for time in range(len(signal)):
        for channel in range(signal.shape[1]):
            value = _RATEMAP_DECAY * (state[channel] - signal[time, channel]) + signal[time, channel]
            out[time, channel] = state[channel] = value if value > _NEGLIGIBLE else np.float32(0)
    return out


@compiled
def _frame_power(signal: Array, frames: int, hann: Array, hop: int) -> Array:
    out = np.zeros((frames, signal.shape[1]), np.float32)
    for frame in range(frames):
        for offset in range(len(hann)):
            row = signal[frame * hop + offset]
            weight = hann[offset] ** 2 / np.float32(len(hann))
            for channel in range(len(row)):
                out[frame, channel] += weight * row[channel] * row[channel]
    return out


class RatemapExtractor:
    """Smooths the hair cells' output, and takes its mean square under a Hann window."""

    def __init__(self, bands: int = 32, window: int = FRAME, hop: int = FRAME_HOP) -> None:
        self._state = np.zeros(2 * bands, np.float32)
        self._framer = Framer(window, hop)

    def process(self, cells: Array) -> Array:
        """Hair cell output [n, 2, bands] to the power ratemap [frames, bands, 2]."""
        smoothed = _smooth(cells.reshape(len(cells), len(self._state)), self._state)
        power = _frame_power(*self._framer.push(smoothed), self._framer.hann, self._framer.hop)
        return power.reshape(-1, *cells.shape[1:]).swapaxes(1, 2)

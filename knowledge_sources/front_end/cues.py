"""The level-independent features of each time-frequency unit that the networks read.

With L and R the ears' powers, P = L + R, and C = left·right*, they are:

- `LEVEL`: 1 + log10(P / the block's mean P) / 2
- `ONSET` and `CONTRAST`: log10 of P over its recent mean, a fast one and a slow one
- `COHERENCE`: |C|² / (L R) of the fast means
- `STABILITY`: the real part of the unit's C / √(L R) times the conjugate of that of the fast means before it
- `ABOVE_OWN_NOISE`: P / (P + OWN_NOISE_MARGIN · the robot's own power)
- `INSTANT`: the real and imaginary part of C / √(L R), and log10(L / R)
- `SMOOTHED`: the same three of the slow means
"""

import numpy as np

from casa.conventions import FRAMES, Array
from casa.engine.compiled import compiled
from casa.knowledge_sources.front_end.bands import BANDS, ILD_LIMIT

FEATURES = "cues-1"
"""Named in each model's metadata; it changes whenever a value computed here does."""
CUES = 12
LEVEL, ONSET, CONTRAST, COHERENCE, STABILITY, ABOVE_OWN_NOISE = range(6)
INSTANT = slice(6, 9)
"""Cosine and sine of the interaural phase, scaled by coherence, and the level difference in bels."""
SMOOTHED = slice(9, 12)
"""The same three, of the covariance over the last 150 ms."""

SILENCE = 1e-16
"""Band power far below any recording's noise; it keeps logarithms finite and denormals out."""
OWN_NOISE_MARGIN = 8.0
"""How many times the robot's own power a unit needs to stand out from it."""
RISE_LIMIT = 3.0
"""In bels: onsets, contrasts and a block's rise are clipped to 30 dB."""
LEVEL_FLOOR = -7
"""In bels from the block's mean."""
_FAST = np.float32(0.35)
_SLOW = np.float32(0.1)
"""The weight of each new frame in the recent means, whose time constants are thus 36 and 150 ms."""
_STARTING_FRAMES = 8
_BELS_PER_LOGARITHM = np.float32(1 / np.log(10))
_NO_NOISE = np.zeros(BANDS, np.float32)
_COSINE, _SINE, _ILD, _SLOW_COSINE, _SLOW_SINE, _SLOW_ILD = range(INSTANT.start, SMOOTHED.stop)
_LEFT, _RIGHT, _REAL, _IMAGINARY = range(4)
"""The rows of a covariance."""
_RATIOS = 5
_OVER_FAST, _OVER_SLOW, _EARS, _SLOW_EARS, _POWER = range(_RATIOS)
_CLIPPED = ((ONSET, RISE_LIMIT), (CONTRAST, RISE_LIMIT), (_ILD, ILD_LIMIT), (_SLOW_ILD, ILD_LIMIT))
"""The cue that each of the first four ratios becomes, and its limit."""


@compiled
def _ratios_and_phases(covariance: Array, own_noise: Array, state: Array, out: Array, ratios: Array) -> None:
    """Fill what needs no logarithm into `out`, and the arguments of the logarithms into `ratios`."""
    fast = state[0]
    slow = state[1]
    tiny = np.float32(SILENCE)
    for frame in range(len(covariance)):
        now = covariance[frame]
        for band in range(BANDS):
            left = now[_LEFT, band] + tiny
            right = now[_RIGHT, band] + tiny
            power = left + right
            scale = np.float32(1) / (np.sqrt(left) * np.sqrt(right))
            cosine = now[_REAL, band] * scale
            sine = now[_IMAGINARY, band] * scale
            out[_COSINE, frame, band] = cosine
            out[_SINE, frame, band] = sine
            past = np.sqrt(fast[_LEFT, band]) * np.sqrt(fast[_RIGHT, band])
            out[STABILITY, frame, band] = (cosine * fast[_REAL, band] + sine * fast[_IMAGINARY, band]) / past
            ratios[_OVER_FAST, frame, band] = power / (fast[_LEFT, band] + fast[_RIGHT, band])
            ratios[_OVER_SLOW, frame, band] = power / (slow[_LEFT, band] + slow[_RIGHT, band])
            ratios[_EARS, frame, band] = left / right
            ratios[_POWER, frame, band] = power
            out[ABOVE_OWN_NOISE, frame, band] = power / (power + np.float32(OWN_NOISE_MARGIN) * own_noise[band])
        for part in range(4):
            for band in range(BANDS):
                fast[part, band] += _FAST * (now[part, band] + tiny - fast[part, band])
                slow[part, band] += _SLOW * (now[part, band] + tiny - slow[part, band])
        for band in range(BANDS):
            scale = np.float32(1) / (np.sqrt(fast[_LEFT, band]) * np.sqrt(fast[_RIGHT, band]))
            cosine = fast[_REAL, band] * scale
            sine = fast[_IMAGINARY, band] * scale
            out[COHERENCE, frame, band] = cosine * cosine + sine * sine
            scale = np.float32(1) / (np.sqrt(slow[_LEFT, band]) * np.sqrt(slow[_RIGHT, band]))
            out[_SLOW_COSINE, frame, band] = slow[_REAL, band] * scale
            out[_SLOW_SINE, frame, band] = slow[_IMAGINARY, band] * scale
            ratios[_SLOW_EARS, frame, band] = slow[_LEFT, band] / slow[_RIGHT, band]


@compiled
def _levels(ratios: Array) -> Array:
    """[blocks]: the mean power in bels."""
    powers = ratios[_POWER].reshape(-1, FRAMES * BANDS)
    levels = np.empty(len(powers), np.float32)
    for block in range(len(powers)):
        total = 0.0
        for unit in range(FRAMES * BANDS):
            total += powers[block, unit]
        levels[block] = np.log10(total / (FRAMES * BANDS))
    return levels


@compiled
def _clip_logarithms(logs: Array, level: Array, level_before: np.float32, out: Array) -> Array:
    """Fill the rest of `out`, and return each block's rise.

    `logs` are natural logarithms from numpy, which are several times faster than its decimal ones, and than numba's.
    """
    for frame in range(logs.shape[1]):
        for index, (cue, limit) in enumerate(_CLIPPED):
            for band in range(BANDS):
                out[cue, frame, band] = max(-limit, min(limit, _BELS_PER_LOGARITHM * logs[index, frame, band]))
        for band in range(BANDS):
            over_mean = _BELS_PER_LOGARITHM * logs[_POWER, frame, band] - level[frame // FRAMES]
            out[LEVEL, frame, band] = max(over_mean, LEVEL_FLOOR) / 2 + 1
    rise = np.empty_like(level)
    for block in range(len(level)):
        before = level[block - 1] if block else level_before
        rise[block] = max(-RISE_LIMIT, min(RISE_LIMIT, level[block] - before))
    return rise


class CueExtractor:
    """Turns whole blocks of band covariance into cues, with state across blocks."""

    def __init__(self) -> None:
        self._smoothed: Array | None = None
        self._level: np.float32 | None = None

    def process(self, covariance: Array, own_noise: Array | None = None) -> tuple[Array, Array]:
        """Cues [blocks, CUES, FRAMES, BANDS], and each block's rise in level over the one before, in bels.

        `covariance` is [blocks * FRAMES, 4, BANDS]. `own_noise` is the robot's own power in each band,
        summed over the ears, where it is known.
        """
        if self._smoothed is None:
            # Starting from the first frames' own level keeps steady noise from looking like an onset.
            self._smoothed = np.stack([covariance[:_STARTING_FRAMES].mean(axis=0) + np.float32(SILENCE)] * 2)
        # Always a writable float32, since numba would compile anew for another kind of array, in mid-session.
        own_noise = _NO_NOISE if own_noise is None else own_noise.astype(np.float32)
        cues = np.empty((CUES, len(covariance), BANDS), np.float32)
        ratios = np.empty((_RATIOS, len(covariance), BANDS), np.float32)
        _ratios_and_phases(covariance, own_noise, self._smoothed, cues, ratios)
        level = _levels(ratios)
        level_before = level[0] if self._level is None else self._level
        rise = _clip_logarithms(np.log(ratios, out=ratios), level, level_before, cues)
        self._level = level[-1]
        return cues.reshape(CUES, -1, FRAMES, BANDS).swapaxes(0, 1), rise

"""The level-independent features of each time-frequency unit that the networks read."""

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
_FAST, _SLOW = np.float32(0.35), np.float32(0.1)
_RATIOS = 5


@compiled
def _ratios_and_phases(covariance: Array, own_noise: Array, state: Array, out: Array, ratios: Array) -> None:
    """Fill what needs no logarithm into `out`, and the arguments of the logarithms into `ratios`."""
    fast, slow, tiny = state[0], state[1], np.float32(SILENCE)
    for frame in range(len(covariance)):
        now = covariance[frame]
        for band in range(BANDS):
            left, right = now[0, band] + tiny, now[1, band] + tiny
            power = left + right
            scale = np.float32(1) / (np.sqrt(left) * np.sqrt(right))
            cosine, sine = now[2, band] * scale, now[3, band] * scale
            out[6, frame, band], out[7, frame, band] = cosine, sine
            past = np.sqrt(fast[0, band]) * np.sqrt(fast[1, band])
            out[STABILITY, frame, band] = (cosine * fast[2, band] + sine * fast[3, band]) / past
            ratios[0, frame, band] = power / (fast[0, band] + fast[1, band])
            ratios[1, frame, band] = power / (slow[0, band] + slow[1, band])
            ratios[2, frame, band] = left / right
            ratios[4, frame, band] = power
            out[ABOVE_OWN_NOISE, frame, band] = power / (power + np.float32(OWN_NOISE_MARGIN) * own_noise[band])
        for part in range(4):
            for band in range(BANDS):
                fast[part, band] += _FAST * (now[part, band] + tiny - fast[part, band])
                slow[part, band] += _SLOW * (now[part, band] + tiny - slow[part, band])
        for band in range(BANDS):
            scale = np.float32(1) / (np.sqrt(fast[0, band]) * np.sqrt(fast[1, band]))
            cosine, sine = fast[2, band] * scale, fast[3, band] * scale
            out[COHERENCE, frame, band] = cosine * cosine + sine * sine
            scale = np.float32(1) / (np.sqrt(slow[0, band]) * np.sqrt(slow[1, band]))
            out[9, frame, band], out[10, frame, band] = slow[2, band] * scale, slow[3, band] * scale
            ratios[3, frame, band] = slow[0, band] / slow[1, band]


@compiled
def _clip_logarithms(logs: Array, level: Array, level_before: np.float32, out: Array) -> Array:
    """Fill the rest of `out`, and return each block's rise. numpy's logarithm is faster than numba's."""
    for frame in range(logs.shape[1]):
        for index, (cue, limit) in enumerate(((ONSET, 3.0), (CONTRAST, 3.0), (8, ILD_LIMIT), (11, ILD_LIMIT))):
            for band in range(BANDS):
                out[cue, frame, band] = max(-limit, min(limit, logs[index, frame, band]))
        for band in range(BANDS):
            out[LEVEL, frame, band] = max(logs[4, frame, band] - level[frame // FRAMES], -7) / 2 + 1
    rise = np.empty_like(level)
    for block in range(len(level)):
        rise[block] = max(-3, min(3, level[block] - (level[block - 1] if block else level_before)))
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
            self._smoothed = np.stack([covariance[:8].mean(axis=0) + np.float32(SILENCE)] * 2)
        if own_noise is None:
            own_noise = np.zeros(BANDS, np.float32)
        cues = np.empty((CUES, len(covariance), BANDS), np.float32)
        ratios = np.empty((_RATIOS, len(covariance), BANDS), np.float32)
        _ratios_and_phases(covariance, own_noise, self._smoothed, cues, ratios)
        level = np.log10(ratios[4].reshape(-1, FRAMES * BANDS).sum(axis=1) / np.float32(FRAMES * BANDS))
        rise = _clip_logarithms(
            np.log10(ratios, out=ratios), level, level[0] if self._level is None else self._level, cues
        )
        self._level = level[-1]
        return cues.reshape(CUES, -1, FRAMES, BANDS).swapaxes(0, 1), rise

"""Learns the way from the loudspeaker to each ear, and subtracts the echo that it predicts.

This is a partitioned frequency-domain Kalman filter. In each bin, with X the loudspeaker's spectrum p steps ago,
W the path's part p, P its uncertainty, and E what is left of an ear:

    E = Y - Σ W X        μ = P / (Σ P |X|² + 2 mean|E|²)        W += μ X* E        P *= 1 - μ |X|² / 2

Someone who talks at the same time raises mean|E|², and so slows the learning by just as much as is needed.
The loudspeaker gives x + a x³ for the reference x, and its bend a is learned in the same way.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft

from casa.audio.cleaning import STEP
from casa.audio.echo.frames import BANDS, BINS, EDGES, HERTZ, SILENCE, SIZE, band_sums
from casa.conventions import SPEED_OF_SOUND, Array
from casa.engine.compiled import compiled

PARTS = 10
"""Steps of the path that are learned: 312 ms."""
EXPECTED_SHAPE = 10 * np.array([1, *(0.03 * 0.6 ** np.arange(PARTS - 1))])
"""The most power that each part may have over the mean gain: the direct sound with resonances, and a fading room."""
DRIFT = 1e-4
"""The share of its power by which the path may change in a step, unnoticed."""
STRENGTH_KEPT = np.float32(0.99)
"""In a step: the memory of the path's power fades by 1.4 dB a second."""
EAR_RADIUS = 0.09
"""Metres from the neck's axis."""
PHASE_PER_DEGREE = np.float32(2 * np.pi * EAR_RADIUS * np.radians(1) / SPEED_OF_SOUND) * HERTZ
"""[BINS]: the most radians by which a degree of turn shifts an echo."""
TURN_STEPS = 4.0
"""A turn goes on in one direction, so its changes add up faster than random ones: as if over so many steps."""
MISMATCH_WEIGHT = 0.3
"""The weight of a new step in the correlation between what is left and the predicted echo."""
CHANCE = 3.0
"""Divided by a band's bins, the share of an unrelated sound that may correlate with the predicted echo."""
MISMATCH_LEARNED = 0.2
"""The share of a measured mismatch that is added to the uncertainty in each step."""
BEND_DOUBT = 1e-3
"""The most uncertainty of the bend's effect on the largest sample so far, as a share of its power."""
BEND_DRIFT = 1e-2
"""The share of that which is added in each step."""
MOST_BEND = 1.0
"""The share of the largest sample that the bend may add or take."""
DISTORTION = 3e-4
"""The share of the reference's power that the loudspeaker may spread over all frequencies, apart from its bend."""
BEND_MISSED = 0.2
"""The share of the bend's power that a curve as simple as this one may miss."""
DISTORTION_RINGS = 0.1
"""The share of the distortion that rings on in the room."""
UNCANCELLED = 2e-3
"""The share of the echo that is left at best."""
TAIL_DECAY = 0.65
"""By this the echo past the last part fades in a step, as in a room with a T60 of 1 s."""
_REAL, _IMAGINARY, _ECHO, _LEFT = range(4)
_PLAIN, _CUBED = 2, 3
"""The rows of a frame that follow the ears."""
_HALF = np.float32(0.5)


class _State(NamedTuple):
    """What has been learned. Complex numbers are kept as [2, BINS], since such loops are several times faster."""

    weights: Array
    """[PARTS, 2 ears, 2, BINS]: W."""
    doubt: Array
    """[PARTS, BINS]: P."""
    played: Array
    """[PARTS, 2, BINS]: X, the latest first."""
    strength: Array
    """[PARTS, BINS]: the most that |W|² has been of late. By it a loudspeaker is soon found again after a muting."""
    noise: Array
    """[BINS]: mean|E|²."""
    means: Array
    """[2 ears, BANDS, 4]: the correlation of what is left with the predicted echo, and the power of each."""
    tail: Array
    """[BANDS]: the power of the echo from past the last part."""
    bend: Array
    """a, and its uncertainty."""


@compiled
def _power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@compiled
def _framed(ears: Array, reference: Array, peak: float) -> tuple[Array, Array]:
    """[steps, 4, SIZE]: each ear's step behind zeros, and x and x³ behind the step before. And the largest x so far."""
    frames = np.zeros((ears.shape[1] // STEP, 4, SIZE), np.float32)
    peaks = np.empty(len(frames))
    largest = np.float32(peak)
    for step in range(len(frames)):
        frame = frames[step]
        for ear in range(2):
            heard = ears[ear, step * STEP :]
            for index in range(STEP):
                frame[ear, STEP + index] = heard[index]
        played = reference[step * STEP :]
        for index in range(SIZE):
            frame[_PLAIN, index] = played[index]
            frame[_CUBED, index] = played[index] ** 3
            largest = max(largest, abs(played[index]))
        peaks[step] = largest
    return frames, peaks


@compiled
def _predict(state: _State, inputs: Array, trimmed: int) -> Array:
    """Take in a frame's spectra. Gives [4, BINS]: Σ W X for each ear, and its part that is to be `trimmed`."""
    out = np.empty((4, BINS), np.complex64)
    played = state.played
    older = played.reshape(-1)
    for part in range(PARTS - 1, 0, -1):
        source = older[(part - 1) * 2 * BINS :]
        target = older[part * 2 * BINS :]
        for index in range(2 * BINS):
            target[index] = source[index]
    bend = np.float32(state.bend[0])
    for index in range(BINS):
        played[0, 0, index] = inputs[_PLAIN, index].real + bend * inputs[_CUBED, index].real
        played[0, 1, index] = inputs[_PLAIN, index].imag + bend * inputs[_CUBED, index].imag
    for ear in range(2):
        echo = np.zeros((2, BINS), np.float32)
        for part in range(PARTS):
            weight = state.weights[part, ear]
            sound = played[part]
            for index in range(BINS):
                echo[0, index] += weight[0, index] * sound[0, index] - weight[1, index] * sound[1, index]
                echo[1, index] += weight[0, index] * sound[1, index] + weight[1, index] * sound[0, index]
        weight = state.weights[trimmed, ear]
        for index in range(BINS):
            out[ear, index] = complex(echo[0, index], echo[1, index])
            out[2 + ear, index] = complex(weight[0, index], weight[1, index])
    return out


@compiled
def _subtract_and_trim(signals: Array, frame: Array) -> None:
    """Turn the predicted echo in the first two rows into what is left, and cut the other two to one step."""
    for ear in range(2):
        for index in range(STEP):
            signals[ear, index] = 0
            signals[ear, STEP + index] = frame[ear, STEP + index] - signals[ear, STEP + index]
            signals[2 + ear, STEP + index] = 0


@compiled
def _mismatch(means: Array, heard: Array, left: Array, powers: Array) -> Array:
    """[BANDS]: the share of the predicted echo that is found again in what is left, because the path has changed.

    It also adds this step's power of the predicted echo and of what is left to `powers` [2, BANDS].
    """
    mismatch = np.zeros(BANDS, np.float32)
    products = np.empty((4, BINS), np.float32)
    for ear in range(2):
        for index in range(BINS):
            echo = heard[ear, index] - left[ear, index]
            cross = left[ear, index] * echo.conjugate()
            products[_REAL, index] = cross.real
            products[_IMAGINARY, index] = cross.imag
            products[_ECHO, index] = _power(echo)
            products[_LEFT, index] = _power(left[ear, index])
        sums = band_sums(products)
        for band in range(BANDS):
            powers[0, band] += sums[_ECHO, band] / 2
            powers[1, band] += sums[_LEFT, band] / 2
            mean = means[ear, band]
            for row in range(4):
                mean[row] += MISMATCH_WEIGHT * (sums[row, band] + SILENCE - mean[row])
            correlated = (mean[_REAL] ** 2 + mean[_IMAGINARY] ** 2) / mean[_ECHO]
            by_chance = mean[_LEFT] * min(1, CHANCE / (EDGES[band + 1] - EDGES[band]))
            mismatch[band] += min(1, max(0, correlated - by_chance) / mean[_ECHO]) / 2
    return mismatch


@compiled
def _expect(state: _State, change: Array) -> Array:
    """Add the path's `change` to P. Gives [3, BINS]: Σ P |X|², the last part's echo, and that of a flat spectrum."""
    expected = np.zeros((3, BINS), np.float32)
    missed = expected[0]
    last = expected[1]
    flat = expected[2]
    power = np.empty(BINS, np.float32)
    present = np.empty(BINS, np.float32)
    for part in range(PARTS):
        sound = state.played[part]
        weight = state.weights[part]
        doubt = state.doubt[part]
        strength = state.strength[part]
        loudness = np.float32(0)
        for index in range(BINS):
            power[index] = sound[0, index] ** 2 + sound[1, index] ** 2
            loudness += power[index] * np.float32(1 / BINS)
        for index in range(BINS):
            of_left = weight[0, 0, index] ** 2 + weight[0, 1, index] ** 2
            of_right = weight[1, 0, index] ** 2 + weight[1, 1, index] ** 2
            present[index] = _HALF * (of_left + of_right)
        for index in range(BINS):
            strength[index] = max(present[index], STRENGTH_KEPT * strength[index]) + SILENCE
        for index in range(BINS):
            doubt[index] += change[index] * strength[index]
            missed[index] += doubt[index] * power[index]
            last[index] = present[index] * power[index]
            flat[index] += present[index] * loudness
    return expected


@compiled
def _learn_bend(state: _State, cubed: Array, left: Array, trust: Array, peak: float) -> Array:
    """A Kalman update of a. Gives [BANDS]: the power of the direct sound of x³. `peak` is the largest x so far."""
    powers = np.zeros((1, BINS), np.float32)
    slope = curvature = np.float32(0)
    for ear in range(2):
        weight = state.weights[0, ear]
        for index in range(BINS):
            real = weight[0, index] * cubed[index].real - weight[1, index] * cubed[index].imag
            imaginary = weight[0, index] * cubed[index].imag + weight[1, index] * cubed[index].real
            power = _HALF * (real * real + imaginary * imaginary)
            slope += trust[index] * (left[ear, index].real * real + left[ear, index].imag * imaginary)
            curvature += trust[index] * power
            powers[0, index] += power
    most_doubt = BEND_DOUBT / peak**4
    doubt = min(most_doubt, state.bend[1] + BEND_DRIFT * most_doubt)
    state.bend[1] = doubt / (1 + doubt * curvature)
    limit = MOST_BEND / peak**2
    state.bend[0] = max(-limit, min(limit, state.bend[0] + state.bend[1] * slope))
    return band_sums(powers)[0]


@compiled
def _learn_path(state: _State, left: Array, trust: Array) -> None:
    """The Kalman update of W and P. `trust` is μ / P."""
    errors = np.empty((2, 2, BINS), np.float32)
    for ear in range(2):
        for index in range(BINS):
            errors[ear, 0, index] = left[ear, index].real * trust[index]
            errors[ear, 1, index] = left[ear, index].imag * trust[index]
    for part in range(PARTS):
        sound = state.played[part]
        doubt = state.doubt[part]
        for ear in range(2):
            weight = state.weights[part, ear]
            error = errors[ear]
            for index in range(BINS):
                weight[0, index] += doubt[index] * (
                    sound[0, index] * error[0, index] + sound[1, index] * error[1, index]
                )
            for index in range(BINS):
                weight[1, index] += doubt[index] * (
                    sound[0, index] * error[1, index] - sound[1, index] * error[0, index]
                )
        for index in range(BINS):
            learned = _HALF * doubt[index] * trust[index] * (sound[0, index] ** 2 + sound[1, index] ** 2)
            doubt[index] -= learned * doubt[index]


@compiled
def _update(state: _State, spectra: Array, trimmed: int, inputs: Array, turn: float, peak: float, out: Array) -> None:
    """Learn from E and the trimmed part in `spectra`. Put the power of E, and of the echo in it, into `out`."""
    left = spectra[:2]
    for ear in range(2):
        for index in range(BINS):
            state.weights[trimmed, ear, 0, index] = spectra[2 + ear, index].real
            state.weights[trimmed, ear, 1, index] = spectra[2 + ear, index].imag
    powers = np.zeros((2, BANDS), np.float32)
    mismatch = _mismatch(state.means, inputs, left, powers)
    change = np.empty(BINS, np.float32)
    for band in range(BANDS):
        for index in range(EDGES[band], EDGES[band + 1]):
            turned = TURN_STEPS * (turn * PHASE_PER_DEGREE[index]) ** 2
            change[index] = min(1, DRIFT + turned + MISMATCH_LEARNED * mismatch[band])
    expected = _expect(state, change)
    trust = np.empty(BINS, np.float32)
    for index in range(BINS):
        latest = _HALF * (_power(left[0, index]) + _power(left[1, index]))
        state.noise[index] = _HALF * (state.noise[index] + latest) + SILENCE
        trust[index] = np.float32(1) / (expected[0, index] + np.float32(2) * state.noise[index])
    cubed_echo = _learn_bend(state, inputs[_CUBED], left, trust, peak)
    _learn_path(state, left, trust)
    in_bands = band_sums(expected)
    for band in range(BANDS):
        # Half of a spectrum of two steps falls into one.
        missed = in_bands[0, band] / 2
        last = in_bands[1, band] / 2
        flat = in_bands[2, band] / 2
        bent = cubed_echo[band] / 2
        distorted = DISTORTION * flat + BEND_MISSED * state.bend[0] ** 2 * bent
        uncancelled = (UNCANCELLED + mismatch[band]) * powers[0, band]
        out[0, band] = powers[1, band]
        out[1, band] = missed + state.tail[band] + distorted + uncancelled
        state.tail[band] = TAIL_DECAY * (state.tail[band] + last + DISTORTION_RINGS * distorted) + SILENCE


class EchoPath:
    """The filter. Each ear has its own path, and both share one uncertainty."""

    def __init__(self, power_gain: float) -> None:
        """`power_gain` is about the echo's power over the reference's."""
        self._state = _State(
            weights=np.zeros((PARTS, 2, 2, BINS), np.float32),
            doubt=np.outer(power_gain * EXPECTED_SHAPE, np.ones(BINS)).astype(np.float32),
            played=np.zeros((PARTS, 2, BINS), np.float32),
            strength=np.zeros((PARTS, BINS), np.float32),
            noise=np.zeros(BINS, np.float32),
            means=np.zeros((2, BANDS, 4), np.float32),
            tail=np.zeros(BANDS, np.float32),
            bend=np.zeros(2),
        )
        self._peak = float(np.sqrt(SILENCE))
        self._steps = 0

    def subtract(self, ears: Array, reference: Array, turns: Array) -> tuple[Array, Array]:
        """The [steps, 2, BINS] spectra of what is left of the `ears` [2, n], and its power and its echo's.

        The powers are [steps, 2, BANDS]. `reference` is [STEP + n], and ends with the ears. `turns` are the head's
        degrees of turn in each step.
        """
        frames, peaks = _framed(ears, reference, self._peak)
        self._peak = peaks.item(-1)
        inputs = scipy.fft.rfft(frames)
        left = np.empty((len(frames), 2, BINS), np.complex64)
        powers = np.empty((len(frames), 2, BANDS), np.float32)
        for step, turn in enumerate(turns.tolist()):
            # A part must stay one step long. One is trimmed each time, in the transforms that the ears need anyway.
            part = self._part_to_trim()
            signals = scipy.fft.irfft(_predict(self._state, inputs[step], part))
            _subtract_and_trim(signals, frames[step])
            spectra = scipy.fft.rfft(signals)
            left[step] = spectra[:2]
            _update(self._state, spectra, part, inputs[step], turn, peaks.item(step), powers[step])
        return left, powers

    def _part_to_trim(self) -> int:
        """The first, which holds the direct sound, every other time, and the others in turn."""
        self._steps += 1
        return 0 if self._steps % 2 else 1 + self._steps // 2 % (PARTS - 1)

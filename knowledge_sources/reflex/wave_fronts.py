"""Finds wave fronts: the moments at which a sound rises above all that came just before, and their direction.

What rises has come the direct way, since its reflections are still on their way. docs/reflex.md gives the method, and
the sounds and rooms on which the numbers were chosen.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import scipy.fft

from casa.audio.stft import WINDOW as BLOCK_WINDOW
from casa.conventions import FFT_SIZE, RATE, TICK, Array
from casa.engine.compiled import compiled
from casa.heads import Head, degree_index
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN, EDGES

FRAME = 256
"""Samples: 16 ms."""
FRAMES_IN_A_TICK = 4
STEP = TICK // FRAMES_IN_A_TICK
STEP_SECONDS = STEP / RATE
WINDOW = np.hanning(FRAME + 1)[:FRAME].astype(np.float32)
FIRST_BIN = 2
BINS = 112
"""125 Hz to 7 kHz. The window keeps a DC offset out of them."""
HERTZ = (FIRST_BIN + np.arange(BINS)) * RATE / FRAME
_IN_BLOCK_SPECTRA = (FIRST_BIN + np.arange(BINS)) * (FFT_SIZE // FRAME)
_MEAN_SQUARE_PER_POWER = float(1 / (FRAME * (WINDOW**2).sum()))

# What counts as a rise
PEAK_DECAY = np.float32(10 ** (-40 * STEP_SECONDS / 10))
"""Each bin's peak power falls by 40 dB a second, more slowly than the reverberation of a home."""
LAG = 4
"""Frames after which a power joins the peak. A rise thus lasts 31 ms at most."""
RISE = np.float32(2.5)
"""How many times its peak a bin must exceed."""
SPILL = np.float32(1e-5)
"""The share of a frame's power that the window may spill into any bin."""
FAINTEST = 1e-7
"""The power in a bin of a 16-bit recording's last bit."""
PEAK_OVER_MEAN = 3.0
"""Of steady noise."""
_BAND = BAND_OF_BIN[_IN_BLOCK_SPECTRA]
_FLOOR_PER_BAND_POWER = PEAK_OVER_MEAN * (WINDOW**2).sum() / (BLOCK_WINDOW**2).sum() / np.diff(EDGES)[_BAND]
_FAINTEST_FLOOR = np.full(BINS, FAINTEST, np.float32)
SETTLING_FRAMES = 12
"""The first frames only set the peaks."""

# What counts as a front
KEPT = np.float32(0.75)
"""The share of the evidence that lasts from one frame to the next."""
LEAST_BINS = 4.0
BROAD_BINS = 10.0
"""About how many bins must have risen for any front, and for a broad one."""
FADED_BINS = 0.5
"""Less evidence is dropped."""
NEW_RISE = 8.0
"""A frame with so many times the evidence before it begins a rise of its own."""
FRESH = 0.2
"""The share of the evidence that must be new for a frame to be looked at."""
REST_FRAMES = 6
"""After a clear front, so many frames are not looked at: they would only say the same again."""

# Its direction
_SIDES = [1.18, 1.12, 1.06]
LATERAL = np.r_[[-90] * len(_SIDES), np.arange(-90, 91, 5), [90] * len(_SIDES)]
DELAY_SCALES = np.r_[_SIDES, np.ones(37), _SIDES[::-1]]
"""The sides are also tried with longer delays, which a head larger than the given one has."""
REPORTED = LATERAL.clip(-85, 85).astype(np.float32)
"""The ears hardly tell the last degrees apart."""
BASS_WEIGHT = 1.0
TREBLE_WEIGHT = 0.3
CROSSOVER_HZ = 1500
"""Of the phases. In the treble, those of one head are a poor guide to those of another."""
BARE_WEIGHT = 2.5
"""Of all phases of two bare microphones, which are known exactly."""
LEVEL_WEIGHT = 2.0
NEAR = 15.0
"""Degrees."""
PLACED_FIT = 0.5
CLEAR_FIT = 0.7
"""The mean cosine of the phases' errors: 1 for a plane wave, and near 0 for diffuse sound."""
PLACED_SURENESS = 0.9
CLEAR_SURENESS = 0.95
"""The share of the likelihood that lies `NEAR` the mean angle."""

# What a fault of the wiring does to it
LEAST_POLARITY = 3.0
"""The log likelihood of the channels as they are, over that with one of them inverted."""
LEAST_SHADOW = 0.25
"""The share of the head's level difference that must show. With less, the microphones are bare."""
MOST_BALANCE = 0.8
"""The balance is (|left| - |right|) / (|left| + |right|). 19 dB in all that has risen means a dead microphone."""
SOME_SHADOW = 0.004
"""The mean squared balance from which a head's shadow must show."""

_COSINE, _SINE, _BALANCE, _WEIGHT = range(4)
_BINS, _AGE, _REST = range(3)


class Front(NamedTuple):
    """The evidence at one frame, over the last few."""

    frame: int
    """Its index within the samples that were given."""
    age: float
    """For how many frames before it the rise has lasted."""
    mean_square: float
    """Of what has risen in this frame."""
    lateral: float
    """Degrees from the median plane, +90 to the left."""
    is_broad: bool
    is_placed: bool
    """Whether `lateral` can be trusted in quiet."""
    is_clear: bool
    """Whether it can be trusted amid other sound, whose reverberation makes stray fronts."""
    looks_miswired: bool


class _Templates(NamedTuple):
    expected: Array
    """[angles, 3, BINS]: the phase's cosine and sine, and the balance."""
    phase_weights: Array
    """[BINS]."""
    scoring: Array
    """[angles, 4 * BINS]; its product with the evidence is each angle's log likelihood."""


@lru_cache(maxsize=256)
def _templates(head: Head) -> _Templates:
    """log likelihood = Σ weight · (phase weight · cos(phase error) - LEVEL_WEIGHT · (balance error)²)"""
    left, right = head.spectra[degree_index(LATERAL)].swapaxes(0, 1)
    phase = np.unwrap(np.angle(left * right.conj())[:, 1:])[:, _IN_BLOCK_SPECTRA - 1]
    balance = ((abs(left) - abs(right)) / (abs(left) + abs(right) + FAINTEST))[:, _IN_BLOCK_SPECTRA]
    weights = np.full(BINS, BARE_WEIGHT)
    if head.casts_a_shadow:
        phase = phase * DELAY_SCALES[:, None]
        weights = TREBLE_WEIGHT + (BASS_WEIGHT - TREBLE_WEIGHT) / (1 + (HERTZ / CROSSOVER_HZ) ** 4)
    expected = np.stack([np.cos(phase), np.sin(phase), balance], axis=1)
    scoring = [weights * np.cos(phase), weights * np.sin(phase), 2 * LEVEL_WEIGHT * balance, -LEVEL_WEIGHT * balance**2]
    return _Templates(*(np.ascontiguousarray(each, np.float32) for each in (expected, weights, np.hstack(scoring))))


@compiled
def _windowed(signal: Array) -> Array:
    """[frames, 2, FRAME], in the order in which they are read."""
    frames = np.empty(((signal.shape[1] - FRAME) // STEP + 1, 2, FRAME), np.float32)
    for frame in range(len(frames)):
        for ear in range(2):
            samples = signal[ear, frame * STEP :]
            for index in range(FRAME):
                frames[frame, ear, index] = samples[index] * WINDOW[index]
    return frames


@compiled
def _weigh(left: Array, right: Array, past: Array, peaks: Array, floor: Array, weights: Array) -> tuple[float, float]:
    """weight = max(0, 1 - RISE · peak / power). Gives their sum, and the power that they weigh.

    `past` holds the powers of `LAG` frames ago, and is given this frame's.
    """
    total = np.float32(0)
    for index in range(BINS):
        peaks[index] = max(peaks[index] * PEAK_DECAY, past[index], floor[index])
        past[index] = left[index].real ** 2 + left[index].imag ** 2 + right[index].real ** 2 + right[index].imag ** 2
        total += past[index]
    bins = risen = np.float32(0)
    for index in range(BINS):
        excess = max(np.float32(0), past[index] - RISE * peaks[index] - SPILL * total)
        weights[index] = excess / (past[index] + floor[index])
        bins += weights[index]
        risen += excess
    return float(bins), float(risen)


@compiled
def _gather(left: Array, right: Array, weights: Array, evidence: Array) -> None:
    """Add the weighted phase and balance of each bin to the fading `evidence`."""
    tiny = np.float32(1e-12)
    for index in range(BINS):
        cross = left[index] * right[index].conjugate()
        left_size = np.sqrt(left[index].real ** 2 + left[index].imag ** 2) + tiny
        right_size = np.sqrt(right[index].real ** 2 + right[index].imag ** 2) + tiny
        scale = weights[index] / (left_size * right_size)
        balance = (left_size - right_size) / (left_size + right_size)
        evidence[_COSINE, index] = KEPT * evidence[_COSINE, index] + scale * cross.real
        evidence[_SINE, index] = KEPT * evidence[_SINE, index] + scale * cross.imag
        evidence[_BALANCE, index] = KEPT * evidence[_BALANCE, index] + weights[index] * balance
        evidence[_WEIGHT, index] = KEPT * evidence[_WEIGHT, index] + weights[index]


@compiled
def _steer(evidence: Array, scoring: Array) -> tuple[int, float, float, float]:
    """The likeliest angle's index, the mean angle, the sureness of that, and the polarity."""
    phases = evidence[:_BALANCE].reshape(-1)
    levels = evidence[_BALANCE:].reshape(-1)
    scores = np.empty(len(scoring), np.float32)
    best = 0
    inverted = np.float32(0)
    for angle in range(len(scoring)):
        by_phase = by_level = np.float32(0)
        for index in range(2 * BINS):
            by_phase += scoring[angle, index] * phases[index]
            by_level += scoring[angle, 2 * BINS + index] * levels[index]
        scores[angle] = by_level + by_phase
        inverted = max(inverted, by_level - by_phase)
        if scores[angle] > scores[best]:
            best = angle
    top = scores[best]
    total = lateral = near = 0.0
    for angle in range(len(scores)):
        scores[angle] = np.exp(max(scores[angle] - top, np.float32(-30)))
        total += scores[angle]
        lateral += scores[angle] * REPORTED[angle]
    lateral /= total
    for angle in range(len(scores)):
        if abs(REPORTED[angle] - lateral) <= NEAR:
            near += scores[angle]
    return best, lateral, near / total, top - inverted


@compiled
def _agreement(evidence: Array, expected: Array, phase_weights: Array, bins: float) -> tuple[float, bool]:
    """The fit to one angle, and whether the levels are those of two working ears."""
    agreeing = possible = shown = predicted = balance = np.float32(0)
    for index in range(BINS):
        cosine = evidence[_COSINE, index] * expected[_COSINE, index] + evidence[_SINE, index] * expected[_SINE, index]
        agreeing += phase_weights[index] * cosine
        possible += phase_weights[index] * evidence[_WEIGHT, index]
        shown += evidence[_BALANCE, index] * expected[_BALANCE, index]
        predicted += evidence[_WEIGHT, index] * expected[_BALANCE, index] ** 2
        balance += evidence[_BALANCE, index]
    has_shadow = predicted < SOME_SHADOW * bins or shown >= LEAST_SHADOW * predicted
    return float(agreeing / possible), bool(has_shadow and abs(balance) <= MOST_BALANCE * bins)


class _State(NamedTuple):
    powers: Array
    """[LAG, BINS]; a tick has as many frames, so each call begins at row 0."""
    peaks: Array
    evidence: Array
    """[4, BINS]."""
    rise: Array
    """By `_BINS`, `_AGE` and `_REST`: the sum of the evidence's weights, and two counts of frames."""


@compiled
def _fronts(spectra: Array, deaf: Array, floor: Array, *arrays: Array) -> Sequence[tuple[float, ...]]:
    """The fields of each `Front`. `arrays` are those of a `_State` and of `_Templates`."""
    powers, peaks, evidence, rise, expected, phase_weights, scoring = arrays
    found = []
    weights = np.empty(BINS, np.float32)
    for frame in range(len(spectra)):
        left = spectra[frame, 0, FIRST_BIN:]
        right = spectra[frame, 1, FIRST_BIN:]
        fresh, power = _weigh(left, right, powers[frame % LAG], peaks, floor, weights)
        bins = KEPT * rise[_BINS] + fresh
        rise[_REST] = max(0, rise[_REST] - 1)
        if deaf[frame] or bins < FADED_BINS:
            evidence.fill(0)
            rise[_BINS] = 0
            continue
        _gather(left, right, weights, evidence)
        rise[_AGE] = rise[_AGE] + 1 if rise[_BINS] > max(fresh / NEW_RISE, 2 * FADED_BINS) else 0
        rise[_BINS] = bins
        if rise[_REST] or bins < LEAST_BINS or fresh < FRESH * bins:
            continue
        best, lateral, sureness, polarity = _steer(evidence, scoring)
        fit, has_two_ears = _agreement(evidence, expected[best], phase_weights, bins)
        is_broad = bins >= BROAD_BINS
        is_placed = fit >= PLACED_FIT and sureness >= PLACED_SURENESS
        is_clear = is_broad and fit >= CLEAR_FIT and sureness >= CLEAR_SURENESS
        looks_miswired = polarity < LEAST_POLARITY or not has_two_ears
        if is_clear and not looks_miswired:
            rise[_REST] = REST_FRAMES + 1
        if is_broad or is_placed:
            mean_square = power * _MEAN_SQUARE_PER_POWER
            found.append((frame, rise[_AGE], mean_square, lateral, is_broad, is_placed, is_clear, looks_miswired))
    return found


class WaveFronts:
    """Takes whole ticks. Its output ignores how many come at a time."""

    def __init__(self, head: Head) -> None:
        self._templates = _templates(head)
        zeros = partial(np.zeros, dtype=np.float32)
        self._state = _State(powers=zeros((LAG, BINS)), peaks=zeros(BINS), evidence=zeros((4, BINS)), rise=np.zeros(3))
        self._floor = _FAINTEST_FLOOR
        self._signal: Array = np.zeros((2, FRAME - STEP), np.float32)
        self._unsettled = SETTLING_FRAMES

    def ignore(self, own_noise: Array | None) -> None:
        """Take no rise for a front that stays within this power, given by band as in `OwnNoise`."""
        self._floor = _FAINTEST_FLOOR
        if own_noise is not None:
            self._floor = (_FAINTEST_FLOOR + own_noise[_BAND] * _FLOOR_PER_BAND_POWER).astype(np.float32)

    def process(self, samples: Array, deaf: Array) -> list[Front]:
        """The fronts in [2, n] samples, except in the frames that are marked in [n / STEP] `deaf`."""
        self._signal = np.concatenate([self._signal[:, STEP - FRAME :], samples], axis=1, dtype=np.float32)
        if self._unsettled > 0:
            deaf = deaf | (np.arange(len(deaf)) < self._unsettled)
            self._unsettled -= len(deaf)
        spectra = scipy.fft.rfft(_windowed(self._signal))
        return list(map(Front._make, _fronts(spectra, deaf, self._floor, *self._state, *self._templates)))

    def samples_of(self, front: Front) -> Array:
        """[2, FRAME]: the frame of one of the fronts that were last given."""
        samples = self._signal[:, front.frame * STEP :][:, :FRAME].copy()
        samples.setflags(write=False)  # like a block's, or the channel check would be compiled anew at the first onset
        return samples

"""Dry training sounds: clips joined, stretched and coloured so that the corpus's shortcuts stop working."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy.signal import lfilter

from casa.conventions import RATE, Array
from casa.models.data.corpus import Corpus
from casa.sim.library import Entry
from casa.sim.noise import unit_rms
from casa.sim.synthesis import sequence, synthesise

Rng = np.random.Generator
SYNTHETIC_SHARE = {"alarm": 0.25, "phone": 0.25, "knock": 0.15, "engine": 0.05, "footsteps": 0.04}
SPEED_SPREAD = {"female_speech": 0.04, "male_speech": 0.04, "baby": 0.08, "scream": 0.12}
"""The standard deviation of the log playback speed, where pitch is part of the class."""
DEFAULT_SPEED_SPREAD = 0.17
TEXTURES = ("engine", "fire", "crash", "footsteps", "knock")
"""Two clips of one of these classes, laid over each other, are still one source of it."""


@dataclass(frozen=True)
class DrySound:
    samples: Array
    label: str
    entry: Entry | None
    """The clip that it was made from, unless it is synthetic."""


def draw_sound(corpus: Corpus, label: str, samples: int, rng: Rng, augment: bool = True) -> DrySound:
    """`samples` of one class: an excerpt of a long clip, or a short one repeated with pauses."""
    if augment and rng.random() < SYNTHETIC_SHARE.get(label, 0):
        entry, clip = None, synthesise(label, rng)
    else:
        entry = corpus.pick(label, rng)
        clip = _joined(corpus, entry, rng) if augment else corpus.clip(entry)
    if not augment:
        return DrySound(_fill(clip, samples, rng), label, entry)
    speed = float(np.exp(np.clip(rng.normal(), -2, 2) * SPEED_SPREAD.get(label, DEFAULT_SPEED_SPREAD)))
    sound = _fill(clip, int(samples * speed) + 8, rng)
    if label in TEXTURES and rng.random() < 0.15:
        other = _fill(corpus.clip(corpus.pick(label, rng)), len(sound), rng)
        sound = unit_rms(sound) + rng.uniform(0.3, 1) * unit_rms(other)
    sound = soxr.resample(sound, RATE * speed, RATE, "QQ")[:samples]
    return DrySound(_recorded_badly(unit_rms(sound), rng), label, entry)


def _joined(corpus: Corpus, entry: Entry, rng: Rng) -> Array:
    """Walks from single steps, and chords and melodies from single notes."""
    siblings = corpus.by_label[entry.label]
    if entry.subtype == "single_step" and rng.random() < 0.7:
        parts = [other for other in siblings if other.group == entry.group]
        onsets = np.cumsum(rng.uniform(0.28, 0.8) * rng.uniform(0.92, 1.08, 10))
    elif entry.subtype == "note" and rng.random() < 0.45:
        parts = [other for other in siblings if other.subtype == "note"]
        onsets = np.cumsum(rng.uniform(0.15, 0.6) * rng.choice([0, 0, 1, 1, 2], 16))
    else:
        return corpus.clip(entry)
    sounds = []
    for index in rng.integers(len(parts), size=len(onsets)):
        part = corpus.clip(parts[index])[: int(rng.uniform(0.5, 2) * RATE)]
        sounds.append(part * np.minimum(1, np.arange(len(part), 0, -1) / 800) * rng.uniform(0.4, 1))
    return sequence(onsets - onsets[0], sounds)


def _fill(clip: Array, samples: int, rng: Rng) -> Array:
    if len(clip) >= samples:
        starts = rng.integers(len(clip) - samples + 1, size=2)
        return max((clip[start : start + samples] for start in starts), key=lambda part: float(part @ part))
    longest_pause = rng.choice([0.1, 0.4, 0.4, 1.2])
    spans = len(clip) / RATE + rng.uniform(0.02, longest_pause, samples // len(clip) + 2)
    repeated = sequence(np.cumsum(spans) - spans[0], [clip * rng.uniform(0.7, 1) for _ in spans])
    start = int(rng.integers(len(clip))) if len(clip) > RATE and rng.random() < 0.4 else 0
    return repeated[start : start + samples]


def coloured(signal: Array, rng: Rng, strength: float = 1.0) -> Array:
    """[..., n] through a random smooth filter: a tilt, and two peaks or dips."""
    corner = rng.uniform(0.3, 0.97)
    other = 1 - min(1.6, (1 - corner) * np.exp(rng.normal(0, 0.7 * strength)))
    zeros, poles = [corner], [other]
    for angle in np.exp(rng.uniform(np.log(0.06), np.log(2.8), 2)):
        width, gain = angle * rng.uniform(0.15, 0.5), np.exp(rng.normal(0, 0.3 * strength))
        zeros += [np.exp(-width * gain + sign * 1j * angle) for sign in (1, -1)]
        poles += [np.exp(-width / gain + sign * 1j * angle) for sign in (1, -1)]
    return lfilter(np.poly(zeros).real, np.poly(poles).real, signal).astype(np.float32)


def _recorded_badly(sound: Array, rng: Rng) -> Array:
    """Telephone bandwidth, small loudspeakers, distortion, coarse companding and noise floors."""
    if rng.random() < 0.8:
        sound = unit_rms(coloured(sound, rng))
    if rng.random() < 0.15:
        narrow = float(rng.choice([8000, 8000, 11025]))
        sound = np.resize(soxr.resample(soxr.resample(sound, RATE, narrow, "LQ"), narrow, RATE, "LQ"), len(sound))
    if rng.random() < 0.1:
        pole = rng.uniform(0.85, 0.97)
        sound = unit_rms(lfilter([1, -2, 1], np.poly([pole, pole]), sound))
    if rng.random() < 0.12:
        bias = rng.uniform(0, 0.5)
        sound = unit_rms(np.tanh(sound * rng.uniform(0.2, 1) + bias) - np.tanh(bias))
    if rng.random() < 0.06:
        levels = rng.uniform(4, 12)
        sound = np.sinh(np.rint(np.arcsinh(sound * 20) * levels) / levels) / 20
    if rng.random() < 0.15:
        floor = lfilter([1], [1, -rng.uniform(0, 0.98)], rng.standard_normal(len(sound), np.float32))
        sound = sound + unit_rms(floor) * 10 ** rng.uniform(-2.2, -1.2)
    return sound.astype(np.float32)

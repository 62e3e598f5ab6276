"""Dry training sounds: clips joined, stretched and coloured so that the corpus's shortcuts stop working."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy.signal import fftconvolve, lfilter

from casa.conventions import RATE, Array
from casa.models.data.corpus import Corpus
from casa.sim.library import UNKNOWN, Entry
from casa.sim.noise import unit_rms
from casa.sim.synthesis import sequence, synthesise

Rng = np.random.Generator
_SYNTHETIC_SHARES = {
    "alarm": {"alarm": 0.15, "smoke_alarm": 0.3},
    "engine": {"engine": 0.05},
    "footsteps": {"footsteps": 0.04},
    "knock": {"knock": 0.15},
    "phone": {"phone": 0.25},
    UNKNOWN: {"mains_hum": 0.015, "noise": 0.012, "sine_wave": 0.012},
}
"""For each class, the share of its sounds that each maker of `sim.synthesis` gives."""
SYNTHETIC_ENTRIES = {
    Entry(Path(), label, "train", subtype="ring" if maker == "phone" else maker): (maker, share)
    for label, shares in _SYNTHETIC_SHARES.items()
    for maker, share in shares.items()
}
TUNED = ("smoke_alarm", "mains_hum", "sine_wave")
"""Their makers choose the pitch, and the pitch is what tells them from each other."""
PLAYED_ONCE = 0.25
"""The share of short clips that are not repeated."""
SPEED_SPREAD = {"child_speech": 0.05, "female_speech": 0.04, "male_speech": 0.04, "baby": 0.08, "scream": 0.12}
"""The standard deviation of the log playback speed, where pitch is part of the class."""
DEFAULT_SPEED_SPREAD = 0.14
_RESAMPLING_MARGIN = 8
TEXTURES = ("engine", "fire", "crash", "footsteps", "knock")
"""Two clips of one of these classes, laid over each other, are still one source of it."""
ROUGH_T60_SECONDS = (0.1, 0.9)
ROUGH_TAIL_DB = (-12, 4)
"""Over the direct sound."""


@dataclass(frozen=True)
class DrySound:
    samples: Array
    label: str
    entry: Entry
    """The clip that it was made from, or one of the `SYNTHETIC_ENTRIES`."""


def draw_sound(corpus: Corpus, label: str, samples: int, rng: Rng, augment: bool = True) -> DrySound:
    """`samples` of one class: an excerpt of a long clip, or a short one repeated with pauses."""
    if not augment:
        entry = corpus.pick(label, rng)
        return DrySound(_fill(corpus.clip(entry), samples, rng), label, entry)
    entry, clip = _recorded_or_synthetic(corpus, label, rng)
    spread = 0 if entry.subtype in TUNED else SPEED_SPREAD.get(label, DEFAULT_SPEED_SPREAD)
    speed = float(np.exp(np.clip(rng.normal(), -2, 2) * spread))
    needed = int(samples * speed) + _RESAMPLING_MARGIN
    if len(clip) < needed and rng.random() < PLAYED_ONCE:
        clip = np.pad(clip, (0, needed - len(clip)))
    sound = _fill(clip, needed, rng)
    if label in TEXTURES and rng.random() < 0.15:
        other = _fill(corpus.clip(corpus.pick(label, rng)), len(sound), rng)
        sound = unit_rms(sound) + rng.uniform(0.3, 1) * unit_rms(other)
    sound = soxr.resample(sound, RATE * speed, RATE, "QQ")[:samples]
    return DrySound(_recorded_badly(unit_rms(sound), rng), label, entry)


def _recorded_or_synthetic(corpus: Corpus, label: str, rng: Rng) -> tuple[Entry, Array]:
    lot = rng.random()
    for entry, (maker, share) in SYNTHETIC_ENTRIES.items():
        if entry.label == label:
            lot -= share
            if lot < 0:
                return entry, synthesise(maker, rng)
    entry = corpus.pick(label, rng)
    return entry, _joined(corpus, entry, rng)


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
        louder = max((clip[start : start + samples] for start in starts), key=lambda part: float(part @ part))
        if louder.any():
            return louder
        start = min(int(np.abs(clip).argmax()), len(clip) - samples)  # both fell into a pause
        return clip[start : start + samples]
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


def reverberated(sound: Array, rng: Rng) -> Array:
    """[n] samples as one ear hears them in a rough room: the direct sound, and a tail of noise that dies away."""
    length = int(rng.uniform(*ROUGH_T60_SECONDS) * RATE)
    response = rng.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (rng.uniform(*ROUGH_TAIL_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    return fftconvolve(sound, response.astype(np.float32))[: len(sound)]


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

"""Puts dry sounds into a scene's time, so that some start late and some end early."""

import numpy as np

from casa.conventions import Array
from casa.models.data.augmentation import SYNTHETIC_ENTRIES, DrySound, draw_sound
from casa.models.data.corpus import Corpus
from casa.sim.synthesis import synthesise

Rng = np.random.Generator
STARTING_LATE = 0.3
ENDING_EARLY = 0.25
TONES_ENDING_EARLY = 0.2
"""Shares of the sounds."""
LATEST_START = 0.55
LATEST_TONE_START = 0.5
SHORTEST = 0.25
"""Shares of the scene."""
FADE = 80
TONE_FADES = [16, 32, 80, 320]
"""Samples."""
TONE_MAKERS = {"smoke_alarm": 0.35, "sine_wave": 0.15, "alarm": 0.5}
"""With their shares. Half of the alarms are sirens or horns."""


def draw_scheduled(corpus: Corpus, label: str, samples: int, augment: bool, rng: Rng) -> DrySound:
    """A sound of that class, within `samples` of silence."""
    start = int(rng.uniform(0, LATEST_START) * samples) if rng.random() < STARTING_LATE else 0
    end = _draw_end(start, samples, ENDING_EARLY, rng)
    sound = draw_sound(corpus, label, end - start, rng, augment)
    return DrySound(_placed(sound.samples, start, samples, FADE), label, sound.entry)


def draw_tone(samples: int, rng: Rng) -> DrySound:
    """A tonal sound that starts within the scene, since a room hides its direction at any other time."""
    maker = str(rng.choice(list(TONE_MAKERS), p=list(TONE_MAKERS.values())))
    start = int(rng.uniform(0, LATEST_TONE_START) * samples)
    end = _draw_end(start, samples, TONES_ENDING_EARLY, rng)
    tone = np.resize(synthesise(maker, rng), end - start)
    entry = next(entry for entry, (name, _) in SYNTHETIC_ENTRIES.items() if name == maker)
    return DrySound(_placed(tone, start, samples, int(rng.choice(TONE_FADES))), entry.label, entry)


def _draw_end(start: int, samples: int, early: float, rng: Rng) -> int:
    return int(rng.uniform(start + SHORTEST * samples, samples)) if rng.random() < early else samples


def _placed(sound: Array, start: int, samples: int, fade: int) -> Array:
    faded = sound.astype(np.float32)
    ramp = np.linspace(0, 1, fade, dtype=np.float32)
    faded[:fade] *= ramp
    faded[-fade:] *= ramp[::-1]
    return np.pad(faded, (start, samples - start - len(sound)))

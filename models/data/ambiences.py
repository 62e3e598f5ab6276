"""Rare events in ambiences, mono and dry, as in DCASE 2017 task 2."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import soxr

from casa.conventions import RATE, Array
from casa.knowledge_sources.front_end.gammatone import FRAME_HOP
from casa.models.data.augmentation import DEFAULT_SPEED_SPREAD, SPEED_SPREAD, coloured
from casa.models.data.corpus import Corpus
from casa.models.data.kinds import family_of
from casa.models.data.labels import find_events
from casa.sim.library import UNKNOWN, Entry
from casa.sim.noise import unit_rms

Rng = np.random.Generator
AMBIENCES = frozenset(
    "air_conditioning boiling chirp computer_keyboard cricket dishwasher engine fire fridge frying insect "  # noqa: SIM905
    "mechanical_fan music rain sink stove_burner vacuum_cleaner washing_machine water_tap waves wind".split()
)
"""The families of clips that go on and on: streets, kitchens, weather and machines."""
LONGEST_EVENT_SECONDS = 4.0
EVENT_SNRS = (-6, 0, 6)
EVENT_SHARE = 0.5
"""Of the scenes. The others hold their ambience alone."""
ONSETS_WITHIN = (0.1, 0.8)
"""Shares of a scene's length."""
_FADE = 80
"""Samples at the end of an event, so that its cut does not click."""


@dataclass(frozen=True)
class RareEvent:
    """A recording of an ambience with one event. Without one, it has no label, and onset and offset are NaN."""

    samples: Array
    label: str | None = None
    onset: float = np.nan
    offset: float = np.nan
    """Seconds."""


@lru_cache(maxsize=4)
def ambiences(corpus: Corpus, classes: tuple[str, ...]) -> list[Entry]:
    """The clips that can be backgrounds for these classes. Without ambiences, they are the unknown sounds."""
    others = [entry for entry in corpus.entries if entry.label not in classes]
    return [entry for entry in others if family_of(entry) in AMBIENCES] or corpus.by_label.get(UNKNOWN, [])


def as_background(clip: Array, samples: int, rng: Rng) -> Array:
    """So many samples from anywhere in the clip, which is played forth and back, so that it has no seam."""
    start = int(rng.integers(len(clip)))
    return np.pad(clip, (0, max(0, start + samples - len(clip))), "reflect")[start : start + samples]


def one_event(clip: Array, rng: Rng) -> Array:
    """One of the clip's events, without the quiet before it. Each is as likely as its share of the energy."""
    whole_frames = np.pad(unit_rms(clip), (0, -len(clip) % FRAME_HOP))
    events = [whole_frames[start:end] for start, end in find_events(whole_frames) * FRAME_HOP]
    energies = np.array([event @ event for event in events], float)
    event = events[rng.choice(len(events), p=energies / energies.sum())][: int(LONGEST_EVENT_SECONDS * RATE)]
    return event * np.minimum(1, np.arange(len(event), 0, -1, dtype=np.float32) / _FADE)


def with_event(background: Array, event: Array, label: str, onset: float, snr_db: float) -> RareEvent:
    """`snr_db` is the ratio of the event's mean square to that of the background while the event lasts."""
    start = int(onset * RATE)
    event = event[: len(background) - start]
    end = start + len(event)
    behind = np.mean(background[start:end] ** 2) or np.mean(background**2) or 1.0
    samples = background.copy()
    samples[start:end] += unit_rms(event) * np.sqrt(behind) * 10 ** (snr_db / 20)
    return RareEvent(samples, label, onset, end / RATE)


def draw_rare_event(corpus: Corpus, classes: Sequence[str], samples: int, augment: bool, rng: Rng) -> RareEvent:
    """A random training scene. If the corpus has no backgrounds, coloured noise stands in."""

    def clip_of(entry: Entry) -> Array:
        return _varied(corpus.clip(entry), entry.label, rng) if augment else corpus.clip(entry)

    if entries := ambiences(corpus, tuple(classes)):
        background = as_background(clip_of(entries[rng.integers(len(entries))]), samples, rng)
    else:
        background = coloured(rng.standard_normal(samples), rng)
    label = classes[int(rng.integers(len(classes)))]
    if rng.random() >= EVENT_SHARE or label not in corpus.by_label:
        return RareEvent(background)
    event = one_event(clip_of(corpus.pick(label, rng)), rng)
    onset = rng.uniform(*ONSETS_WITHIN) * samples / RATE
    return with_event(background, event, label, onset, float(rng.choice(EVENT_SNRS)))


def _varied(clip: Array, label: str, rng: Rng) -> Array:
    """At another speed, and through a random filter."""
    speed = np.exp(rng.normal(0, SPEED_SPREAD.get(label, DEFAULT_SPEED_SPREAD)))
    return coloured(soxr.resample(clip, RATE * speed, RATE, "QQ"), rng)

"""Sketches: streams that are made up in the spectrogram, with a rough room, a rival sound and a rough mask.

A rendered scene costs several times as much as learning from it does. Sketches cost next to nothing, so a network can
meet each clip far more often, and the rendered scenes are left to teach what real masks do.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import toeplitz

from casa.audio.stft import Stft
from casa.conventions import BLOCK, BLOCK_SECONDS, FRAMES, Array
from casa.knowledge_sources.identification.spectrogram import BAND_OF_FINE_BAND, COLUMNS, FINE_BANDS, fine_power
from casa.models.data.augmentation import draw_sound
from casa.models.data.corpus import Corpus
from casa.sim.library import Entry

Rng = np.random.Generator
EXCERPT_BLOCKS = 5
USES = 4
"""How many sketches are drawn for each new excerpt."""
POOL = 20_000
FIRST_EXCERPTS = 200
T60_SECONDS = (0.1, 1.2)
REVERBERATION_DB = (-15, 6)
"""Over the direct sound."""
RIPPLE_NEPERS = 0.5
"""A room favours some bands over their neighbours."""
WITH_RIVAL = 0.4
RIVAL_DB = (-12, 5)
BACKGROUND_DB = (-50, -15)
MASK_ERROR_NEPERS = 1.0
_COLUMN_SECONDS = BLOCK_SECONDS / COLUMNS
_SPECKLE = 4.0
"""The shape of the gamma distribution of a unit's power in diffuse sound: two ears times two frames."""
_FIRST_FINE_BANDS = np.flatnonzero(np.diff(BAND_OF_FINE_BAND, prepend=-1))
_NEAREST_BAND = np.searchsorted(np.unique(BAND_OF_FINE_BAND), np.arange(BAND_OF_FINE_BAND.max() + 1))


@dataclass(frozen=True)
class Excerpt:
    """An augmented, dry sound."""

    amplitude: Array
    """[columns, FINE_BANDS] float16, with a mean square of 1."""
    entry: Entry
    answer: Array
    """The teacher's, to its loudest second."""


@dataclass(frozen=True)
class Sketch:
    """A stream of one excerpt."""

    power: Array
    """[columns, FINE_BANDS]: the mixture's."""
    masks: Array
    """[columns, BANDS]: amplitude gains."""
    excerpt: Excerpt


class Sketcher:
    """Draws classes by `class_weights`. `ask` gives the teacher's answer to dry samples."""

    def __init__(
        self, corpus: Corpus, class_weights: dict[str, float], ask: Callable[[Array], Array], rng: Rng
    ) -> None:
        self._corpus = corpus
        self._ask = ask
        self._rng = rng
        self._labels = sorted(corpus.by_label)
        weights = np.array([class_weights.get(label, 1.0) for label in self._labels])
        self._shares = weights / weights.sum()
        self._pool: deque[Excerpt] = deque(maxlen=POOL)

    def draw(self, count: int, blocks: int) -> list[Sketch]:
        """So many sketches of that length, of which some are of new excerpts."""
        missing = max(count // USES, min(FIRST_EXCERPTS, USES * count) - len(self._pool))
        new = [self._excerpt() for _ in range(missing)]
        self._pool.extend(new)
        chosen = [*new, *(self._any() for _ in range(count))][:count]
        return [self._sketch(excerpt, blocks * COLUMNS) for excerpt in chosen]

    def _any(self) -> Excerpt:
        return self._pool[self._rng.integers(len(self._pool))]

    def _excerpt(self) -> Excerpt:
        label = self._labels[self._rng.choice(len(self._labels), p=self._shares)]
        sound = draw_sound(self._corpus, label, EXCERPT_BLOCKS * BLOCK, self._rng)
        bins = Stft().process(sound.samples[None])
        power = np.concatenate([fine_power(block) for block in np.split(bins, EXCERPT_BLOCKS, axis=1)])
        amplitude = np.sqrt(power / (power.mean() + 1e-20))
        return Excerpt(amplitude.astype(np.float16), sound.entry, self._ask(sound.samples))

    def _sketch(self, excerpt: Excerpt, columns: int) -> Sketch:
        rng = self._rng
        own = self._loud_part(self._in_a_room(excerpt), columns)
        slope = np.linspace(1, 10 ** rng.uniform(0, 1.5), FINE_BANDS, dtype=np.float32) ** -2
        rest = slope / slope.mean() * self._gain(BACKGROUND_DB) * self._speckle(own.shape)
        if rng.random() < WITH_RIVAL:
            rest += self._loud_part(self._in_a_room(self._any()), columns) * self._gain(RIVAL_DB)
        ratio = _by_band(own) / _by_band(rest)
        ratio *= np.exp(MASK_ERROR_NEPERS * rng.random() * rng.standard_normal(ratio.shape, np.float32))
        ratio = ratio ** rng.uniform(0.5, 1)
        return Sketch(own + rest, ratio / (1 + ratio), excerpt)

    def _in_a_room(self, excerpt: Excerpt) -> Array:
        rng = self._rng
        heads = self._corpus.heads
        ears = heads[rng.integers(len(heads))].spectra[rng.integers(360), :, None]
        dry = excerpt.amplitude.astype(np.float32) ** 2 * fine_power(np.repeat(ears, FRAMES, axis=1))[0]
        decay = 10 ** (-6 * _COLUMN_SECONDS * np.arange(len(dry), dtype=np.float32) / rng.uniform(*T60_SECONDS))
        tail = toeplitz(decay / decay.sum(), np.zeros_like(decay)) @ dry
        ripple = np.exp(RIPPLE_NEPERS * rng.standard_normal(FINE_BANDS, np.float32))
        # A steady tone's reverberation is steady too, so only some of it flutters.
        flutter = 1 + rng.random() * (self._speckle(tail.shape) - 1)
        return dry + tail * flutter * ripple * self._gain(REVERBERATION_DB)

    def _loud_part(self, power: Array, columns: int) -> Array:
        """So many columns, with a mean of 1. A stretch's chance grows with its loudness, as a source's does live."""
        loudness = np.convolve(power.sum(axis=1, dtype=float), np.ones(columns), "valid") ** 0.5 + 1e-12
        part = power[self._rng.choice(len(loudness), p=loudness / loudness.sum()) :][:columns]
        return part / (part.mean() + 1e-20)

    def _gain(self, range_db: tuple[float, float]) -> float:
        return 10 ** (self._rng.uniform(*range_db) / 10)

    def _speckle(self, shape: tuple[int, ...]) -> Array:
        return self._rng.standard_gamma(_SPECKLE, shape, np.float32) / _SPECKLE


def _by_band(power: Array) -> Array:
    """[columns, FINE_BANDS] to the masks' [columns, BANDS]."""
    return np.add.reduceat(power, _FIRST_FINE_BANDS, axis=1)[:, _NEAREST_BAND] + 1e-12

"""Random rooms for training scenes. The ranges were set by hand, to reach from a bedroom to a lecture room."""

from functools import cache

import numpy as np

from casa.conventions import Array
from casa.heads import Head, at_elevation
from casa.models.data.corpus import Corpus
from casa.sim.rooms import Shoebox
from casa.spatial.sofa import LEAD, Responses

Rng = np.random.Generator
SMALLEST_ROOM = np.array([3, 2.8, 2.4])
"""Metres."""
GROWTH = np.array([1.5, 1.2, 0.6])
UNEVEN_GROWTH = 0.25
"""Natural logarithms of the most that the sides grow together, and that each does by itself."""
FROM_THE_WALLS = 0.6
EAR_HEIGHTS = (0.7, 1.8)
"""Metres."""
T60S = (0.15, 0.75)
USUAL_VOLUME = 80.0
"""Seconds, in a room of so many cubic metres. They grow with the fourth root of the volume."""
T60_LIMITS = (0.12, 1.3)
TREBLE_DECAYS = (0.4, 1.0)
DIRECT_TAPS = 48
FADE_TAPS = 32
"""Of a measured response: what is cut away as its direct sound, and the fade after that."""
LONGEST_EXTRA_DELAY = 60
"""Samples."""
REFLECTIONS_DB = (-10.0, 4.0)
"""Their energy over that of the direct sound."""
MEAN_HEIGHT = 35.0
"""Degrees. For a bare pair, this ring has the mean squared delay of a whole sphere of directions: cos² 35° = 2 / 3."""


def draw_shoebox(directivities_db: tuple[float, float], rng: Rng) -> Shoebox:
    """A room, and the listener's place in it."""
    size = SMALLEST_ROOM * np.exp(rng.uniform(0, 1) * GROWTH + rng.uniform(0, UNEVEN_GROWTH, 3))
    listener = np.r_[rng.uniform(FROM_THE_WALLS, size[:2] - FROM_THE_WALLS), rng.uniform(*EAR_HEIGHTS)]
    t60 = rng.uniform(*T60S) * (size.prod() / USUAL_VOLUME) ** 0.25
    return Shoebox(
        size,
        listener,
        t60=float(np.clip(t60, *T60_LIMITS)),
        heading=rng.uniform(0, 360),
        directivity_db=rng.uniform(*directivities_db),
        treble_decay=rng.uniform(*TREBLE_DECAYS),
    )


def draw_reflections(room: Responses, rng: Rng) -> Array:
    """[2, taps] of a measured room without its direct sound. Most have one direction only, so any is put in front."""
    response = room.impulses[rng.integers(len(room.impulses))]
    response = response[:: rng.choice([1, -1])]  # with the ears either way round
    after_the_direct = np.arange(response.shape[1]) - LEAD - DIRECT_TAPS
    reflections = response * np.clip(after_the_direct / FADE_TAPS, 0, 1)
    reflections = np.pad(reflections, ((0, 0), (int(rng.integers(LONGEST_EXTRA_DELAY)), 0)))
    gain = 10 ** (rng.uniform(*REFLECTIONS_DB) / 20) / np.sqrt((reflections**2).sum() / 2)
    return (reflections * gain).astype(np.float32)


def draw_diffuse_field(corpus: Corpus, head: Head, rng: Rng) -> Array:
    """[2, samples] of white noise from all around, and at a bare pair from above and below too."""
    return corpus.white_diffuse_noise(head if head.casts_a_shadow else _at_mean_height(head), rng)


@cache
def _at_mean_height(pair: Head) -> Head:
    return at_elevation(pair, MEAN_HEIGHT)

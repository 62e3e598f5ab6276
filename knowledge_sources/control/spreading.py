"""Which direction of the nose sets the sources furthest apart. The weights were set by hand on simulated scenes."""

from collections.abc import Sequence

import numpy as np

from casa.conventions import Array, mirror
from casa.hypotheses import Track

MEDIAN_PLANE_WIDTH = 10.0
"""Degrees of lateral angle within which a source counts as being on the median plane."""
SETTLED = 0.1
"""A smaller probability of the mirror direction is no reason to turn."""
SOURCE_WIDTH = 8.0
"""Degrees. Taking a source for two points this far apart is what brings a lone one round to the front."""
FACING_ONE = 0.4
"""The bonus for facing a lone source, so that the robot does not turn its back on it."""
FACING_SEVERAL = 0.05
"""The same for several sources, where it only decides between equal directions."""
TURN_COST = 0.0003
"""The share of the score that a degree of turning costs: of equal directions, the nearest wins."""


def lateral_distance(sines: Array, masses: Array) -> Array:
    """For each row of [noses, sources] sines: the sum over all pairs of |sine₁ - sine₂| · min(mass₁, mass₂)."""
    return (np.abs(sines[:, :, None] - sines[:, None]) * np.minimum.outer(masses, masses)).sum(axis=(1, 2)) / 2


def lateral_spread(azimuths: Array, masses: Array, noses: Array) -> Array:
    """The maximum-lateral-distance score (Trowitzsch 2019) of each nose direction, for these sources.

    score = lateral distance · (1 - mass on the median plane / 2)
    """
    sines = np.sin(np.radians(azimuths - noses[:, None]))
    on_median_plane = np.maximum(0, 1 - np.abs(sines) / np.sin(np.radians(MEDIAN_PLANE_WIDTH))) @ masses
    return lateral_distance(sines, masses) * (1 - on_median_plane / 2)


def score_noses(noses: Array, tracks: Sequence[Track], base_yaw: float, neck: float) -> Array:
    """How good each neck angle in `noses` is for hearing the tracks, each of which may also be at its mirror."""
    likelier = np.array([track.world_azimuth - base_yaw for track in tracks])
    mirrored = mirror(likelier - neck) + neck
    doubt = np.array([track.mirror_probability for track in tracks])
    # The mirror moves with the nose, so the least doubt would make every other direction look better.
    doubt[doubt < SETTLED] = 0
    azimuths = (np.r_[likelier, mirrored][:, None] + [-SOURCE_WIDTH / 2, SOURCE_WIDTH / 2]).ravel()
    masses = np.r_[1 - doubt, doubt].repeat(2) / (2 * len(tracks))
    frontness = np.cos(np.radians(azimuths - noses[:, None])) @ masses
    bonus = frontness * (FACING_ONE if len(tracks) == 1 else FACING_SEVERAL)
    return lateral_spread(azimuths, masses, noses) * (1 + bonus - TURN_COST * np.abs(noses - neck))

"""Random ways of the head and of the sources through a scene, in degrees at the edge of each hop."""

import numpy as np

from casa.conventions import HOP, RATE, Array, angle_between

Rng = np.random.Generator
TURNS = (8.0, 80.0)
"""Degrees."""
CENTRED = 20.0
"""Degrees from the middle beyond which the head turns back."""
USUAL_TURN_SPEED = 40.0
SLOWEST_TURN = 10.0
"""Degrees a second. Half of the turns have the usual speed."""
LONGEST_REST = 2.0
"""Seconds."""
LEAST_APART = 12.0
"""Degrees between two sources at the start."""
FACING = 0.15
IN_VIEW = 95.0
"""In this share of the scenes, all sources start within so many degrees of the nose: people face what they hear."""
STROLL = 25.0
"""Degrees a second: the most that a wandering source has in the other part of its way."""
WANDERING_PACE = (0.3, 1.0)
"""The share of its speeds that it keeps."""
_NO_REST = 1e-3


def hop_times(hops: int) -> Array:
    """[hops + 1] seconds."""
    return np.arange(hops + 1) * HOP / RATE


def draw_yaw(times: Array, fastest: float, rng: Rng) -> Array:
    """Turns of random size and speed. In half of the scenes the head rests between them."""
    knots = [-rng.uniform(0, 1)]
    angles = [0.0]
    restless = rng.random() < 0.5
    while knots[-1] < times[-1]:
        size = rng.uniform(*TURNS)
        direction = rng.choice([-1, 1]) if abs(angles[-1]) < CENTRED else -np.sign(angles[-1])
        speed = USUAL_TURN_SPEED if rng.random() < 0.5 else rng.uniform(SLOWEST_TURN, fastest)
        rest = _NO_REST if restless else rng.uniform(0, LONGEST_REST)
        arrival = knots[-1] + size / speed
        knots += [arrival, arrival + rest]
        angles += [angles[-1] + direction * size] * 2
    return np.interp(times, knots, angles)


def draw_paths(count: int, times: Array, moving: float, wandering: float, fastest: float, rng: Rng) -> Array:
    """World azimuths [count, times]. The share `moving` of the sources moves, and `wandering` of those unevenly."""
    starts = _draw_starts(count, rng)
    speeds = rng.uniform(-fastest, fastest, count)
    speeds[rng.random(count) >= moving] = 0
    paths = starts[:, None] + speeds[:, None] * times
    for row in np.flatnonzero(speeds):
        if wandering and rng.random() < wandering:
            paths[row] = starts[row] + _wander(speeds[row], times, rng)
    return paths


def _draw_starts(count: int, rng: Rng) -> Array:
    half_width = IN_VIEW if rng.random() < FACING else 180
    while True:
        starts = rng.uniform(-half_width, half_width, count)
        apart = angle_between(starts[:, None], starts)[np.triu_indices(count, 1)]
        if (apart >= LEAST_APART).all():
            return starts


def _wander(speed: float, times: Array, rng: Rng) -> Array:
    """Degrees from the start. At some moment it changes between `speed` and a stroll or a rest."""
    other_speed = rng.uniform(-STROLL, STROLL) * rng.integers(2)
    first, then = rng.permutation([speed, other_speed]) * rng.uniform(*WANDERING_PACE)
    since_the_change = np.maximum(0, times - rng.uniform(0, times[-1]))
    return first * times + (then - first) * since_the_change

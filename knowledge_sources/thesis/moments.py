"""L-moments (Hosking 1990)."""

from functools import lru_cache

import numpy as np

from casa.conventions import Array

_FROM_WEIGHTED = np.array([[1, 0, 0, 0], [-1, 2, 0, 0], [1, -6, 6, 0], [-1, 12, -30, 20]])
"""λ1 to λ4 from the probability-weighted moments b0 to b3: the shifted Legendre polynomials' coefficients."""
_CONSTANT_BELOW = 1e-9
"""A λ2 below this share of λ1 is rounding error."""


@lru_cache(maxsize=32)
def _weights(count: int) -> Array:
    """[count, 4]: what each of so many ascending values adds to λ1 to λ4."""
    steps = [np.ones(count), *((np.arange(count) - order) / (count - 1 - order) for order in range(3))]
    return (_FROM_WEIGHTED @ np.cumprod(steps, axis=0)).T / count


def l_moments(values: Array) -> Array:
    """[n, columns] to [columns, 4]: λ1 to λ4 of each column."""
    return np.sort(values.T).astype(float) @ _weights(len(values))


def l_ratios(values: Array, count: int) -> Array:
    """[columns * count]: the first `count` of λ1, λ2, λ3 / λ2 and λ4 / λ2 of each column; 0 / 0 is 0."""
    moments = l_moments(values)[:, :count]
    spread = moments[:, 1:2]
    moments[:, 2:] /= np.where(spread > _CONSTANT_BELOW * np.abs(moments[:, :1]), spread, np.inf)
    return moments.ravel()

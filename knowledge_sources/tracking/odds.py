"""Probabilities as log odds, in plain floats: the tracker handles too few at a time for numpy to pay."""

import math

LEAST_PROBABILITY = 0.01
"""Added to both sides of a probability, so that one block can never be infinitely sure."""


def probability_of(odds: float) -> float:
    """1 / (1 + exp(-odds))."""
    return 1 / (1 + math.exp(-odds))


def odds_of(probability: float) -> float:
    """ln(p / (1 - p)), kept within ±4.6."""
    return math.log((probability + LEAST_PROBABILITY) / (1 - probability + LEAST_PROBABILITY))


def bounded(value: float, bound: float) -> float:
    """The value, clipped to ±bound."""
    return max(-bound, min(bound, value))

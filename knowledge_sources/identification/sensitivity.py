"""The user's choice between missed sounds and false names, as a shift of the thresholds."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from casa.conventions import Array
from casa.knowledge_sources.identification.names import lineage

USUAL = 0.5
RANGE_LOGITS = 6.0
"""How far the thresholds move from a sensitivity of 0 to one of 1."""


class Shifts:
    """The logits that are added to each name's threshold: (0.5 - sensitivity) · 6."""

    def __init__(self, overall: float, by_name: Mapping[str, float]) -> None:
        self._overall = overall
        self._by_name = by_name
        self.of_classes = lru_cache(maxsize=1)(self._of_classes)
        """[classes], for a tuple of their names."""

    def of(self, name: str) -> float:
        """By the narrowest name that has a sensitivity of its own."""
        sensitivity = next((self._by_name[each] for each in lineage(name) if each in self._by_name), self._overall)
        return (USUAL - sensitivity) * RANGE_LOGITS

    def _of_classes(self, classes: tuple[str, ...]) -> Array:
        return np.array([self.of(name) for name in classes])

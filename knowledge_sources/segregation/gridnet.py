"""TS-TFGridNet of Wu and Wang (2025) as a baseline: tag the mixture, then extract each tagged class from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from casa.conventions import Array
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.knowledge_sources.identification.names import answers_to
from casa.knowledge_sources.segregation.frames import analysed, as_planes, from_planes, synthesised
from casa.knowledge_sources.segregation.hindsight import Hindsight
from casa.knowledge_sources.segregation.separation import normalised
from casa.knowledge_sources.segregation.stretch import Heard

FEATURES = "spectra-16ms-1"
WINDOW = 256
"""Samples in a frame: 16 ms, every 8 ms."""


class GridNetExtractor(Hindsight):
    """It knows nothing of directions, tracks and masks. The scenes only say which classes are there."""

    kind = "gridnet"
    features = FEATURES
    window_seconds = 4.0
    overlap_seconds = 0.5

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        self._classes: list[str] = self.model.metadata["classes"]
        if options.azimuth is not None:
            raise CasaError("TS-TFGridNet extracts classes, not directions; use another preset")
        for name in options.labels:
            if not self._classes_of([name]):
                raise CasaError(f"{options.model}: does not know '{name}'; valid: {', '.join(self._classes)}")

    def extract(self, wanted: list[list[str]], heard: Sequence[Heard], window: slice) -> Array:
        tagged = {label for each in heard for label in each.scene.detected}
        mixture, level = normalised(np.concatenate([each.block.samples for each in heard[window]], axis=1))
        spectra = as_planes(analysed(mixture, WINDOW))
        sounds = np.zeros((len(wanted), *mixture.shape), np.float32)
        for sound, names in zip(sounds, wanted, strict=True):
            for label in self._classes_of(names):
                if label in tagged:
                    (estimate,) = self.model.run(spectra=spectra, label=np.array([self._classes.index(label)]))
                    sound += level * synthesised(from_planes(estimate), mixture.shape[1])
        return sounds

    def _classes_of(self, names: list[str]) -> list[str]:
        return [label for label in self._classes if answers_to(names, label, None)]

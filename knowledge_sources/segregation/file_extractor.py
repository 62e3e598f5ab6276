"""The default way to extract from a recording: pick sources by name, filter them out, and let a network finish."""

from collections.abc import Sequence

import numpy as np

from casa.conventions import BLOCK, Array
from casa.knowledge_sources.segregation.frames import analysed, as_planes, from_planes, synthesised
from casa.knowledge_sources.segregation.hindsight import Hindsight
from casa.knowledge_sources.segregation.separation import FEATURES, WINDOW, Separation, weighted_sum
from casa.knowledge_sources.segregation.stretch import Heard, Stretch
from casa.knowledge_sources.segregation.wanted import weights_of_name, weights_towards

NEGLIGIBLE = 0.01
"""A weight. Where none is higher, the output is silence and costs nothing."""


class FileExtractor(Hindsight):
    """The network hears the sources that are more wanted than not. The doubt about each is made up by the filter."""

    kind = "separator"
    features = FEATURES
    window_seconds = 8.0
    overlap_seconds = 1.0

    def extract(self, wanted: list[list[str]], heard: Sequence[Heard], window: slice) -> Array:
        stretch = Stretch(heard[window])
        weights = [self._weights(names, stretch.ids, heard)[:, window] for names in wanted]
        sounds = np.zeros((len(wanted), *stretch.ears.shape), np.float32)
        audible = [row for row, own in enumerate(weights) if own.max() > NEGLIGIBLE]
        if audible:
            separation = Separation(stretch)
            for row in audible:
                sounds[row] = separation.level * self._sound(wanted[row], weights[row], separation)
        return sounds

    def _weights(self, names: list[str], ids: list[int], heard: Sequence[Heard]) -> Array:
        if self.options.azimuth is not None:
            return weights_towards(self.options.azimuth, ids, heard)
        return np.max([weights_of_name(name, self.options.expected, ids, heard) for name in names], axis=0)

    def _sound(self, names: list[str], weights: Array, separation: Separation) -> Array:
        """[2, samples], from `weights` [sources + 1, blocks]."""
        of_sources, of_rest = weights[:-1], weights[-1:]
        chosen = of_sources.round()
        sound = weighted_sum(_by_sample(of_sources - chosen), separation.filtered)
        sound += weighted_sum(_by_sample(of_rest), separation.filtered_rest)
        if chosen.any():
            sound += self._improved(names, separation.signals(_by_sample(chosen)))
        return sound

    def _improved(self, names: list[str], signals: Sequence[Array]) -> Array:
        classes = self.model.metadata["classes"]
        label = classes.index(names[0]) if len(names) == 1 and names[0] in classes else len(classes)
        spectra = as_planes(analysed(np.stack(signals), WINDOW))
        (estimate,) = self.model.run(spectra=spectra, label=np.array([label], np.int64))
        return synthesised(from_planes(estimate), signals[0].shape[1])


def _by_sample(weights: Array) -> Array:
    """[rows, blocks] to [rows, samples]. A weight glides from one block's middle to the next, so as not to click."""
    samples = np.arange(weights.shape[1] * BLOCK)
    middles = samples[BLOCK // 2 :: BLOCK]
    return np.array([np.interp(samples, middles, row) for row in weights]).reshape(len(weights), len(samples))

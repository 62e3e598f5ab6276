"""What the thesis's detectors read: a vector for each block or stream, or 160 values for each frame."""

import numpy as np

from casa.conventions import BLOCK, BLOCK_SECONDS, Array
from casa.hypotheses import Modulation, Ratemap, SpectralFeatures
from casa.knowledge_sources.front_end import modulation
from casa.knowledge_sources.front_end.gammatone import FRAME_HOP, centre_frequencies
from casa.knowledge_sources.front_end.layout import require_standard
from casa.knowledge_sources.front_end.ratemap_features import Predecessors, spectral_features
from casa.knowledge_sources.segregation.grids import interpolation, on_ratemap_grid
from casa.knowledge_sources.thesis.moments import l_ratios

FEATURES = "thesis-1"
"""Named in each model's metadata; it changes whenever a value that these models read does."""
RATEMAP_BANDS = 32
RATEMAP_FRAMES = BLOCK // FRAME_HOP
MODULATION_FRAMES = 16
SPECTRAL_FEATURES = 14
BLOCK_VECTOR = 1090
STREAM_VECTOR = 1188
FRAME_VECTOR = 160
"""The lengths of the three kinds of vector."""
COMPRESSION = 0.1
"""The exponent that the ratemap and the AMS are raised to."""
AUDIBLE = 0.01
TYPICAL = 0.5
"""Each ear's compressed ratemap is scaled so that the median of its units above `AUDIBLE` is this."""

_TO_MODULATION_FRAMES = interpolation(np.linspace(0, 1, MODULATION_FRAMES), np.linspace(0, 1, RATEMAP_FRAMES))
_TO_MODULATION_BANDS = interpolation(
    centre_frequencies(modulation.MODULATION_BANDS), centre_frequencies(RATEMAP_BANDS)
).T


def last_frames(frames: Array, count: int, earlier: Array | None = None) -> Array:
    """The last `count` of the earlier frames and these, with zeros in front at the start of a stream."""
    earlier = np.zeros((count, *frames.shape[1:]), np.float32) if earlier is None else earlier
    return np.concatenate([earlier, frames])[-count:]


class Window:
    """The ratemap, spectral features and AMS of the last `context` seconds."""

    def __init__(self, context: float = BLOCK_SECONDS) -> None:
        blocks = round(context / BLOCK_SECONDS)
        self._ratemap = np.zeros((blocks * RATEMAP_FRAMES, RATEMAP_BANDS, 2), np.float32)
        self._spectral = np.zeros((blocks * RATEMAP_FRAMES, SPECTRAL_FEATURES, 2), np.float32)
        self._ams = np.zeros(
            (blocks * MODULATION_FRAMES, modulation.MODULATION_BANDS, len(modulation.CENTRES), 2), np.float32
        )

    def advance(self, ratemap: Ratemap, ams: Modulation, spectral: SpectralFeatures | None = None) -> None:
        """Take in one block, and drop the oldest."""
        require_standard(ratemap.grid)
        require_standard(ams.grid, modulation.WINDOW, modulation.HOP)
        self._ratemap = last_frames(ratemap.power, len(self._ratemap), self._ratemap)
        self._ams = last_frames(ams.amplitude, len(self._ams), self._ams)
        if spectral:
            self._spectral = last_frames(spectral.values, len(self._spectral), self._spectral)

    def block_vector(self) -> Array:
        """[BLOCK_VECTOR]: L-moments over the window of the mixture's features and their differences."""
        return _summary(self._ratemap**COMPRESSION, _both_ears(self._spectral), _modulation_columns(self._ams))

    def stream_vectors(self, masks: Array) -> Array:
        """[streams, STREAM_VECTOR] for the block's masks [streams, spectral frames, spectral bands]."""
        vectors = np.zeros((len(masks), STREAM_VECTOR), np.float32)
        compressed = self._ratemap**COMPRESSION
        gridded = on_ratemap_grid(masks, RATEMAP_FRAMES, RATEMAP_BANDS).clip(0)
        for vector, mask in zip(vectors, gridded, strict=True):
            steep = mask ** (1 / COMPRESSION)  # so that the mask acts linearly after the compression
            power = (_both_ears(self._ratemap) * steep)[..., None]
            spectral = spectral_features(power, Predecessors().of(power))[..., 0]
            ams = self._ams * (_TO_MODULATION_FRAMES @ steep @ _TO_MODULATION_BANDS)[..., None, None]
            summary = _summary(compressed * mask[..., None], spectral, _modulation_columns(ams.astype(np.float32)))
            vector[:] = np.concatenate([summary, l_ratios(mask, 3), [mask.sum(), len(masks)]])
        return vectors

    def frame_vectors(self) -> Array:
        """[RATEMAP_FRAMES, FRAME_VECTOR]: the compressed ratemap, and the nearest AMS frame to each frame."""
        ams = _modulation_columns(self._ams)[np.arange(RATEMAP_FRAMES) * MODULATION_FRAMES // RATEMAP_FRAMES]
        return np.hstack([_both_ears(self._ratemap**COMPRESSION), ams])


def _both_ears(values: Array) -> Array:
    return (values[..., 0] + values[..., 1]) / 2


def _modulation_columns(ams: Array) -> Array:
    return _both_ears(ams**COMPRESSION).swapaxes(1, 2).reshape(len(ams), -1)


def _summary(compressed: Array, spectral: Array, ams: Array) -> Array:
    """L-moments over time of the columns and of their first and second differences."""
    audible = [ear[ear > AUDIBLE] for ear in np.moveaxis(compressed, -1, 0)]
    scales = [TYPICAL / np.median(values) if len(values) else 1.0 for values in audible]
    columns = np.hstack([_both_ears(compressed * scales), spectral])
    parts = [l_ratios(np.diff(columns, order, axis=0), 2 if order else 3) for order in range(3)]
    parts += [l_ratios(np.diff(ams, order, axis=0), 2) for order in range(3)]
    return np.concatenate(parts, dtype=np.float32)

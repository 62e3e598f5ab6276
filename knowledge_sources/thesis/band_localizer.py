"""The localizer of Ma, May and Brown (2017): one small network for each gammatone band."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from casa.conventions import Array
from casa.engine.blackboard import View
from casa.errors import CasaError
from casa.hypotheses import AzimuthDistribution, BinauralCues, TwoEars
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.layout import require_standard
from casa.knowledge_sources.learned import LearnedSource
from casa.knowledge_sources.thesis.features import FEATURES

CUES = 34
"""The ILD and 33 lags."""
_UNUSED_LAGS = 2
"""At each end of the front end's correlation, which reaches a little beyond 1 ms."""


def band_cues(cues: BinauralCues) -> Array:
    """[frames, bands, CUES]: the ILD, and the cross-correlation within 1 ms."""
    require_standard(cues.grid)
    return np.concatenate([cues.ild[..., None], cues.correlation[..., _UNUSED_LAGS:-_UNUSED_LAGS]], axis=-1)


class BandLocalizer(LearnedSource):
    """The head is not an input: the networks know only the heads that they were trained on."""

    needs = (BinauralCues, TwoEars)
    gives = (AzimuthDistribution,)
    kind = "band_localizer"
    features = FEATURES
    inputs = ("cues",)

    def __init__(self, setup: Setup, options: Any) -> None:
        super().__init__(setup, options)
        if not setup.head.casts_a_shadow:
            raise CasaError("the thesis's localizer needs a head between the microphones; use the default preset")

    def run(self, board: View) -> Iterator[AzimuthDistribution]:
        yield AzimuthDistribution(*self.model.run(cues=band_cues(board[BinauralCues])))

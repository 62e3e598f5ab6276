"""Training the thesis's localizer on single sources in noise."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from casa.audio.stft import Stft
from casa.conventions import AZIMUTH_STEP, AZIMUTHS, HOP, Array, fold
from casa.hypotheses import BinauralCues
from casa.knowledge_sources.front_end.bands import band_covariance
from casa.knowledge_sources.front_end.gammatone import FRAME_HOP
from casa.knowledge_sources.segregation.grids import on_ratemap_grid
from casa.knowledge_sources.thesis.band_localizer import CUES, band_cues
from casa.knowledge_sources.thesis.features import FEATURES, RATEMAP_BANDS, RATEMAP_FRAMES, last_frames
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.networks.band_localizer import BandNetworks
from casa.models.training.aids import Aids
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.task import Example, OneBlock, Task, half, joined

LEAST_SNR_DB = -5
FRAMES_A_SCENE = 16
_IGNORED = -100


class BandLocalizerTask(Task):
    """One small network for each band, on the frames in which a lone source stands out."""

    features = FEATURES
    reads = (BinauralCues,)

    def __init__(self, recipe: Recipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.network = self.bands = BandNetworks()

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        """Some frames in which the first source sounds. Only its units of -5 dB SNR or more have a target."""
        if not mixture.sounds:
            return None
        pages = self.pipeline.listen(mixture)
        cues = np.concatenate([last_frames(band_cues(page[BinauralCues]), RATEMAP_FRAMES) for page in pages])
        own, rest = (_power(each, len(pages)) for each in (mixture.images[0], mixture.ears - mixture.images[0]))
        dry = (mixture.sounds[0].samples.reshape(-1, FRAME_HOP) ** 2).mean(axis=1)
        frames = rng.choice(np.flatnonzero(dry >= 0.01 * dry.max()), FRAMES_A_SCENE)
        azimuths = (mixture.azimuths[0] - mixture.yaw)[frames * FRAME_HOP // HOP]
        directions = np.rint(azimuths / AZIMUTH_STEP) % len(AZIMUTHS)
        clear = own[frames] > 10 ** (LEAST_SNR_DB / 10) * rest[frames]
        targets = np.where(clear, directions[:, None], _IGNORED).astype(np.int8)
        return {"cues": half(cues[frames]), "targets": targets, "azimuth": np.median(fold(azimuths))}

    def prepare(self, examples: list[Example]) -> None:
        self.bands.standardise.fit(joined(examples, "cues"))

    def loss(self, examples: list[Example]) -> Tensor:
        logits, targets = self.bands.logits(joined(examples, "cues")), joined(examples, "targets").T.long()
        return functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), ignore_index=_IGNORED)

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        heard = AZIMUTHS[[int(self.bands(joined([each], "cues")).argmax()) for each in examples]]
        near = np.abs(fold(heard) - [each["azimuth"] for each in examples]) <= 10
        scores = {"cross_entropy": self.loss(examples), "lateral_within_10_degrees": near.mean()}
        return {"scores": {name: round(float(value), 4) for name, value in scores.items()}}

    def one_block(self) -> OneBlock:
        inputs = {"cues": torch.rand(RATEMAP_FRAMES, RATEMAP_BANDS, CUES)}
        return OneBlock(self.network, inputs, ["distribution"], {"cues": {0: "frames"}})


def _power(ears: Array, blocks: int) -> Array:
    """[frames, RATEMAP_BANDS], from the spectra: two more gammatone banks would double the cost of a scene."""
    power = band_covariance(Stft().process(ears))[:, :2].sum(axis=1)
    return on_ratemap_grid(power.reshape(blocks, -1, power.shape[-1]), RATEMAP_FRAMES, RATEMAP_BANDS).reshape(
        -1, RATEMAP_BANDS
    )

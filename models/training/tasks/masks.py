"""Training the mask network on sources whose directions are a little wrong, missed or made up."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casa.audio.stft import Stft
from casa.conventions import FRAMES, Array, mirror
from casa.knowledge_sources.front_end.bands import BANDS, band_sums
from casa.knowledge_sources.front_end.cues import CUES
from casa.knowledge_sources.localization.geometry import source_templates
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.networks.masks import GROUPS, STATE, MaskNetwork
from casa.models.training.aids import Aids
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.task import Example, OneBlock, Task, half, heard, in_batches, joined

MISSED, MADE_UP, MIRRORED = 0.06, 0.08, 0.12
"""The shares of sources without a stream, of scenes with a stream too many, and of reversed directions."""
LASTING_ERROR = 2.5
JITTER = 1.5
"""The standard deviations in degrees of a direction's error over a scene, and from block to block."""
GOOD_ENOUGH = 0.02
"""The share of a source's energy, and `INAUDIBLE` that of the mixture's, below which an error hardly counts."""
INAUDIBLE = 2e-3
LOUDNESS_POWER = 0.3
QUIET_WEIGHT = 12
"""Of the error by loudness. The detector also needs the quiet units, which add nothing to the error's energy."""


class _Live(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, cues: Tensor, templates: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(cues, templates, lambda values: values.sum(dim=-2, keepdim=True), state)


class MasksTask(Task):
    def __init__(self, recipe: Recipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.network = MaskNetwork()

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example | None:
        found = rng.random(len(mixture.sounds)) > MISSED
        if not found.any():
            return None
        spectra, covariance, cues, _ = heard(mixture)
        images = Stft().process(mixture.images[found])
        azimuths = mixture.heard_azimuths[found, :-1]
        if rng.random() < MADE_UP:
            images = np.concatenate([images, 0 * images[:1]])
            azimuths = np.concatenate([azimuths, [rng.uniform(-180, 180) - mixture.yaw[:-1]]])
        power = covariance[:, :2].swapaxes(0, 1) + 1e-12
        return {
            "cues": half(np.concatenate(cues, axis=1)[None]),
            "templates": half(source_templates(mixture.assumed_head, _misjudged(azimuths, rng))),
            "power": power[None] / power.mean(),
            "best_mask": half((band_sums((images * spectra.conj()).real) / power).clip(-1, 2)),
            "energy": band_sums(images.real**2 + images.imag**2).mean(axis=(1, 2, 3)) / power.mean(),
        }

    def _errors(self, examples: list[Example]) -> tuple[Tensor, Tensor, Tensor]:
        """For each stream: its error's energy, the mixture's error, and the error with quiet units lifted."""
        scene = torch.as_tensor(np.repeat(range(len(examples)), [len(example["energy"]) for example in examples]))
        masks, _ = self.network(
            joined(examples, "cues")[scene],
            joined(examples, "templates"),
            (scene[:, None] == scene).float().matmul,
            torch.zeros(2, len(scene), GROUPS, STATE),
        )
        best, energy, power = (joined(examples, key) for key in ("best_mask", "energy", "power"))
        units = (1, 2, 3)
        lifted = power**LOUDNESS_POWER
        lifted = (lifted / lifted.mean(dim=units, keepdim=True))[scene]
        power = power[scene]
        unreachable = (energy - (power * best**2).mean(dim=units)).clamp(min=0)
        error = unreachable + (power * (masks - best) ** 2).mean(dim=units)
        unmasked = unreachable + (power * (1 - best) ** 2).mean(dim=units)
        return error, unmasked, (lifted * (masks - best.clamp(0, 1)) ** 2).mean(dim=units)

    def loss(self, examples: list[Example]) -> Tensor:
        error, _, quiet_error = self._errors(examples)
        good_enough = GOOD_ENOUGH * joined(examples, "energy") + INAUDIBLE
        return torch.log10(error + good_enough).mean() + QUIET_WEIGHT * quiet_error.mean()

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        mixtures = [example for example in examples if (example["energy"] > 0).sum() > 1] or examples
        error, unmasked, quiet = map(torch.cat, zip(*map(self._errors, in_batches(mixtures)), strict=True))
        gain = 10 * torch.log10(unmasked / error)[joined(mixtures, "energy") > 0].mean()
        return {"scores": {"sdri_db": round(float(gain), 2), "mask_error": round(float(quiet.mean()), 4)}}

    def one_block(self) -> OneBlock:
        inputs = {
            "cues": torch.rand(1, CUES, FRAMES, BANDS),
            "templates": torch.rand(2, 3, FRAMES, BANDS),
            "state": torch.rand(2, 2, GROUPS, STATE),
        }
        free = {"templates": {0: "streams"}, "state": {1: "streams"}}
        return OneBlock(_Live(self.network), inputs, ["masks", "next_state"], free)


def _misjudged(azimuths: Array, rng: np.random.Generator) -> Array:
    """[streams, frames] with a lasting error, a smaller one that changes each block, and reversals."""
    streams, frames = azimuths.shape
    error = rng.normal(0, LASTING_ERROR, (streams, 1)) + rng.normal(0, JITTER, (streams, frames // FRAMES))
    azimuths = azimuths + error.repeat(FRAMES, axis=1)
    return np.where(rng.random((streams, 1)) < MIRRORED, mirror(azimuths), azimuths)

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
        images, azimuths = Stft().process(mixture.images[found]), mixture.azimuths[found]
        if rng.random() < MADE_UP:
            images = np.concatenate([images, 0 * images[:1]])
            azimuths = np.concatenate([azimuths, np.full_like(azimuths[:1], rng.uniform(-180, 180))])
        power = covariance[:, :2].swapaxes(0, 1) + 1e-12
        return {
            "cues": half(np.concatenate(cues, axis=1)[None]),
            "head": mixture.assumed_head,
            "azimuths": _misjudged((azimuths - mixture.yaw)[:, :-1], rng),
            "power": power[None] / power.mean(),
            "best_mask": half((band_sums((images * spectra.conj()).real) / power).clip(-1, 2)),
            "energy": band_sums(images.real**2 + images.imag**2).mean(axis=(1, 2, 3)) / power.mean(),
        }

    def _errors(self, examples: list[Example]) -> tuple[Tensor, Tensor, Tensor]:
        """For each stream: its error's energy, the mixture's error, and the error with quiet units lifted."""
        scene = torch.as_tensor(np.repeat(range(len(examples)), [len(example["energy"]) for example in examples]))
        templates = np.concatenate([source_templates(each["head"], each["azimuths"]) for each in examples])
        masks, _ = self.network(
            joined(examples, "cues")[scene],
            torch.as_tensor(templates),
            (scene[:, None] == scene).float().matmul,
            torch.zeros(2, len(scene), GROUPS, STATE),
        )
        best, energy, power = (joined(examples, key) for key in ("best_mask", "energy", "power"))
        lifted = power**0.3
        lifted, power, units = ((lifted / lifted.mean(dim=(1, 2, 3), keepdim=True))[scene], power[scene], (1, 2, 3))
        unreachable = (energy - (power * best**2).mean(dim=units)).clamp(min=0)
        error = unreachable + (power * (masks - best) ** 2).mean(dim=units)
        unmasked = unreachable + (power * (1 - best) ** 2).mean(dim=units)
        return error, unmasked, (lifted * (masks - best.clamp(0, 1)) ** 2).mean(dim=units)

    def loss(self, examples: list[Example]) -> Tensor:
        error, _, quiet_error = self._errors(examples)
        return torch.log10(error + 0.02 * joined(examples, "energy") + 2e-3).mean() + 12 * quiet_error.mean()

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
    error = rng.normal(0, 2.5, (streams, 1)) + rng.normal(0, 1.5, (streams, frames // FRAMES))
    azimuths = azimuths + error.repeat(FRAMES, axis=1)
    return np.where(rng.random((streams, 1)) < MIRRORED, mirror(azimuths), azimuths)

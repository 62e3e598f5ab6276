"""Training the localizer and its count."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.conventions import ACTIVE_WITHIN_DB, AZIMUTHS, FRAMES, MAX_SOURCES, MIRRORED, angle_between
from casa.heads import default_head
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import CUES
from casa.knowledge_sources.localization.geometry import PARTS, grid_templates, head_turns
from casa.models.data.corpus import Corpus
from casa.models.data.mixtures import Mixture
from casa.models.networks.localizer import DIRECTIONS, STATE, LocalizerNetwork
from casa.models.networks.precision import full_precision
from casa.models.training.aids import Aids
from casa.models.training.recipe import Recipe
from casa.models.training.tasks.task import Example, OneBlock, Task, half, heard, in_batches, stacked

TARGET_WIDTH = 2.5
"""Degrees. A source is a unit of mass on the grid, so the outputs add up to an expected count."""
INHERITING = 0.35
"""The share of scenes that start with the memory of another, as when one sound ends and the next begins."""
NEAR = 10
"""Degrees."""
NEAR_WEIGHT = 1 / 8
_INPUTS = ("cues", "rise", "turns", "keys", "traits")
Batch = dict[str, Tensor]


class _Live(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, cues: Tensor, rise: Tensor, turns: Tensor, keys: Tensor, traits: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        evidence, count, state = self.network(cues[None], rise[None], turns[None], keys[None], traits[None], state)
        return torch.sigmoid(evidence).flatten(), torch.softmax(count, dim=-1).flatten(), state


class LocalizerTask(Task):
    def __init__(self, recipe: Recipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.network = LocalizerNetwork()
        self._last_state = torch.zeros(recipe.batch, DIRECTIONS, STATE)

    def example(self, mixture: Mixture, rng: np.random.Generator) -> Example:
        _, _, cues, rise = heard(mixture)
        active = mixture.activity_db >= -ACTIVE_WITHIN_DB
        bumps = np.exp(-0.5 * (angle_between(mixture.block_azimuths[..., None], AZIMUTHS) / TARGET_WIDTH) ** 2)
        mass = bumps / bumps.sum(axis=-1, keepdims=True) * active[..., None]
        return {
            "cues": half(cues),
            "rise": rise,
            "turns": head_turns(mixture.yaw, mixture.yaw[0]),
            **grid_templates(mixture.assumed_head),
            "mass": mass.sum(axis=0).clip(max=1),
            "count": active.sum(axis=0).clip(max=MAX_SOURCES),
        }

    def _run(self, batch: Batch, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.network(*(batch[key] for key in _INPUTS), state)

    def loss(self, examples: list[Example]) -> Tensor:
        batch = _as_batch(examples)
        inherited = self._last_state * (torch.rand(len(examples), 1, 1) < INHERITING)
        evidence, count, state = self._run(batch, inherited)
        self._last_state = state.detach().float()
        mass = batch["mass"]
        directions = functional.binary_cross_entropy_with_logits(evidence, mass) * DIRECTIONS
        # Asking for the right mass near each lateral angle makes the peaks' sums usable as confidences.
        heard_near, true_near = _near(torch.sigmoid(evidence)), _near(mass)
        lateral = functional.smooth_l1_loss(heard_near, true_near, beta=0.5) * DIRECTIONS * NEAR_WEIGHT
        counts = functional.cross_entropy(count.flatten(0, 1), batch["count"].long().flatten())
        return directions + lateral + counts

    def validate(self, examples: list[Example]) -> dict[str, Any]:
        outputs = [
            self._run(_as_batch(some), torch.zeros(len(some), DIRECTIONS, STATE)) for some in in_batches(examples)
        ]
        evidence, count = (torch.cat([output[index] for output in outputs]) for index in (0, 1))
        mass = stacked(examples, "mass")
        found = (mass * _near(torch.sigmoid(evidence)).clamp(max=1)).sum() / mass.sum()
        scores = {
            "cross_entropy": functional.binary_cross_entropy_with_logits(evidence, mass) * DIRECTIONS,
            "mass_within_10_degrees": found,
            "count_right": (count.argmax(dim=-1) == stacked(examples, "count")).float().mean(),
        }
        return {"scores": {name: round(float(value), 4) for name, value in scores.items()}}

    def one_block(self) -> OneBlock:
        inputs = {
            "cues": torch.rand(1, CUES, FRAMES, BANDS),
            "rise": torch.rand(1),
            "turns": 10 * torch.randn(1, PARTS + 1),
            **{name: torch.as_tensor(each) for name, each in grid_templates(default_head()).items()},
            "state": torch.rand(1, DIRECTIONS, STATE),
        }
        return OneBlock(_Live(self.network), inputs, ["evidence", "count", "next_state"], {})


def _as_batch(examples: list[Example]) -> Batch:
    """Each of the examples' arrays, stacked."""
    return {key: stacked(examples, key) for key in examples[0]}


def _near(mass: Tensor) -> Tensor:
    """The mass within `NEAR` of each direction or of its mirror."""
    near = angle_between(AZIMUTHS[:, None], AZIMUTHS) <= NEAR
    with full_precision():
        return mass @ torch.as_tensor(near | near[:, MIRRORED]).float()

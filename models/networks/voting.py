"""The localizer's first half: how much each unit says, and for which directions.

A *group* is two neighbouring bands. A small network looks at a group's cues in one frame, and decides how sharply
and with what weight it votes. Its score for a direction is

    k · cos(phase - the direction's) - l · (level difference - the direction's)²,

summed over its bands and over the instant and the smoothed cues, with a learned sharpness k or l for each term.
Up to a constant, that is the product of a *query* from the cues with the direction's *key* from the head.
A vote is the softmax of such scores over the directions.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.conventions import AZIMUTHS, FRAMES
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import CUES, INSTANT, SMOOTHED
from casa.knowledge_sources.localization.geometry import PARTS
from casa.models.networks.precision import full_precision

GROUPS = BANDS // 2
WIDE_GROUPS = 4
"""A *narrow* vote is that of one group in one frame, and a *wide* one that of a quarter of the spectrum, or of all."""
VOTES = 4
"""Weightings of the frames under which the votes are pooled."""
CHANNELS = (GROUPS + WIDE_GROUPS + 1) * VOTES
HIDDEN = 32
KEY = 8
"""For each of a group's two bands: the phase's cosine and sine, the level difference and its square."""
LOG_SHARPEST = 4.0
LOG_HEAVIEST = 5.0
_DIRECTIONS = len(AZIMUTHS)
_GROUP_CUES = 2 * CUES
_FIRST_LOG_SHARPNESS = [1.0, 1.0, -0.5, -0.5, -1.0, -1.0, -1.0, -1.0]
"""For each of the two bands: in phase and in level, of the instant cues and of the smoothed ones."""
_SHARPNESS_OF_TERM = [0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7, 6, 7]


def _affine_map_to_terms() -> tuple[Tensor, Tensor]:
    """From a group's cues to the cosine, the sine, twice the level and -1 of its bands, instant and then smoothed."""
    picks = torch.eye(_GROUP_CUES)
    rows = []
    for part in (INSTANT, SMOOTHED):
        cosines, sines, levels = picks[2 * part.start : 2 * part.stop].split(2)
        rows += [cosines, sines, 2 * levels, 0 * levels]
    constants = torch.tensor([0.0, 0, 0, 0, 0, 0, -1, -1]).repeat(2)
    return torch.cat(rows), constants


def _by_group(cues: Tensor) -> Tensor:
    """[batch, blocks, CUES, FRAMES, BANDS] to [batch, GROUPS, frames, 2 * CUES], one axis at a time."""
    batch, blocks = cues.shape[:2]
    by_unit = cues.reshape(batch * blocks, CUES, FRAMES * GROUPS, 2).transpose(1, 2)
    return by_unit.reshape(batch, blocks * FRAMES, GROUPS, _GROUP_CUES).transpose(1, 2)


def _mean_of_groups(hidden: Tensor, count: int) -> Tensor:
    """[batch, GROUPS, frames, channels] to [batch, count, frames, channels]; a product is faster than a mean."""
    weights = torch.eye(count).repeat_interleave(GROUPS // count, dim=1) * (count / GROUPS)
    return (weights @ hidden.flatten(2)).reshape(-1, count, *hidden.shape[2:])


def _by_frame(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A linear layer on [..., frames, channels]. onnxruntime adds a whole plane of biases faster than short rows."""
    products = functional.linear(inputs, weight)
    return products + bias.to(products.dtype).repeat(int(inputs.shape[-2]), 1)


def _sharpened(terms: Tensor, hidden: Tensor, sharpness: nn.Linear) -> Tensor:
    logs = _by_frame(hidden, sharpness.weight[_SHARPNESS_OF_TERM], sharpness.bias[_SHARPNESS_OF_TERM])
    return terms * torch.exp(logs.float().clamp(max=LOG_SHARPEST))


def _pool(scores: Tensor, log_weights: Tensor) -> Tensor:
    """The weighted sums [batch, groups, parts, VOTES, 72] of the votes with scores [batch, groups, frames, 72]."""
    shape = (*scores.shape[:2], -1, FRAMES // PARTS)
    weights = torch.exp((2 * log_weights.float()).clamp(max=LOG_HEAVIEST)).reshape(*shape, VOTES)
    return weights.transpose(-1, -2) @ torch.softmax(scores, dim=-1).reshape(*shape, _DIRECTIONS)


class Voting(nn.Module):
    """Cues to pooled votes for each direction, in each part of each block."""

    terms: Tensor
    constants: Tensor
    instant_plus_smoothed: Tensor

    def __init__(self) -> None:
        super().__init__()
        terms, constants = _affine_map_to_terms()
        self.register_buffer("terms", terms, persistent=False)
        self.register_buffer("constants", constants, persistent=False)
        self.register_buffer("instant_plus_smoothed", torch.eye(KEY).repeat(2, 1), persistent=False)
        self.first = nn.Linear(_GROUP_CUES, HIDDEN)
        self.band = nn.Parameter(0.3 * torch.randn(GROUPS, 1, HIDDEN))
        self.frame = nn.Linear(HIDDEN, HIDDEN, bias=False)
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.narrow_sharpness = nn.Linear(HIDDEN, len(_FIRST_LOG_SHARPNESS))
        self.wide_sharpness = nn.Linear(HIDDEN, len(_FIRST_LOG_SHARPNESS))
        self.narrow_weights = nn.Linear(HIDDEN, VOTES)
        self.wide_weights = nn.Linear(HIDDEN, VOTES)
        with torch.no_grad():
            self.narrow_sharpness.bias.copy_(torch.tensor(_FIRST_LOG_SHARPNESS))
            self.wide_sharpness.bias.copy_(torch.tensor(_FIRST_LOG_SHARPNESS) - 1)

    def forward(self, cues: Tensor, keys: Tensor) -> Tensor:
        """Cues [batch, blocks, CUES, FRAMES, BANDS] to [batch, blocks, CHANNELS, PARTS * 72].

        `keys` is [batch, GROUPS, KEY, 72].
        """
        batch, blocks = cues.shape[:2]
        units = _by_group(cues)
        hidden = torch.relu(functional.linear(units, self.first.weight) + (self.band + self.first.bias))
        whole_frame = functional.linear(_mean_of_groups(hidden, 1), self.frame.weight, self.second.bias)
        hidden = torch.relu(functional.linear(hidden, self.second.weight) + whole_frame)
        with full_precision():
            terms = _by_frame(units, self.terms, self.constants)
        pooled = torch.cat([self._narrow_votes(terms, hidden, keys), self._wide_votes(terms, hidden, keys)], dim=1)
        pooled = pooled.reshape(batch, -1, blocks, PARTS, VOTES, _DIRECTIONS).permute(0, 2, 1, 4, 3, 5)
        return pooled.reshape(batch, blocks, CHANNELS, PARTS * _DIRECTIONS)

    def _narrow_votes(self, terms: Tensor, hidden: Tensor, keys: Tensor) -> Tensor:
        sharpened = _sharpened(terms, hidden, self.narrow_sharpness)
        log_weights = _by_frame(hidden, self.narrow_weights.weight, self.narrow_weights.bias)
        with full_precision():  # neighbouring directions' scores differ by little
            return _pool(sharpened @ self.instant_plus_smoothed @ keys, log_weights)

    def _wide_votes(self, terms: Tensor, hidden: Tensor, keys: Tensor) -> Tensor:
        batch, _, frames, _ = terms.shape
        sharpened = _sharpened(terms, hidden, self.wide_sharpness)
        log_weights = self.wide_weights(_mean_of_groups(hidden, WIDE_GROUPS))
        log_weights = torch.cat([log_weights, log_weights.mean(dim=1, keepdim=True)], dim=1)
        with full_precision():
            queries = (sharpened @ self.instant_plus_smoothed).reshape(batch, WIDE_GROUPS, -1, frames, KEY)
            scores = queries.transpose(2, 3).flatten(3) @ keys.reshape(batch, WIDE_GROUPS, -1, _DIRECTIONS)
            whole_spectrum = 0.5 * scores.sum(dim=1, keepdim=True)
            return _pool(torch.cat([scores, whole_spectrum], dim=1), log_weights)

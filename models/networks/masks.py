"""The mask network: sources, each given by its direction, compete for every time-frequency unit.

A *token* stands for `GROUP` bands in `PAIR` frames of one source's stream. Tokens hear of the other bands, of the
other sources and of their own past. The odd reshapes are there because onnxruntime runs them several times faster.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import INSTANT, SMOOTHED
from casa.models.networks.precision import full_precision

GROUP = 4
PAIR = 2
GROUPS = BANDS // GROUP
WIDTH = 48
"""The features of a token."""
SQUEEZED = 8
"""Those that it tells the other bands, and as many that it tells the other sources."""
STATE = 32
LARGEST_LOGIT = 20.0
_SHARED_CUES = INSTANT.start
"""Those that have nothing to do with direction."""
_MATCHES = 9
"""The template's level difference, and four comparisons with each of the instant and the smoothed cues."""
SceneSum = Callable[[Tensor], Tensor]
"""From [..., streams, n], for each stream the sum over all streams of its scene; the result may broadcast."""


class Exchange(nn.Module):
    """Lets each group of bands hear the whole spectrum, and what the other sources make of it."""

    def __init__(self) -> None:
        super().__init__()
        size = GROUPS * SQUEEZED
        self.norm = nn.LayerNorm(WIDTH)
        self.squeeze = nn.Linear(WIDTH, 2 * SQUEEZED)
        self.spectrum = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
        self.own = nn.Linear(WIDTH, WIDTH)
        self.context = nn.Linear(2 * SQUEEZED, WIDTH, bias=False)

    def forward(self, hidden: Tensor, scene_sum: SceneSum, steps: int) -> Tensor:
        """`hidden` is [steps * streams * GROUPS, WIDTH], and so is the result."""
        normed = self.norm(hidden)
        to_bands, to_sources = self.squeeze(normed).split(SQUEEZED, dim=-1)
        from_bands = self.spectrum(to_bands.reshape(-1, GROUPS * SQUEEZED))
        claims = torch.relu(to_sources).reshape(steps, -1, GROUPS * SQUEEZED)
        from_sources = scene_sum(claims) - claims
        heard = torch.cat([normed, from_bands.reshape(-1, SQUEEZED), from_sources.reshape(-1, SQUEEZED)], dim=-1)
        weights = torch.cat([self.own.weight, self.context.weight], dim=1)
        return hidden + torch.relu(functional.linear(heard, weights, self.own.bias))


class MaskNetwork(nn.Module):
    """Cues and each source's template to each source's share of each unit."""

    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.ones(2, 2, 1, BANDS))
        self.shared = nn.Linear(_SHARED_CUES * PAIR * GROUP, WIDTH)
        self.own = nn.Linear(_MATCHES * PAIR * GROUP, WIDTH, bias=False)
        self.band = nn.Parameter(0.3 * torch.randn(GROUPS, WIDTH))
        self.before = Exchange()
        self.after = Exchange()
        self.memory = nn.LSTM(WIDTH, STATE)
        self.recall = nn.Linear(STATE, WIDTH)
        self.out = nn.Linear(WIDTH, 2 * PAIR * GROUP)
        self.direct = nn.Parameter(torch.zeros(2, 1, BANDS))

    def forward(self, cues: Tensor, templates: Tensor, scene_sum: SceneSum, state: Tensor) -> tuple[Tensor, Tensor]:
        """Masks [streams, 2 ears, frames, BANDS], which leave a share for the rest, and the next state.

        `cues` is [streams or 1, CUES, frames, BANDS] and `templates` [streams, 3, frames, BANDS].
        `state` is [2, streams, GROUPS, STATE].
        """
        steps = int(cues.shape[2]) // PAIR
        template = templates.split(1, dim=1)
        instant = _compare(cues[:, INSTANT], template, self.sharpness[0], scene_sum)
        smoothed = _compare(cues[:, SMOOTHED], template, self.sharpness[1], scene_sum)
        matches = torch.cat([template[-1], *instant, *smoothed], dim=1)
        shared = _by_token(self.shared, cues[:, :_SHARED_CUES], steps)
        hidden = torch.relu(shared + self.band.to(shared.dtype) + _by_token(self.own, matches, steps))
        hidden = self.before(hidden.reshape(-1, WIDTH), scene_sum, steps)
        hidden, state = self._with_the_past(hidden, state, steps)
        hidden = self.after(hidden, scene_sum, steps)
        by_token = self.out(hidden).reshape(steps, -1, GROUPS, 2, PAIR, GROUP)
        logits = by_token.permute(1, 3, 0, 4, 2, 5).reshape(-1, 2, steps * PAIR, BANDS)
        # Each unit's own share of the instant fit restores detail that a token cannot carry.
        return _share(logits + self.direct * instant[-1], scene_sum, rest=1.0), state

    def _with_the_past(self, hidden: Tensor, state: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """An LSTM along time, for each group of bands of each stream. Gives the new `hidden` and the next state."""
        outputs, (short, long) = self.memory(hidden.reshape(steps, -1, WIDTH), state.reshape(2, -1, STATE).split(1))
        recalled = self.recall(outputs.reshape(-1, STATE))
        return hidden + recalled, torch.cat([short, long]).reshape(2, -1, GROUPS, STATE)


def _compare(heard: Tensor, template: tuple[Tensor, ...], sharpness: Tensor, scene_sum: SceneSum) -> list[Tensor]:
    """How a unit's phase and level differ from a stream's template, each [streams, 1, frames, BANDS].

    They are the cosine and the sine of the phases' difference, the levels' difference, and twice the stream's share
    among all streams by the fit 2 · sharpness₀ · cosine - sharpness₁ · |the levels' difference|.
    """
    cosine, sine, level = heard.split(1, dim=1)
    true_cosine, true_sine, true_level = template
    in_phase = cosine * true_cosine + sine * true_sine
    out_of_phase = sine * true_cosine - cosine * true_sine
    off_level = level - true_level
    fit = 2 * sharpness[0] * in_phase - sharpness[1] * off_level.abs()
    return [in_phase, out_of_phase, off_level, 2 * _share(fit, scene_sum, rest=0.0)]


def _by_token(layer: nn.Linear, features: Tensor, steps: int) -> Tensor:
    """[streams, channels, frames, BANDS] through a layer on each token's values, to [steps, streams, GROUPS, WIDTH]."""
    paired = features.reshape(-1, steps, PAIR, BANDS).transpose(1, 2)
    by_unit = paired.reshape(-1, layer.in_features // GROUP, steps * BANDS).transpose(1, 2)
    by_step = by_unit.reshape(-1, steps, GROUPS * layer.in_features).transpose(0, 1)
    return layer(by_step.reshape(steps, -1, GROUPS, layer.in_features))


def _share(logits: Tensor, scene_sum: SceneSum, rest: float) -> Tensor:
    """A softmax over the streams of each scene, with `rest` added to the denominator."""
    with full_precision():
        claims = torch.exp(logits.float().clamp(-LARGEST_LOGIT, LARGEST_LOGIT))
        return claims / (scene_sum(claims.flatten(1)) + rest).reshape(-1, *map(int, logits.shape[1:]))

"""The mask network: sources, each given by its direction, compete for every time-frequency unit."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import INSTANT, SMOOTHED

GROUP, PAIR = 4, 2
"""The bands and the frames that one token stands for."""
GROUPS = BANDS // GROUP
WIDTH = 48
STATE = 32
SQUEEZED = 8
_SHARED_CUES = INSTANT.start
_MATCHES = 9
SceneSum = Callable[[Tensor], Tensor]
"""From [..., streams, n], for each stream the sum over all streams of its scene; the result may broadcast."""


class Exchange(nn.Module):
    """Lets each group of bands hear the whole spectrum, and what the other sources make of it."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.squeeze = nn.Linear(WIDTH, 2 * SQUEEZED)
        size = GROUPS * SQUEEZED
        self.spectrum = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
        self.own, self.context = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * SQUEEZED, WIDTH, bias=False)

    def forward(self, hidden: Tensor, scene_sum: SceneSum, steps: int) -> Tensor:
        """`hidden` is [steps * streams * GROUPS, WIDTH]."""
        normed = self.norm(hidden)
        across, claim = self.squeeze(normed).split(SQUEEZED, dim=-1)
        spectrum = self.spectrum(across.reshape(-1, GROUPS * SQUEEZED))
        claim = torch.relu(claim).reshape(steps, -1, GROUPS * SQUEEZED)
        others = scene_sum(claim) - claim
        inputs = torch.cat([normed, spectrum.reshape(-1, SQUEEZED), others.reshape(-1, SQUEEZED)], dim=-1)
        weights = torch.cat([self.own.weight, self.context.weight], dim=1)
        return hidden + torch.relu(functional.linear(inputs, weights, self.own.bias))


class MaskNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.ones(2, 2, 1, BANDS))
        self.shared = nn.Linear(_SHARED_CUES * PAIR * GROUP, WIDTH)
        self.own = nn.Linear(_MATCHES * PAIR * GROUP, WIDTH, bias=False)
        self.band = nn.Parameter(0.3 * torch.randn(GROUPS, WIDTH))
        self.before, self.after = Exchange(), Exchange()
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
        true_cosine, true_sine, true_level = templates.split(1, dim=1)
        matches = [true_level]
        for part, sharpness in zip((INSTANT, SMOOTHED), self.sharpness, strict=True):
            cosine, sine, level = cues[:, part].split(1, dim=1)
            alike, off_level = cosine * true_cosine + sine * true_sine, level - true_level
            fit = 2 * sharpness[0] * alike - sharpness[1] * off_level.abs()
            matches += [alike, sine * true_cosine - cosine * true_sine, off_level, 2 * _share(fit, scene_sum, rest=0.0)]
        shared = _by_group(self.shared, cues[:, :_SHARED_CUES], steps)
        hidden = shared + self.band.to(shared.dtype) + _by_group(self.own, torch.cat(matches, dim=1), steps)
        hidden = self.before(torch.relu(hidden).reshape(-1, WIDTH), scene_sum, steps)
        recalled, (short, long) = self.memory(hidden.reshape(steps, -1, WIDTH), state.reshape(2, -1, STATE).split(1))
        hidden = self.after(hidden + self.recall(recalled.reshape(-1, STATE)), scene_sum, steps)
        logits = self.out(hidden).reshape(steps, -1, GROUPS, 2, PAIR, GROUP).permute(1, 3, 0, 4, 2, 5)
        # Each unit's own share of the instant fit restores detail that a token cannot carry.
        logits = logits.reshape(-1, 2, steps * PAIR, BANDS) + self.direct * matches[4]
        return _share(logits, scene_sum, rest=1.0), torch.cat([short, long]).reshape(2, -1, GROUPS, STATE)


def _by_group(layer: nn.Linear, features: Tensor, steps: int) -> Tensor:
    """[streams, channels, frames, BANDS] through a layer on each token's values, to [steps, streams, GROUPS, WIDTH]."""
    # Moving one axis at a time is several times faster in onnxruntime than one permutation.
    paired = features.reshape(-1, steps, PAIR, BANDS).transpose(1, 2)
    by_unit = paired.reshape(-1, layer.in_features // GROUP, steps * BANDS).transpose(1, 2)
    by_step = by_unit.reshape(-1, steps, GROUPS * layer.in_features).transpose(0, 1)
    return layer(by_step.reshape(steps, -1, GROUPS, layer.in_features))


def _share(logits: Tensor, scene_sum: SceneSum, rest: float) -> Tensor:
    """A softmax over the streams of each scene, with `rest` added to the denominator."""
    with torch.autocast("cpu", enabled=False):
        claims = torch.exp(logits.float().clamp(-20, 20))
        return claims / (scene_sum(claims.flatten(1)) + rest).reshape(-1, *map(int, logits.shape[1:]))

"""The mask network: sources, each given by its direction, compete for every time-frequency unit."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import INSTANT, SMOOTHED

GROUP = 4
GROUPS = BANDS // GROUP
WIDTH = 48
STATE = 32
SQUEEZED = 8
_SHARED_CUES = INSTANT.start
_MATCHES = 9


class Exchange(nn.Module):
    """Lets each group of bands hear the whole spectrum, and what the other sources make of it."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.squeeze = nn.Linear(WIDTH, 2 * SQUEEZED)
        size = GROUPS * SQUEEZED
        self.spectrum = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
        self.own, self.context = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * SQUEEZED, WIDTH, bias=False)

    def forward(self, hidden: Tensor, rivals: Tensor, frames: int) -> Tensor:
        """`hidden` is [frames * streams * GROUPS, WIDTH]; `rivals` [streams, streams] marks the others."""
        normed = self.norm(hidden)
        across, claim = self.squeeze(normed).split(SQUEEZED, dim=-1)
        spectrum = self.spectrum(across.reshape(-1, GROUPS * SQUEEZED))
        others = rivals @ torch.relu(claim).reshape(frames, -1, GROUPS * SQUEEZED)
        inputs = torch.cat([normed, spectrum.reshape(-1, SQUEEZED), others.reshape(-1, SQUEEZED)], dim=-1)
        weights = torch.cat([self.own.weight, self.context.weight], dim=1)
        return hidden + torch.relu(functional.linear(inputs, weights, self.own.bias))


class MaskNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.ones(2, 2, 1, BANDS))
        self.shared = nn.Linear(_SHARED_CUES * GROUP, WIDTH)
        self.own = nn.Linear(_MATCHES * GROUP, WIDTH, bias=False)
        self.band = nn.Parameter(0.3 * torch.randn(GROUPS, WIDTH))
        self.before, self.after = Exchange(), Exchange()
        self.memory = nn.LSTM(WIDTH, STATE)
        self.recall = nn.Linear(STATE, WIDTH)
        self.out = nn.Linear(WIDTH, 2 * GROUP)

    def forward(self, cues: Tensor, templates: Tensor, together: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Masks [streams, 2 ears, frames, BANDS], which leave a share for the rest, and the next state.

        `cues` is [streams or 1, CUES, frames, BANDS] and `templates` [streams, 3, frames, BANDS].
        `together` [streams, streams] is 1 for streams of one scene; `state` is [2, streams, GROUPS, STATE].
        """
        frames = int(cues.shape[2])
        rivals = together - torch.eye(together.shape[0])
        true_cosine, true_sine, true_level = templates.split(1, dim=1)
        matches = [true_level]
        for part, sharpness in zip((INSTANT, SMOOTHED), self.sharpness, strict=True):
            cosine, sine, level = cues[:, part].split(1, dim=1)
            alike, off_level = cosine * true_cosine + sine * true_sine, level - true_level
            fit = 2 * sharpness[0] * alike - sharpness[1] * off_level.abs()
            matches += [alike, sine * true_cosine - cosine * true_sine, off_level, 2 * _share(fit, together, rest=0.0)]
        shared = self.shared(_grouped(cues[:, :_SHARED_CUES], frames))
        hidden = shared + self.band.to(shared.dtype) + self.own(_grouped(torch.cat(matches, dim=1), frames))
        hidden = self.before(torch.relu(hidden).reshape(-1, WIDTH), rivals, frames)
        recalled, (short, long) = self.memory(hidden.reshape(frames, -1, WIDTH), state.reshape(2, -1, STATE).split(1))
        hidden = self.after(hidden + self.recall(recalled.reshape(-1, STATE)), rivals, frames)
        logits = self.out(hidden).reshape(frames, -1, GROUPS, 2, GROUP).permute(1, 3, 0, 2, 4)
        logits = logits.reshape(-1, 2, frames, BANDS)
        return _share(logits, together, rest=1.0), torch.cat([short, long]).reshape(state.shape)


def _grouped(features: Tensor, frames: int) -> Tensor:
    """[streams, channels, frames, BANDS] to [frames, streams, GROUPS, channels * GROUP]."""
    channels = int(features.shape[1])
    by_group = features.reshape(-1, channels, frames, GROUPS, GROUP).permute(2, 0, 3, 1, 4)
    return by_group.reshape(frames, -1, GROUPS, channels * GROUP)


def _share(logits: Tensor, together: Tensor, rest: float) -> Tensor:
    """A softmax over the streams of each scene, with `rest` added to the denominator."""
    with torch.autocast("cpu", enabled=False):
        claims = torch.exp(logits.float().clamp(-20, 20))
        return claims / ((together @ claims.flatten(1)).reshape(claims.shape) + rest)

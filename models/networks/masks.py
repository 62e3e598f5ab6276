"""The mask network: sources, each given by its direction, compete for every time-frequency unit."""

import torch
from torch import Tensor, nn

from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import INSTANT, SMOOTHED

GROUP = 4
GROUPS = BANDS // GROUP
WIDTH = 48
STATE = 32
_SHARED_CUES = INSTANT.start
_MATCHES = 9


class Exchange(nn.Module):
    """Lets each group of bands hear the whole spectrum, and what the other sources make of it."""

    def __init__(self, squeezed: int = 8) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.squeeze = nn.Linear(WIDTH, 2 * squeezed)
        size = GROUPS * squeezed
        self.spectrum = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
        self.own, self.context = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * squeezed, WIDTH, bias=False)

    def forward(self, hidden: Tensor, rivals: Tensor) -> Tensor:
        """`hidden` is [frames, streams, GROUPS, WIDTH]; `rivals` [streams, streams] marks the others."""
        normed = self.norm(hidden)
        across, claim = self.squeeze(normed).chunk(2, dim=-1)
        spectrum = self.spectrum(across.flatten(2)).reshape(across.shape)
        others = (rivals @ torch.relu(claim).flatten(2)).reshape(across.shape)
        return hidden + torch.relu(self.own(normed) + self.context(torch.cat([spectrum, others], dim=-1)))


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
        frames = cues.shape[2]
        rivals = together - torch.eye(together.shape[0])
        matches = [templates[:, 2]]
        for part, sharpness in zip((INSTANT, SMOOTHED), self.sharpness, strict=True):
            cosine, sine, level = cues[:, part].unbind(1)
            alike = cosine * templates[:, 0] + sine * templates[:, 1]
            off_level = level - templates[:, 2]
            fit = 2 * sharpness[0] * alike - sharpness[1] * off_level.abs()
            ahead = sine * templates[:, 0] - cosine * templates[:, 1]
            matches += [alike, ahead, off_level, 2 * _share(fit, together, rest=0.0)]
        hidden = self.shared(_grouped(cues[:, :_SHARED_CUES])) + self.own(_grouped(torch.stack(matches, dim=1)))
        hidden = self.before(torch.relu(hidden + self.band.to(hidden.dtype)), rivals)
        recalled, (short, long) = self.memory(hidden.flatten(1, 2), state.flatten(1, 2).chunk(2))
        hidden = self.after(hidden + self.recall(recalled).reshape(hidden.shape), rivals)
        logits = self.out(hidden).reshape(frames, -1, GROUPS, 2, GROUP).permute(1, 3, 0, 2, 4).flatten(3)
        return _share(logits, together, rest=1.0), torch.cat([short, long]).reshape(state.shape)


def _grouped(features: Tensor) -> Tensor:
    """[streams, channels, frames, BANDS] to [frames, streams, GROUPS, channels * GROUP]."""
    channels, frames = features.shape[1:3]
    return features.reshape(-1, channels, frames, GROUPS, GROUP).permute(2, 0, 3, 1, 4).flatten(3)


def _share(logits: Tensor, together: Tensor, rest: float) -> Tensor:
    """A softmax over the streams of each scene, with `rest` added to the denominator."""
    with torch.autocast("cpu", enabled=False):
        claims = torch.exp(logits.float().clamp(-20, 20))
        return claims / ((together @ claims.flatten(1)).reshape(claims.shape) + rest)

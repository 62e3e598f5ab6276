"""The network of live extraction: it corrects the blackboard's masks for one class, without looking ahead.

It has the layout of a TF-GridNet, but is far lighter. The network of Wu and Wang (2025) is in `gridnet`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.audio.stft import BINS
from casa.conventions import FRAMES
from casa.knowledge_sources.front_end.bands import BAND_OF_BIN
from casa.knowledge_sources.segregation.extractor import HINT_MAPS, HINT_SCORES
from casa.models.networks.shapes import ExtractorShape

_FEATURES = 4 + HINT_MAPS


class _Attention(nn.Module):
    """Each frame attends to the last FRAMES frames, with all their frequencies as one vector."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.query, self.key = nn.Linear(width, 4 * heads), nn.Linear(width, 4 * heads)
        self.value, self.out = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, known: Tensor) -> Tensor:
        """From [batch, tokens, FRAMES + frames, width], for all but the first FRAMES frames."""
        known = self.norm(known)
        tokens, length = known.shape[1:3]

        def by_head(values: Tensor) -> Tensor:
            return (
                values.reshape(-1, tokens, length, self.heads, values.shape[-1] // self.heads)
                .permute(0, 3, 2, 1, 4)
                .flatten(3)
            )

        age = torch.arange(FRAMES, length)[:, None] - torch.arange(length)
        query, key, value = (by_head(layer(known)) for layer in (self.query, self.key, self.value))
        heard = functional.scaled_dot_product_attention(query[:, :, FRAMES:], key, value, (age >= 0) & (age < FRAMES))
        heard = heard.reshape(-1, self.heads, length - FRAMES, tokens, known.shape[-1] // self.heads)
        return self.out(heard.permute(0, 3, 2, 1, 4).flatten(3))


class _GridBlock(nn.Module):
    """A bidirectional LSTM across frequency, a forward one across time, and optionally attention."""

    def __init__(self, shape: ExtractorShape) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(shape.width) for _ in range(2))
        self.across = nn.LSTM(shape.width, shape.frequency_units, batch_first=True, bidirectional=True)
        self.across_out = nn.Linear(2 * shape.frequency_units, shape.width)
        self.along = nn.LSTM(shape.width, shape.time_units, batch_first=True)
        self.along_out = nn.Linear(shape.time_units, shape.width)
        self.attention = _Attention(shape.width, shape.attention_heads) if shape.attention_heads else None
        self.state_sizes = [shape.time_units, shape.time_units] + [FRAMES * shape.width] * bool(self.attention)

    def forward(self, grid: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`grid` is [batch, tokens, frames, width] and `state` [batch, tokens, values]."""
        tokens, frames, width = grid.shape[1:]
        across = self.across(self.norms[0](grid).transpose(1, 2).reshape(-1, tokens, width))[0]
        grid = grid + self.across_out(across).reshape(-1, frames, tokens, width).transpose(1, 2)
        short, long, *past = state.flatten(0, 1)[None].split(self.state_sizes, dim=-1)
        along, states = self.along(self.norms[1](grid).flatten(0, 1), (short.contiguous(), long.contiguous()))
        grid, states = grid + self.along_out(along).reshape(grid.shape), list(states)
        if self.attention:
            known = torch.cat([past[0].reshape(-1, tokens, FRAMES, width), grid], dim=2)
            states.append(known[:, :, -FRAMES:].reshape(past[0].shape))
            grid = grid + self.attention(known)
        return grid, torch.cat(states, dim=-1).reshape(state.shape)


class ExtractorNetwork(nn.Module):
    band_of_bin: Tensor

    def __init__(self, classes: int, shape: ExtractorShape) -> None:
        super().__init__()
        self.register_buffer("band_of_bin", torch.tensor(BAND_OF_BIN[1:]), persistent=False)
        self.shape, self.groups = shape, (BINS - 1) // shape.bins_a_token
        self.encode = nn.Linear(_FEATURES * shape.bins_a_token, shape.width)
        self.position = nn.Parameter(0.3 * torch.randn(self.groups, 1, shape.width))
        self.label, self.scores = (nn.Embedding(classes, shape.embedding), nn.Linear(HINT_SCORES, shape.embedding))
        self.condition = nn.Sequential(nn.Linear(shape.embedding, shape.width), nn.ReLU())
        self.join = nn.Linear(shape.width * (2 if shape.concatenate == "features" else 1), shape.width)
        self.blocks = nn.ModuleList(_GridBlock(shape) for _ in range(shape.blocks))
        self.decode = nn.Linear(shape.width, 2 * shape.bins_a_token)
        with torch.no_grad():  # it starts as the plain masks
            self.decode.weight *= 0.02
            self.decode.bias.zero_()

    def initial_state(self, batch: int) -> Tensor:
        tokens = self.groups + (self.shape.concatenate == "frequency")
        return torch.zeros(batch, len(self.blocks), tokens, sum(self.blocks[0].state_sizes))  # type: ignore[arg-type]

    def forward(
        self, spectra: Tensor, hints: Tensor, scores: Tensor, label: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Gains [batch, 2 ears, frames, BINS] and the next state.

        `spectra` is [batch or 1, 4, frames, BINS], `hints` [batch, HINT_MAPS, frames, BANDS], `scores`
        [batch, blocks, HINT_SCORES] and `label` [batch].
        """
        frames, size = hints.shape[2], self.shape.bins_a_token
        hints = hints.index_select(3, self.band_of_bin)
        features = torch.cat([_cues(spectra[..., 1:]).expand(hints.shape[0], -1, -1, -1), 2 * hints - 0.5], dim=1)
        tokens = features.reshape(-1, _FEATURES, frames, self.groups, size).permute(0, 3, 2, 1, 4).flatten(3)
        grid = torch.relu(self.encode(tokens) + self.position)
        wanted = self.condition(self.label(label)[:, None] + self.scores(4 * scores.sqrt() - 2))
        wanted = wanted[:, None, :, None].expand(-1, -1, -1, FRAMES, -1).flatten(2, 3).to(grid.dtype)
        if self.shape.concatenate == "features":
            grid = self.join(torch.cat([grid, wanted.expand(-1, self.groups, -1, -1)], dim=-1))
        else:
            grid = self.join(torch.cat([grid, wanted], dim=1))
        states = []
        for block, before in zip(self.blocks, state.unbind(1), strict=True):
            grid, after = block(grid, before)
            states.append(after)
        change = self.decode(grid[:, : self.groups]).reshape(-1, self.groups, frames, 2, size)
        plain = hints[:, :2].clamp(0.01, 0.99)
        gains = torch.sigmoid(torch.log(plain / (1 - plain)) + change.permute(0, 3, 2, 1, 4).flatten(3))
        return torch.cat([gains[..., :1], gains], dim=-1), torch.stack(states, dim=1)


def _cues(spectra: Tensor) -> Tensor:
    """Level, level difference and interaural phase of each bin; its own phase would be noise to a small net."""
    left_re, right_re, left_im, right_im = spectra.unbind(1)
    left, right = left_re**2 + left_im**2 + 1e-6, right_re**2 + right_im**2 + 1e-6
    scale = torch.rsqrt(left * right)
    phase = [(left_re * right_re + left_im * right_im) * scale, (left_im * right_re - left_re * right_im) * scale]
    return torch.stack([torch.log(left + right) / 3 + 1.5, torch.log(left / right) / 4, *phase], dim=1)

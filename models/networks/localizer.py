"""The localizer: every time-frequency unit votes for the directions whose head response it resembles."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.conventions import AZIMUTH_STEP, AZIMUTHS, FRAMES, MAX_SOURCES, MIRRORED
from casa.knowledge_sources.front_end.bands import BANDS
from casa.knowledge_sources.front_end.cues import CUES, INSTANT, SMOOTHED
from casa.knowledge_sources.localization.geometry import PARTS

DIRECTIONS = len(AZIMUTHS)
GROUPS = BANDS // 2
WIDE_GROUPS = 4
VOTES = 4
"""Weightings of the frames under which each group's votes are pooled."""
WIDTH = 64
STATE = 32
_SHARPNESS_OF_TERM = [0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7, 6, 7]


def _terms() -> tuple[Tensor, Tensor]:
    """The affine map from a group's cues to cosine, sine, twice the level and -1 of its bands, instant and smoothed.

    One product does this far faster than slicing and joining rows of two.
    """
    select, none = torch.eye(2 * CUES), torch.zeros(2, 2 * CUES)
    rows = [each for part in (INSTANT, SMOOTHED) for each in (select[2 * part.start : 2 * part.stop], none)]
    return torch.cat(rows) * torch.tensor([1.0, 1, 1, 1, 2, 2, 0, 0] * 2)[:, None], torch.tensor(
        ([0.0] * 6 + [-1] * 2) * 2
    )


def _neighbours(step: int) -> Tensor:
    """For each direction: itself, the directions `step` to either side, and its front-back mirror."""
    own = torch.arange(DIRECTIONS)
    sides = [(own + offset) % DIRECTIONS for offset in (0, -step, step)]
    return torch.stack([*sides, torch.tensor(MIRRORED)], dim=1).flatten()


def _mean_of_groups(hidden: Tensor, count: int) -> Tensor:
    """[batch, GROUPS, frames, channels] to [batch, count, frames, channels]; a product is faster than a mean."""
    weights = torch.eye(count).repeat_interleave(GROUPS // count, dim=1) * (count / GROUPS)
    return (weights @ hidden.flatten(2)).reshape(-1, count, *hidden.shape[2:])


def _by_frame(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A linear layer on [..., frames, channels]. onnxruntime adds a whole plane of biases faster than short rows."""
    products = functional.linear(inputs, weight)
    return products + bias.to(products.dtype).repeat(int(inputs.shape[-2]), 1)


class Voting(nn.Module):
    """Cues to pooled votes for each direction, in each part of each block."""

    terms: Tensor
    constants: Tensor
    instant_plus_smoothed: Tensor

    def __init__(self, hidden: int = 32) -> None:
        super().__init__()
        fixed = *_terms(), torch.eye(8).repeat(2, 1)
        for name, values in zip(("terms", "constants", "instant_plus_smoothed"), fixed, strict=True):
            self.register_buffer(name, values, persistent=False)
        self.first = nn.Linear(2 * CUES, hidden)
        self.band = nn.Parameter(0.3 * torch.randn(GROUPS, 1, hidden))
        self.frame = nn.Linear(hidden, hidden, bias=False)
        self.second = nn.Linear(hidden, hidden)
        # For each of a group's two bands: the sharpness in phase and in level, of instant and smoothed cues.
        self.narrow_sharpness, self.wide_sharpness = nn.Linear(hidden, 8), nn.Linear(hidden, 8)
        self.narrow_weights, self.wide_weights = nn.Linear(hidden, VOTES), nn.Linear(hidden, VOTES)
        with torch.no_grad():
            self.narrow_sharpness.bias.copy_(torch.tensor([1.0, 1, -0.5, -0.5, -1, -1, -1, -1]))
            self.wide_sharpness.bias.copy_(self.narrow_sharpness.bias - 1)

    def forward(self, cues: Tensor, keys: Tensor) -> Tensor:
        """Cues [batch, blocks, CUES, FRAMES, BANDS] to [batch, blocks, channels, PARTS * DIRECTIONS]."""
        batch, blocks = cues.shape[:2]
        frames = blocks * FRAMES
        # Moving one axis at a time is several times faster in onnxruntime than one permutation.
        units = cues.reshape(batch * blocks, CUES, FRAMES * GROUPS, 2).transpose(1, 2)
        units = units.reshape(batch, frames, GROUPS, 2 * CUES).transpose(1, 2)
        hidden = torch.relu(functional.linear(units, self.first.weight) + (self.band + self.first.bias))
        whole_frame = functional.linear(_mean_of_groups(hidden, 1), self.frame.weight, self.second.bias)
        hidden = torch.relu(functional.linear(hidden, self.second.weight) + whole_frame)
        with torch.autocast("cpu", enabled=False):
            terms = _by_frame(units, self.terms, self.constants)
        wide_queries = self._queries(terms, hidden, self.wide_sharpness)
        wide_queries = wide_queries.reshape(batch, WIDE_GROUPS, -1, frames, 8).transpose(2, 3).flatten(3)
        queries = self._queries(terms, hidden, self.narrow_sharpness)
        weights = _by_frame(hidden, self.narrow_weights.weight, self.narrow_weights.bias)
        wide_weights = self.wide_weights(_mean_of_groups(hidden, WIDE_GROUPS))
        wide_weights = torch.cat([wide_weights, wide_weights.mean(dim=1, keepdim=True)], dim=1)
        with torch.autocast("cpu", enabled=False):  # neighbouring directions' scores differ by little
            wide = wide_queries @ keys.reshape(batch, WIDE_GROUPS, -1, DIRECTIONS)
            wide = torch.cat([wide, 0.5 * wide.sum(dim=1, keepdim=True)], dim=1)
            pooled = torch.cat([self._pool(queries @ keys, weights), self._pool(wide, wide_weights)], dim=1)
        pooled = pooled.reshape(batch, -1, blocks, PARTS, VOTES, DIRECTIONS).permute(0, 2, 1, 4, 3, 5)
        return pooled.reshape(batch, blocks, -1, PARTS * DIRECTIONS)

    def _queries(self, terms: Tensor, hidden: Tensor, sharpness: nn.Linear) -> Tensor:
        """Times the keys, these give k·cos(phase - expected) - l·(level - expected)² up to a constant."""
        logs = _by_frame(hidden, sharpness.weight[_SHARPNESS_OF_TERM], sharpness.bias[_SHARPNESS_OF_TERM])
        with torch.autocast("cpu", enabled=False):
            return (terms * torch.exp(logs.float().clamp(max=4))) @ self.instant_plus_smoothed

    @staticmethod
    def _pool(scores: Tensor, log_weights: Tensor) -> Tensor:
        shape = (*scores.shape[:2], -1, FRAMES // PARTS)
        weights = torch.exp((2 * log_weights.float()).clamp(max=5)).reshape(*shape, VOTES)
        return weights.transpose(-1, -2) @ torch.softmax(scores, dim=-1).reshape(*shape, DIRECTIONS)


class Ring(nn.Module):
    """A residual convolution round the circle that also sees the mirror direction and the whole ring."""

    neighbours: Tensor

    def __init__(self, step: int) -> None:
        super().__init__()
        self.register_buffer("neighbours", _neighbours(step), persistent=False)
        self.norm = nn.LayerNorm(WIDTH)
        self.local, self.whole = nn.Linear(4 * WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, ring: Tensor) -> Tensor:
        normed = self.norm(ring)
        around = normed.index_select(1, self.neighbours).reshape(-1, DIRECTIONS, 4 * WIDTH)
        whole = functional.linear(normed.mean(dim=1, keepdim=True), self.whole.weight, self.local.bias)
        return ring + self.out(torch.relu(functional.linear(around, self.local.weight) + whole))


class LocalizerNetwork(nn.Module):
    """Votes, a ring of convolutions, and a memory that stays put in the world while the head turns."""

    neighbours: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        grid = torch.tensor(AZIMUTHS, dtype=torch.float32)
        self.register_buffer("offsets", (grid[None] - grid[:, None] + 180) % 360 - 180, persistent=False)
        self.register_buffer("neighbours", _neighbours(1), persistent=False)
        self.voting = Voting()
        self.embed = nn.Linear((GROUPS + WIDE_GROUPS + 1) * VOTES, WIDTH)
        self.position = nn.Parameter(0.1 * torch.randn(DIRECTIONS, WIDTH))
        self.head = nn.Linear(3, WIDTH, bias=False)
        self.motion = nn.Linear(4, WIDTH, bias=False)
        self.before = nn.Sequential(Ring(1), Ring(2))
        self.recall = nn.Linear(5 * STATE, WIDTH)
        self.after = nn.Sequential(Ring(1), Ring(3), nn.LayerNorm(WIDTH))
        self.remember = nn.Linear(WIDTH, 2 * STATE)
        self.evidence = nn.Linear(WIDTH, 1)
        self.count_features = nn.Linear(WIDTH, 16)
        self.count = nn.Sequential(nn.Linear(33, 64), nn.ReLU(), nn.Linear(64, MAX_SOURCES + 1))
        nn.init.constant_(self.evidence.bias, -3.5)

    def forward(
        self, cues: Tensor, rise: Tensor, turns: Tensor, keys: Tensor, traits: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of a source in each direction [batch, blocks, 72] and of each count, and the next state.

        `rise` is [batch, blocks], `turns` [batch, blocks, PARTS + 1], `state` [batch, 72, STATE], and `keys`
        and `traits` are a batch of `steering.grid_templates`.
        """
        batch, blocks = rise.shape
        steady = _rotations(-self.offsets, turns[..., :PARTS]).flatten(2, 3)
        votes = torch.log1p(self.voting(cues, keys) @ steady).transpose(-1, -2)
        speeds = torch.stack([turns[..., 0] - turns[..., PARTS - 1], turns[..., PARTS]], dim=-1).abs() / 20
        motion = torch.cat([speeds.clamp(max=2), torch.stack([rise, rise.abs()], dim=-1)], dim=-1)
        ring = self.embed(votes).float() + self.position + self.motion(motion)[:, :, None]
        ring = ring + self.head(traits)[:, None]
        ring = self.before(ring.flatten(0, 1)).reshape(batch, blocks, DIRECTIONS, WIDTH)
        outputs = []
        for heard, rotation in zip(ring.unbind(1), _rotations(self.offsets, turns[..., PARTS]).unbind(1), strict=True):
            turned = rotation @ state
            around = turned.index_select(1, self.neighbours).reshape(batch, DIRECTIONS, -1)
            # The state as it was, not turned, is what gives away noise that is fixed to the head.
            outputs.append(self.after(heard + self.recall(torch.cat([around, state], dim=-1))))
            gate, news = self.remember(outputs[-1]).float().chunk(2, dim=-1)
            state = turned + torch.sigmoid(gate) * (torch.tanh(news) - turned)
        ring = torch.stack(outputs, dim=1)
        with torch.autocast("cpu", enabled=False):
            evidence = self.evidence(ring.float())
            features, mass = self.count_features(ring.float()), torch.sigmoid(evidence).detach()
            summary = [(features * mass).sum(dim=2), features.mean(dim=2), mass.sum(dim=2)]
            return evidence[..., 0], self.count(torch.cat(summary, dim=-1)), state


def _rotations(offsets: Tensor, turns: Tensor) -> Tensor:
    """[..., 72, 72] matrices that shift a ring by so many degrees, interpolating between its directions."""
    apart = (offsets / AZIMUTH_STEP - turns[..., None, None] / AZIMUTH_STEP).abs()
    return torch.relu((apart - DIRECTIONS / 2).abs() - (DIRECTIONS / 2 - 1))

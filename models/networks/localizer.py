"""The localizer: every time-frequency unit votes for the directions whose head response it resembles.

The votes are pooled over a block, and a few layers round the circle of directions turn them into sources. The odd
reshapes and products are there because onnxruntime runs them several times faster than the plain way.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.conventions import AZIMUTH_STEP, AZIMUTHS, MAX_SOURCES, MIRRORED, wrap
from casa.knowledge_sources.localization.geometry import PARTS
from casa.models.networks.precision import full_precision
from casa.models.networks.voting import CHANNELS, Voting

DIRECTIONS = len(AZIMUTHS)
WIDTH = 64
"""The features of each direction."""
STATE = 32
"""Those that are remembered from block to block."""
TRAITS = 3
AROUND = 4
"""The directions that one direction sees: itself, one to either side, and its front-back mirror."""
COUNT_FEATURES = 16
USUAL_TURN = 20.0
"""Degrees a block."""
FASTEST_TURN = 2.0
"""In usual turns. Faster ones look alike to the network."""
FIRST_LOGIT = -3.5
"""Before training, each direction holds 1/34 of a source, so the circle holds two."""


def _around(step: int) -> Tensor:
    """[DIRECTIONS * AROUND] indices, with the neighbours `step` directions away."""
    own = torch.arange(DIRECTIONS)
    sides = [(own + offset) % DIRECTIONS for offset in (0, -step, step)]
    return torch.stack([*sides, torch.tensor(MIRRORED)], dim=1).flatten()


def _rotations(offsets: Tensor, turns: Tensor) -> Tensor:
    """[..., 72, 72] matrices that shift a ring by `turns` degrees, interpolating between its directions."""
    apart = (offsets / AZIMUTH_STEP - turns[..., None, None] / AZIMUTH_STEP).abs()
    from_the_opposite = (apart - DIRECTIONS / 2).abs()
    return torch.relu(from_the_opposite - (DIRECTIONS / 2 - 1))


def _motion(turns: Tensor, rise: Tensor) -> Tensor:
    """[batch, blocks, 4]: the head's speed within the block and since the last, and the change in level."""
    within = turns[..., 0] - turns[..., PARTS - 1]
    speeds = torch.stack([within, turns[..., PARTS]], dim=-1).abs() / USUAL_TURN
    return torch.cat([speeds.clamp(max=FASTEST_TURN), torch.stack([rise, rise.abs()], dim=-1)], dim=-1)


class Ring(nn.Module):
    """A residual convolution round the circle that also sees the mirror direction and the whole ring."""

    around: Tensor

    def __init__(self, step: int) -> None:
        super().__init__()
        self.register_buffer("around", _around(step), persistent=False)
        self.norm = nn.LayerNorm(WIDTH)
        self.local = nn.Linear(AROUND * WIDTH, WIDTH)
        self.whole = nn.Linear(WIDTH, WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, ring: Tensor) -> Tensor:
        """[batch, DIRECTIONS, WIDTH] to the same."""
        normed = self.norm(ring)
        around = normed.index_select(1, self.around).reshape(-1, DIRECTIONS, AROUND * WIDTH)
        whole = functional.linear(normed.mean(dim=1, keepdim=True), self.whole.weight, self.local.bias)
        return ring + self.out(torch.relu(functional.linear(around, self.local.weight) + whole))


class LocalizerNetwork(nn.Module):
    """Votes, a ring of convolutions, and a memory that stays put in the world while the head turns."""

    around: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        offsets = wrap(AZIMUTHS[None] - AZIMUTHS[:, None])
        self.register_buffer("offsets", torch.tensor(offsets, dtype=torch.float32), persistent=False)
        self.register_buffer("around", _around(1), persistent=False)
        self.voting = Voting()
        self.embed = nn.Linear(CHANNELS, WIDTH)
        self.position = nn.Parameter(0.1 * torch.randn(DIRECTIONS, WIDTH))
        self.head = nn.Linear(TRAITS, WIDTH, bias=False)
        self.motion = nn.Linear(4, WIDTH, bias=False)
        self.before = nn.Sequential(Ring(1), Ring(2))
        self.recall = nn.Linear((AROUND + 1) * STATE, WIDTH)
        self.after = nn.Sequential(Ring(1), Ring(3), nn.LayerNorm(WIDTH))
        self.remember = nn.Linear(WIDTH, 2 * STATE)
        self.evidence = nn.Linear(WIDTH, 1)
        self.count_features = nn.Linear(WIDTH, COUNT_FEATURES)
        self.count = nn.Sequential(
            nn.Linear(2 * COUNT_FEATURES + 1, WIDTH), nn.ReLU(), nn.Linear(WIDTH, MAX_SOURCES + 1)
        )
        nn.init.constant_(self.evidence.bias, FIRST_LOGIT)

    def forward(
        self, cues: Tensor, rise: Tensor, turns: Tensor, keys: Tensor, traits: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of a source in each direction [batch, blocks, 72] and of each count, and the next state.

        `cues` is [batch, blocks, CUES, FRAMES, BANDS], `rise` [batch, blocks], `turns` [batch, blocks, PARTS + 1] and
        `state` [batch, 72, STATE]. `keys` and `traits` are a batch of `geometry.grid_templates`.
        """
        heard = self._hear(cues, rise, turns, keys, traits)
        rotations = _rotations(self.offsets, turns[..., PARTS])
        rings = []
        for block, rotation in zip(heard.unbind(1), rotations.unbind(1), strict=True):
            ring, state = self._join_with_memory(block, state, rotation)
            rings.append(ring)
        return *self._decide(torch.stack(rings, dim=1)), state

    def _hear(self, cues: Tensor, rise: Tensor, turns: Tensor, keys: Tensor, traits: Tensor) -> Tensor:
        """[batch, blocks, DIRECTIONS, WIDTH]: what each block shows by itself, as seen from its middle."""
        to_the_middle = _rotations(-self.offsets, turns[..., :PARTS]).flatten(2, 3)
        votes = torch.log1p(self.voting(cues, keys) @ to_the_middle).transpose(-1, -2)
        of_the_head = self.position + self.head(traits)
        ring = self.embed(votes).float() + of_the_head[:, None] + self.motion(_motion(turns, rise))[:, :, None]
        return self.before(ring.flatten(0, 1)).reshape(*rise.shape, DIRECTIONS, WIDTH)

    def _join_with_memory(self, heard: Tensor, state: Tensor, rotation: Tensor) -> tuple[Tensor, Tensor]:
        """One block's ring in the light of the state, and the next state."""
        turned = rotation @ state
        around = turned.index_select(1, self.around).reshape(-1, DIRECTIONS, AROUND * STATE)
        # The state as it was, not turned, is what gives away noise that is fixed to the head.
        ring = self.after(heard + self.recall(torch.cat([around, state], dim=-1)))
        gate, news = self.remember(ring).float().chunk(2, dim=-1)
        return ring, turned + torch.sigmoid(gate) * (torch.tanh(news) - turned)

    def _decide(self, ring: Tensor) -> tuple[Tensor, Tensor]:
        with full_precision():
            evidence = self.evidence(ring.float())
            features = self.count_features(ring.float())
            mass = torch.sigmoid(evidence).detach()
            summary = [(features * mass).sum(dim=2), features.mean(dim=2), mass.sum(dim=2)]
            return evidence[..., 0], self.count(torch.cat(summary, dim=-1))

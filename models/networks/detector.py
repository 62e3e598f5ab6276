"""The detector: convolutions over one masked block, a memory across blocks, and one linear head a class."""

import torch
from torch import Tensor, nn

from casa.knowledge_sources.front_end.bands import BANDS

STATE = 192
EMBEDDING = 256
_RANGE_BELS = 6.0


def _convolution(inputs: int, outputs: int, stride: int | tuple[int, int]) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))


class _Stage(nn.Module):
    """Halves both axes, then refines."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.down, self.refine = _convolution(inputs, outputs, 2), _convolution(outputs, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        maps = torch.relu(self.down(maps))
        return torch.relu(maps + self.refine(maps))


class DetectorNetwork(nn.Module):
    def __init__(self, classes: int, kinds: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            _convolution(3, 32, (1, 2)),
            nn.ReLU(),
            _Stage(32, 48),
            _Stage(48, 96),
            _convolution(96, 96, (1, 2)),
            nn.ReLU(),
        )
        self.moment = nn.Linear(96 * BANDS // 16, 256)
        self.block = nn.Sequential(nn.Dropout(0.15), nn.Linear(2 * 256, EMBEDDING))
        self.context = nn.Linear(3, EMBEDDING, bias=False)
        self.memory = nn.GRU(EMBEDDING, STATE)
        self.recall = nn.Linear(STATE, EMBEDDING)
        self.dropout = nn.Dropout(0.15)
        self.heads = nn.Linear(EMBEDDING, classes)
        self.kinds = nn.Linear(EMBEDDING, kinds)
        nn.init.constant_(self.heads.bias, -3.0)

    def hear(self, power: Tensor, masks: Tensor, rise: Tensor) -> Tensor:
        """[n, EMBEDDING] from the mixture's power and the masks, both [n, frames, BANDS], and `rise` [n]."""
        stream = power * masks * masks
        share = stream.mean(dim=(1, 2), keepdim=True) + 1e-6
        # Beside the stream, the network sees the mixture, which tells what is absent from what is hidden.
        bels = [torch.log(each / share + 10**-_RANGE_BELS) / 4.6 + 1 for each in (stream, power)]
        maps = self.convolutions(torch.stack([*bels, masks], dim=-1).permute(0, 3, 1, 2))
        moments = torch.relu(self.moment(maps.permute(0, 2, 3, 1).flatten(2)))
        share = torch.log(share.flatten()) / 4.6
        context = torch.stack([share, rise + 0 * share, masks.mean(dim=(1, 2))], dim=-1)
        pooled = torch.cat([moments.mean(dim=1), moments.amax(dim=1)], dim=-1)
        return torch.relu(self.block(pooled) + self.context(context))

    def remember(self, heard: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings and states [blocks, streams, ...] from `heard` of that shape and a state [streams, STATE]."""
        states = self.memory(heard, state[None])[0]
        return self.dropout(torch.relu(heard + self.recall(states))), states

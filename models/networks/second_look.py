"""The second look: the first stages of a ResNet (He et al. 2016) on up to two seconds of a stream's spectrogram.

Its layers are named as in ResNet-18, so that it can start from weights that were learned on ImageNet's photographs.
Edges and textures serve in spectrograms too, and a corpus of a few hours cannot teach them as well.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from casa.knowledge_sources.identification.spectrogram import BAND_OF_FINE_BAND, FINE_BANDS

EMBEDDING = 1024
_RANGE_BELS = 4.5
"""How far under the stream's mean power the picture reaches."""
_BRIGHTNESS, _CONTRAST = 1.2, 0.35
"""They bring the natural logarithm of the power into the range of a standardised photograph."""
_SHRINKING = 16


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut) if stride > 1 else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        hidden = torch.relu(self.bn1(self.conv1(maps)))
        return torch.relu(self.bn2(self.conv2(hidden)) + self.downsample(maps))


class SecondLookNetwork(nn.Module):
    coarse_band: Tensor

    def __init__(self, classes: int, kinds: int) -> None:
        super().__init__()
        self.register_buffer("coarse_band", torch.as_tensor(BAND_OF_FINE_BAND), persistent=False)
        self.conv1 = nn.Conv2d(2, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256), _Residual(256, 256))
        self.moment = nn.Conv2d(256, EMBEDDING // 2, (1, FINE_BANDS // _SHRINKING), bias=False)
        self.moment_norm = nn.BatchNorm2d(EMBEDDING // 2)
        self.dropout = nn.Dropout(0.2)
        self.classes = nn.Linear(EMBEDDING, classes)
        self.kinds = nn.Linear(EMBEDDING, kinds)
        nn.init.constant_(self.classes.bias, -3.0)

    def embed(self, power: Tensor, gains: Tensor) -> Tensor:
        """[n, EMBEDDING] from the mixture's power [n, columns, FINE_BANDS] and a stream's gains [n, columns, BANDS]."""
        stream = power * gains.index_select(2, self.coarse_band)
        level = stream.mean(dim=(1, 2), keepdim=True) + 1e-6
        # Beside the stream, the network sees the mixture, which tells what is absent from what is hidden.
        both = torch.stack([stream / level, power / level], dim=1)
        picture = _CONTRAST * torch.log(both + 10**-_RANGE_BELS) + _BRIGHTNESS
        maps = torch.relu(self.bn1(self.conv1(picture)))
        maps = self.layer3(self.layer2(self.layer1(functional.max_pool2d(maps, 3, 2, 1))))
        moments = torch.relu(self.moment_norm(self.moment(maps))).flatten(2)
        return self.dropout(torch.cat([moments.mean(dim=2), moments.amax(dim=2)], dim=1))

    def forward(self, power: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the classes, each on its own, and of the kinds, which compete."""
        embeddings = self.embed(power, gains)
        return self.classes(embeddings), self.kinds(embeddings)

    def adopt(self, resnet: dict[str, Tensor]) -> None:
        """Take a ResNet-18's weights. The stream is seen as a grey picture, and the mixture at first not at all."""
        grey = resnet["conv1.weight"].sum(dim=1, keepdim=True)
        first = {"conv1.weight": torch.cat([grey, torch.zeros_like(grey)], dim=1)}
        trunk = [name for name in self.state_dict() if name.startswith(("conv1", "bn1", "layer"))]
        self.load_state_dict({name: resnet[name] for name in trunk} | first, strict=False)

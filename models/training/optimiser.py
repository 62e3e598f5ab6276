"""Muon for the weight matrices and AdamW for the rest, or AdamW alone."""

from typing import Any

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 60


def _as_matrix(weight: Tensor) -> Tensor:
    """A [rows, columns] view; torch's Muon takes nothing else. Convolutions are stored channels last."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).reshape(len(weight), -1)


class Optimiser:
    def __init__(self, network: nn.Module, weight_decay: float, muon: bool) -> None:
        network.to(memory_format=torch.channels_last)
        self._parameters = list(network.parameters())
        self._views, others = {}, []
        for name, parameter in network.named_parameters():
            if muon and "weight" in name and parameter.ndim > 1 and min(_as_matrix(parameter).shape) >= 16:
                self._views[parameter] = _as_matrix(parameter.data)
            else:
                others.append(parameter)
        adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0 if muon else weight_decay, fused=True)
        self._parts: list[torch.optim.Optimizer] = [adam]
        if matrices := list(self._views.values()):
            self._parts.insert(0, torch.optim.Muon(matrices, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"))

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """One update. A step whose gradient is not finite is left out."""
        loss.backward()
        if torch.isfinite(nn.utils.clip_grad_norm_(self._parameters, 2.0)):
            for parameter, view in self._views.items():
                view.grad = None if parameter.grad is None else _as_matrix(parameter.grad)
            for part in self._parts:
                part.param_groups[0]["lr"] = learning_rate
                part.step()
        for parameter in self._parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


def schedule(step: int, steps: int, decay_share: float) -> float:
    """The share of the full learning rate: a short rise, a plateau, and a linear fall."""
    return min((step + 1) / WARM_UP_STEPS, 1.0, (steps - step) / (steps * decay_share))

"""What our optimisers share: a step along a direction, with weight decay apart from it."""

from collections.abc import Iterable
from typing import Any

import torch

State = dict[str, torch.Tensor]


class Descent(torch.optim.Optimizer):
    largest_norm: float | None = None  # of all gradients together

    def __init__(self, parameters: Iterable[torch.Tensor], *, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    def direction(self, state: State, gradient: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def step(self, _closure: Any = None) -> Any:
        group = self.param_groups[0]
        if self.largest_norm:
            torch.nn.utils.clip_grad_norm_(group["params"], self.largest_norm)
        for parameter in group["params"]:
            if parameter.grad is not None:
                direction = self.direction(self.state[parameter], parameter.grad).view(parameter.shape)
                parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])

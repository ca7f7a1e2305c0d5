"""The first layer's models. Each maps scaled inputs to one row of outputs, as logarithms."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from headforge.studies.assault.fields import DEFINED

ROW = DEFINED.shape[1]


class Mlps(nn.Module):
    """Several networks of one shape, side by side: (blow, input) to (network, blow, ROW).

    Each corrects a linear map that is fitted beforehand. With no layers, that map is all.
    """

    linear: torch.Tensor

    def __init__(self, count: int, inputs: int, layers: int, neurons: int) -> None:
        super().__init__()
        self.shape: tuple[int, ...] = count, inputs, layers, neurons
        sizes = [inputs, *[neurons] * layers, ROW] if layers else []
        self.weights = nn.ParameterList(
            torch.randn(count, one, other) / math.sqrt(one) for one, other in pairwise(sizes)
        )
        self.biases = nn.ParameterList(torch.zeros(count, 1, size) for size in sizes[1:])
        self.register_buffer("linear", torch.zeros(count, inputs + 1, ROW))
        if layers:
            nn.init.zeros_(self.weights[-1])

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        values = inputs.expand(len(self.linear), -1, -1)
        # Prediction is in float32. In bfloat16, training would correct a linear map that is a few percent
        # off the one that predicts, and layers this small gain no speed from it.
        with torch.autocast(inputs.device.type, enabled=False):
            outputs = torch.baddbmm(self.linear[:, -1:], values, self.linear[:, :-1])
            for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
                values = torch.baddbmm(bias, nn.functional.silu(values) if layer else values, weight)
        return outputs + values if self.weights else outputs


class GaussianProcess(Mlps):
    """A Matérn 5/2 kernel with a length for each input, on what the linear map leaves."""

    known: torch.Tensor
    duals: torch.Tensor

    def __init__(self, inputs: int, samples: int) -> None:
        super().__init__(1, inputs, 0, 0)
        self.shape = inputs, samples
        self.log_lengths = nn.Parameter(torch.full((inputs,), math.log(inputs) / 2))
        self.log_noise = nn.Parameter(torch.tensor(-3.0))
        self.register_buffer("known", torch.zeros(samples, inputs))
        self.register_buffer("duals", torch.zeros(samples, ROW))

    def kernel(self, inputs: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        one, other = inputs / self.log_lengths.exp(), others / self.log_lengths.exp()
        squares = one.square().sum(1)[:, None] + other.square().sum(1) - 2 * one @ other.T
        apart = (5 * squares.clamp(min=1e-9)).sqrt()
        return (1 + apart + apart.square() / 3) * torch.exp(-apart)

    def factor(self, inputs: torch.Tensor) -> torch.Tensor:
        noise = (self.log_noise.exp() + 1e-4) * torch.eye(len(inputs), device=inputs.device)
        return torch.linalg.cholesky(self.kernel(inputs, inputs) + noise)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return super().forward(inputs) + self.kernel(inputs, self.known) @ self.duals


class Rows(nn.Module):
    """A model for each row of outputs: (blow, input) to (blow, output)."""

    centre: torch.Tensor
    spread: torch.Tensor

    def __init__(self, rows: list[Mlps]) -> None:
        super().__init__()
        self.rows, inputs = nn.ModuleList(rows), rows[0].linear.shape[1] - 1
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        scaled = (inputs - self.centre) / self.spread
        return torch.cat([row(scaled).mean(0) for row in self.rows], 1)[:, np.flatnonzero(DEFINED).tolist()]

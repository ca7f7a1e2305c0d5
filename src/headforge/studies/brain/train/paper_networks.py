"""The paper's transformer (TNN) and CNN. docs/brain.md lists what its text leaves open, and our choices."""

import math

import torch
from torch import nn

from headforge.studies.brain.kinematics import FRAME_S

INPUT_FRAMES, WINDOW, TASKS = 101, range(31, 91), 6
_ACCELERATION_SHARE, _INPUT_SCALE = 0.01, 0.05
_EMBEDDING = 64
# About how many floating-point operations each network spends on one frame.
FLOPS_PER_FRAME = {"tnn": 2.7e8, "cnn": 5e6}


def task_of(frame: torch.Tensor) -> torch.Tensor:
    """From 0 for 81–90 ms, back to 5 for 31–40 ms."""
    return (WINDOW[-1] - frame) // (len(WINDOW) // TASKS)


def paper_input(spin_rad_s: torch.Tensor, frame: torch.Tensor) -> torch.Tensor:
    """(batch, 612): velocity and 1% of acceleration as 6 × 101, zero after `frame`; then the task."""
    spin = nn.functional.pad(spin_rad_s.mT, (0, INPUT_FRAMES - spin_rad_s.shape[1]))  # cut, or padded
    spin_up = torch.diff(spin, prepend=spin[..., :1]) / FRAME_S
    past = torch.arange(INPUT_FRAMES, device=spin.device) <= frame[:, None, None]
    picture = torch.cat([spin, _ACCELERATION_SHARE * spin_up], 1) * past
    return torch.cat([picture.flatten(1), nn.functional.one_hot(task_of(frame), TASKS)], 1)


class _Network(nn.Module):
    exit: nn.Linear

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        picture, task = _INPUT_SCALE * inputs[:, :-TASKS], inputs[:, -TASKS:]
        return self.exit(self.features(picture, task))

    def features(self, picture: torch.Tensor, task: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError


class Tnn(_Network):
    places: torch.Tensor

    def __init__(self, modes: int) -> None:
        super().__init__()
        tokens = 6 * INPUT_FRAMES + TASKS
        angles = torch.arange(tokens)[:, None] * torch.exp(
            -math.log(1e4) * torch.arange(0, 1, 2 / _EMBEDDING)
        )
        self.register_buffer(
            "places", torch.stack([angles.sin(), angles.cos()], 2).flatten(1), persistent=False
        )
        self.embed = nn.Linear(1, _EMBEDDING, bias=False)
        self.first, self.second = (
            nn.TransformerEncoderLayer(_EMBEDDING, 1, 2 * _EMBEDDING, 0, batch_first=True) for _ in range(2)
        )
        self.project, self.exit = nn.Linear(_EMBEDDING, 1), _silent(nn.Linear(tokens + TASKS, modes))

    def features(self, picture: torch.Tensor, task: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.project(self.second(self._halfway(picture, task)))[..., 0], task], 1)

    def attention(self, inputs: torch.Tensor) -> torch.Tensor:
        """(batch, 6, 101): how much the second layer attends to each input, with the most at 1."""
        hidden = self._halfway(_INPUT_SCALE * inputs[:, :-TASKS], inputs[:, -TASKS:])
        weights = self.second.self_attn(hidden, hidden, hidden)[1].mean(1)[:, :-TASKS]
        return (weights / weights.amax(1, keepdim=True)).unflatten(1, (6, INPUT_FRAMES))

    def _halfway(self, picture: torch.Tensor, task: torch.Tensor) -> torch.Tensor:
        return self.first(self.embed(torch.cat([picture, task], 1)[..., None]) + self.places)


class Cnn(_Network):
    def __init__(self, modes: int) -> None:
        super().__init__()
        self.entry, self.task_bias = nn.Conv2d(1, 32, (3, 10), (1, 2)), nn.Linear(TASKS, 32, bias=False)
        self.middle = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(32, 32, (1, 10), (1, 2)),
            nn.ReLU(),
            nn.Conv2d(32, 32, (1, 5)),
            nn.ReLU(),
            nn.Flatten(),
        )
        self.dense, self.exit = nn.Linear(32 * 4 * 15 + TASKS, 512), _silent(nn.Linear(512, modes))

    def features(self, picture: torch.Tensor, task: torch.Tensor) -> torch.Tensor:
        hidden = (
            self.entry(picture.unflatten(1, (1, 6, INPUT_FRAMES))) + self.task_bias(task)[..., None, None]
        )
        return self.dense(torch.cat([self.middle(hidden), task], 1)).relu()


class TaskNetworks(nn.Module):
    """One network for all six tasks, or one for each."""

    def __init__(self, kind: str, strategy: str, modes: int) -> None:
        super().__init__()
        count = TASKS if strategy == "baseline" else 1
        self.networks = nn.ModuleList({"tnn": Tnn, "cnn": Cnn}[kind](modes) for _ in range(count))

    def for_task(self, task: int) -> nn.Module:
        return self.networks[task % len(self.networks)]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """For a batch of mixed tasks. With six networks, each runs on all of it."""
        if len(self.networks) == 1:
            return self.networks[0](inputs)
        return (
            torch.stack([network(inputs) for network in self.networks], 2) * inputs[:, None, -TASKS:]
        ).sum(2)


def _silent(layer: nn.Linear) -> nn.Linear:
    """Most modes are far smaller than a random layer's output."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer

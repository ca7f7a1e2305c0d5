"""The default model: damped oscillators that the head's acceleration drives, and that act on each other.

    z ← z·A + α·B + gate(z, α, ω)·C,    coefficients = exit(z, gate(z, gate(z, α, ω), α, ω))

A gate is a linear function of z and α, times a bounded one of z, α and ω. So a brain at rest stays at
rest however the head turns, and small motions are linear. It steps a millisecond at a time, for as long
as the recording lasts.
"""

import numpy as np
import torch
from torch import nn

from headforge.studies.brain.kinematics import FRAME_S, MIRRORED_SPIN
from headforge.studies.brain.train.recurrence import Recurrence, run_states

_SPIN_RAD_S, _SPIN_UP_RAD_S2, COEFFICIENT = 30.0, 4000.0, 0.05  # what counts as a size of 1
_RANGE_HZ, _DAMPING = (12, 120), (0.3, 0.9)
_RATE = 0.05  # learned terms act over some 20 frames


class ModalNet(nn.Module):
    """(impact, frame, 3) angular velocities to (impact, frame, mode) coefficients."""

    free_motion: torch.Tensor
    parity: torch.Tensor
    mirror: torch.Tensor

    def __init__(self, oscillators: int, width: int, parity: np.ndarray, symmetric: bool) -> None:
        super().__init__()
        size, self.symmetric = 2 * oscillators, symmetric
        self.register_buffer("free_motion", _damped_turns(oscillators))
        self.register_buffer("parity", torch.tensor(parity), persistent=False)
        self.register_buffer("mirror", torch.tensor(MIRRORED_SPIN).float(), persistent=False)
        self.push, self.coupling = nn.Linear(3, size, bias=False), nn.Linear(size + width, size, bias=False)
        self.inner, self.middle = _Gate(size, width), _Gate(size, width)
        self.outer = _Gate(size + width, 2 * width)
        self.exit = nn.Linear(size + 2 * width, len(parity), bias=False)
        nn.init.normal_(self.push.weight, std=2)
        nn.init.zeros_(self.coupling.weight)
        nn.init.zeros_(self.exit.weight)

    @property
    def state_size(self) -> int:
        return len(self.free_motion) * (1 + self.symmetric)

    def forward(self, spin_rad_s: torch.Tensor) -> torch.Tensor:
        """Training sees half the impacts in the mirror. Predictions average both views."""
        before = torch.cat([spin_rad_s[:, :1], spin_rad_s[:, :-1]], 1).transpose(0, 1)
        now = spin_rad_s.transpose(0, 1)
        if not self.training:
            return self.advance(before, now, now.new_zeros(now.shape[1], self.state_size))[1].transpose(0, 1)
        flipped = (torch.rand(now.shape[1], 1) < 0.5 * self.symmetric).to(now.device)
        signs, rest = torch.where(flipped, self.mirror, 1), now.new_zeros(now.shape[1], len(self.free_motion))
        coefficients = self._one_view(signs * before, signs * now, rest)[1]
        return (coefficients * torch.where(flipped, self.parity, 1)).transpose(0, 1)

    def advance(
        self, before: torch.Tensor, now: torch.Tensor, state: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The last state and all coefficients, from the (frame, impact, 3) spins at each frame's ends."""
        if not self.symmetric:
            return self._one_view(before, now, state)
        before, now = (torch.cat([spin, self.mirror * spin], 1) for spin in (before, now))
        state, both = self._one_view(before, now, torch.cat(state.chunk(2, 1)))
        count = both.shape[1] // 2
        mean = (both[:, :count] + self.parity * both[:, count:]) / 2
        return torch.cat([state[:count], state[count:]], 1), mean

    def _one_view(
        self, before: torch.Tensor, now: torch.Tensor, state: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.features(before, now, state)
        return features[-1, :, : state.shape[1]], COEFFICIENT * self.exit(features)

    def features(self, before: torch.Tensor, now: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """What the coefficients are linear in. The state comes first."""
        spin, spin_up = (before + now) / (2 * _SPIN_RAD_S), (now - before) / (FRAME_S * _SPIN_UP_RAD_S2)
        size, coupling = len(self.free_motion), _RATE * self.coupling.weight.T
        drives = torch.cat([_RATE * self.push(spin_up), *self.inner.drives(spin, spin_up)], 2)
        gate = (layer.weight.T[:size] for layer in (self.inner.value, self.inner.opening))
        by_state = torch.cat([self.free_motion + coupling[:size], *gate], 1)
        with torch.autocast(now.device.type, enabled=False):  # round-off would build up from frame to frame
            recur = Recurrence.apply if torch.is_grad_enabled() and self.training else run_states
            states = recur(drives.float(), by_state, coupling[size:], state)
        hidden = torch.cat([states, self.middle(states, spin, spin_up)], 2)
        return torch.cat([states, self.outer(hidden, spin, spin_up)], 2)


class OneFrame(nn.Module):
    """(spin before, spin now, state) to (state, coefficients), for runtimes that do their own looping."""

    def __init__(self, network: ModalNet) -> None:
        super().__init__()
        self.network = network
        self.eval()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        state, coefficients = self.network.advance(inputs[None, :, :3], inputs[None, :, 3:6], inputs[:, 6:])
        return torch.cat([state, coefficients[0]], 1)


class _Gate(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.value, self.opening = nn.Linear(size + 3, width, bias=False), nn.Linear(size + 6, width)
        nn.init.normal_(self.opening.bias, std=0.7)

    def forward(self, state: torch.Tensor, spin: torch.Tensor, spin_up: torch.Tensor) -> torch.Tensor:
        return (
            self.value(torch.cat([state, spin_up], 2))
            * self.opening(torch.cat([state, spin_up, spin], 2)).tanh()
        )

    def drives(self, spin: torch.Tensor, spin_up: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The parts of both factors that do not depend on the state."""
        opening = torch.cat([spin_up, spin], 2) @ self.opening.weight.T[-6:] + self.opening.bias
        return spin_up @ self.value.weight.T[-3:], opening


def _damped_turns(count: int) -> torch.Tensor:
    """One frame of free motion of `count` oscillators."""
    rates = 2 * np.pi * FRAME_S * torch.tensor(np.geomspace(*_RANGE_HZ, count)).float()
    damping = torch.empty(count).uniform_(*_DAMPING)
    poles = torch.exp(rates * torch.complex(-damping, (1 - damping**2).sqrt()))
    return torch.block_diag(
        *(torch.tensor([[pole.real, pole.imag], [-pole.imag, pole.real]]) for pole in poles)
    )

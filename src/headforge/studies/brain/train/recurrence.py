"""z ← linear + (value × tanh(opening))·by_gate, where the three parts are drive + z·by_state."""

from typing import Any

import torch


def run_states(
    drives: torch.Tensor, by_state: torch.Tensor, by_gate: torch.Tensor, state: torch.Tensor
) -> torch.Tensor:
    parts, states = [by_gate.shape[1], len(by_gate), len(by_gate)], []
    for drive in drives:
        linear, value, opening = torch.addmm(drive, state, by_state).split(parts, 1)
        states.append(state := torch.addmm(linear, value * opening.tanh(), by_gate))
    return torch.stack(states)


class Recurrence(torch.autograd.Function):
    """`run_states`, with the weights' gradients taken once for all frames, not once in each."""

    @staticmethod
    def forward(context: Any, *inputs: torch.Tensor) -> torch.Tensor:
        states = run_states(*inputs)
        context.save_for_backward(*inputs, states)
        return states

    @staticmethod
    def backward(context: Any, *outer: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        drives, by_state, by_gate, first, states = context.saved_tensors
        earlier, (width, size) = torch.cat([first[None], states[:-1]]), by_gate.shape
        value, opening = (drives[..., size:] + earlier @ by_state[:, size:]).chunk(2, 2)
        opening = opening.tanh()
        slopes = torch.stack([opening, value * (1 - opening.square())], 2)
        pulls, later = torch.empty_like(drives), torch.zeros_like(drives[0])
        linear, gates = pulls[..., :size], pulls[..., size:].unflatten(2, (2, width))
        for frame in reversed(range(len(drives))):
            linear[frame] = pull = torch.addmm(outer[0][frame], later, by_state.T)
            torch.mul((pull @ by_gate.T)[:, None], slopes[frame], out=gates[frame])
            later = pulls[frame]
        by_frame = earlier.flatten(0, 1).T @ pulls.flatten(0, 1)
        return pulls, by_frame, (value * opening).flatten(0, 1).T @ linear.flatten(0, 1), None

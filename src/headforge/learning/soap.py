"""SOAP: Adam in the eigenbasis of each weight matrix's gradients (Vyas et al., 2024).

On small regression networks, whose inputs are strongly correlated, it can reach a lower error than
Adam in the same time.
"""

import torch

from headforge.learning.descent import Descent, State

_MOMENTUM, _MEMORY, _REFRESH_STEPS = 0.95, 0.99, 40


class Soap(Descent):
    largest_norm = 1.0

    def direction(self, state: State, gradient: torch.Tensor) -> torch.Tensor:
        return _direction(state, gradient.reshape(len(gradient), -1))


def _direction(state: State, gradient: torch.Tensor) -> torch.Tensor:
    if not state:
        state |= {
            "step": torch.zeros(()),
            "mean": torch.zeros_like(gradient),
            "square": torch.zeros_like(gradient),
        }
        for side, size in zip(("rows", "columns"), gradient.shape, strict=True):
            state |= {side: gradient.new_zeros(size, size), f"{side}_basis": torch.eye(size).to(gradient)}
    step = int(state["step"].add_(1))
    if step % 2:  # every other gradient is enough to estimate them
        state["rows"].addmm_(gradient, gradient.T, beta=_MEMORY, alpha=1 - _MEMORY)
        state["columns"].addmm_(gradient.T, gradient, beta=_MEMORY, alpha=1 - _MEMORY)
    if step % _REFRESH_STEPS == 1 or step in (5, 15):
        _refresh(state)
    left, right = state["rows_basis"], state["columns_basis"]
    turned = left.T @ gradient @ right
    mean = state["mean"].lerp_(turned, 1 - _MOMENTUM) / (1 - _MOMENTUM**step)
    square = state["square"].lerp_(turned.square(), 1 - _MEMORY) / (1 - _MEMORY**step)
    return left @ (mean / (square.sqrt() + 1e-12)) @ right.T


def _eigenvectors(covariance: torch.Tensor) -> torch.Tensor:
    """On the CPU: early covariances are rank-deficient, and cuSOLVER can fail on those in float32."""
    scaled = covariance.cpu()
    scaled = scaled / (scaled.trace() + 1e-30)
    vectors = torch.linalg.eigh(scaled + 1e-9 * torch.eye(len(scaled)))[1]
    return vectors.contiguous().to(covariance.device)


def _refresh(state: State) -> None:
    """New eigenbases, with both moments carried into them."""
    turns = []
    for side in ("rows", "columns"):
        basis = _eigenvectors(state[side])
        turns.append(basis.T @ state[f"{side}_basis"])
        state[f"{side}_basis"] = basis
    state["mean"] = turns[0] @ state["mean"] @ turns[1].T
    state["square"] = turns[0].square() @ state["square"] @ turns[1].square().T

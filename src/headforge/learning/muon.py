"""Muon: each weight matrix moves along its momentum, orthogonalised (Jordan et al., 2024).

It gets a convolutional network much further than Adam does in a few thousand steps, and costs little
where SOAP's bases would be large.
"""

import torch

from headforge.learning.descent import Descent, State

_MOMENTUM, _MEMORY = 0.9, 0.99
_NEWTON_SCHULZ, _ROUNDS = (3.4445, -4.775, 2.0315), 5
_STEP_RMS = 0.2  # about Adam's, so that both take one learning rate


class Muon(Descent):
    """Vectors, and convolutions of one voxel, take Adam's step."""

    def direction(self, state: State, gradient: torch.Tensor) -> torch.Tensor:
        if not state:
            state |= {
                "step": torch.zeros(()),
                "mean": torch.zeros_like(gradient),
                "square": torch.zeros_like(gradient),
            }
        step, mean = int(state["step"].add_(1)), state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        if gradient.ndim < 2 or gradient.shape[-1] == 1:
            square = state["square"].lerp_(gradient.square(), 1 - _MEMORY) / (1 - _MEMORY**step)
            return mean / (1 - _MOMENTUM**step) / (square.sqrt() + 1e-8)
        matrix, (a, b, c) = gradient.lerp(mean, _MOMENTUM).flatten(1), _NEWTON_SCHULZ
        matrix = matrix / (matrix.norm() + 1e-12)
        for _ in range(_ROUNDS):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
        return _STEP_RMS * max(matrix.shape) ** 0.5 * matrix

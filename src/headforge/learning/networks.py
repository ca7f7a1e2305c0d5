"""A network's weights as stored arrays, and running it on many samples."""

from collections.abc import Callable

import numpy as np
import torch


def weights_of(network: torch.nn.Module, prefix: str = "network") -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": value.numpy() for name, value in network.state_dict().items()}


def load_weights(network: torch.nn.Module, arrays: dict[str, np.ndarray], prefix: str = "network") -> None:
    network.load_state_dict(
        {name: torch.from_numpy(arrays[f"{prefix}.{name}"]) for name in network.state_dict()}
    )
    network.eval()


@torch.no_grad()
def in_batches(network: Callable[[torch.Tensor], torch.Tensor], samples: np.ndarray, size: int) -> np.ndarray:
    """In float32, whatever type the samples are kept in."""
    batches = (samples[first : first + size] for first in range(0, len(samples), size))
    return np.concatenate([network(torch.tensor(batch).float()) for batch in batches])

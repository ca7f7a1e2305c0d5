"""A network's weights as stored arrays, and running it on many samples on the CPU or a GPU."""

from collections.abc import Callable

import numpy as np
import torch

from headforge.learning.device_request import requested_device
from headforge.learning.devices import CPU, describe_device, find_device, full_precision
from headforge.progress import log

# A CPU needs some seconds for this many floating-point operations, which is what starting CUDA costs.
FLOPS_WORTH_A_GPU = 1e12


def weights_of(network: torch.nn.Module, prefix: str = "network") -> dict[str, np.ndarray]:
    """A network's parameters and buffers as arrays to store.

    Parameters
    ----------
    network
        On any device.
    prefix
        What each array's name starts with, which tells a model's networks apart.
    """
    return {f"{prefix}.{name}": value.cpu().numpy() for name, value in network.state_dict().items()}


def load_weights(network: torch.nn.Module, arrays: dict[str, np.ndarray], prefix: str = "network") -> None:
    """Give a network its stored weights, and put it in evaluation mode.

    Parameters
    ----------
    network
        On any device, where it stays.
    arrays
        A model's arrays, as `weights_of` names them.
    prefix
        The one that `weights_of` was given.
    """
    network.load_state_dict(
        {name: torch.from_numpy(arrays[f"{prefix}.{name}"]) for name in network.state_dict()}
    )
    network.eval()


@torch.no_grad()
def in_batches(
    network: Callable[[torch.Tensor], torch.Tensor],
    samples: np.ndarray,
    size: int,
    device: torch.device = CPU,
) -> np.ndarray:
    """Run a network on many samples, in float32 whatever type they are kept in.

    Parameters
    ----------
    network
        A network, or a function that calls one.
    samples
        One row for each sample.
    size
        How many samples go through at once.
    device
        Where the network's weights are.

    Returns
    -------
    np.ndarray
        The network's output, with one row for each sample.
    """
    outputs = []
    with full_precision(device):
        for first in range(0, len(samples), size):
            batch = torch.tensor(samples[first : first + size]).to(device).float()
            outputs.append(network(batch).cpu().numpy())
    # One batch can be a whole head's logits, which are too large to copy for nothing.
    return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)


class NetworkPlacement:
    """Keeps a trained network on the CPU until it has been given enough work to repay starting a GPU.

    The work is counted, not timed, so that the same command always rounds in the same way.
    Inside `predicting_on("cpu")` the network never moves, and inside `predicting_on("cuda")` it always does.

    Parameters
    ----------
    network
        On the CPU. It is moved in place.
    """

    def __init__(self, network: torch.nn.Module) -> None:
        self._network = network
        self._request = requested_device()
        self._flops = 0.0
        self._device: torch.device | None = None

    def device_for(self, flops: float) -> torch.device:
        """Announce work, and move the network if it is now worth it.

        Parameters
        ----------
        flops
            About how many floating-point operations the work takes.
            Give 0 for a network that is too small ever to gain from a GPU.

        Returns
        -------
        torch.device
            Where the network is now, and so where its inputs must go.
        """
        if self._device is not None:
            return self._device
        self._flops += flops
        if self._request == "auto" and self._flops < FLOPS_WORTH_A_GPU:
            return CPU
        device = find_device(self._request)
        if device != CPU:
            log.info("%s predicts on %s.", type(self._network).__name__, describe_device(device))
            self._network.to(device)
        self._device = device
        return device

"""All that a training needs to go on after any epoch, in one safetensors file."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from headforge.errors import InputError
from headforge.files import remove_partials, write_atomically
from headforge.learning.history import History

CHECKPOINT_FILE = "checkpoint.safetensors"


def write_checkpoint(
    path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer, best: dict, history: History
) -> None:
    sections = {"now": network.state_dict(), "best": best, **optimiser.state_dict()["state"]}
    tensors = {
        f"{section}/{name}": value.cpu().contiguous()
        for section, values in sections.items()
        for name, value in values.items()
    }
    remove_partials(path.parent)
    write_atomically(path, save(tensors, {"history": json.dumps(history)}))


def restore_checkpoint(
    path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[History, dict]:
    if not path.exists():
        return [], {}
    sections: dict[str, dict[str, torch.Tensor]] = {}
    try:
        with safe_open(path, "pt") as checkpoint:
            history = json.loads(checkpoint.metadata()["history"])
            for key in checkpoint.keys():  # noqa: SIM118 (it is no dict)
                section, name = key.split("/")
                sections.setdefault(section, {})[name] = checkpoint.get_tensor(key).clone()
    except SafetensorError:
        raise InputError(f"{path} is damaged. Delete it to train from the start.") from None
    network.load_state_dict(sections.pop("now"))
    best = sections.pop("best")
    parameters = list(network.parameters())
    state = {
        int(index): {name: _laid_out_like(parameters[int(index)], value) for name, value in values.items()}
        for index, values in sections.items()
    }
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return history, best


def _laid_out_like(parameter: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Adam's fused kernel pairs a moment with its parameter by position in memory."""
    return torch.empty_like(parameter).copy_(value) if value.shape == parameter.shape else value

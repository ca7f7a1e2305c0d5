"""All that a training needs to go on after any epoch, in one safetensors file."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from headforge.errors import InputError
from headforge.files import remove_partials, write_atomically
from headforge.learning.history import History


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
    history_text = json.dumps(history)
    write_atomically(
        path, save(tensors, {"history": history_text, "sha256": _checksum(tensors, history_text)})
    )


def restore_checkpoint(
    path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[History, dict]:
    if not path.exists():
        return [], {}
    tensors, history = _read(path)
    sections: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in tensors.items():
        section, name = key.split("/")
        sections.setdefault(section, {})[name] = value
    network.load_state_dict(sections.pop("now"))
    best = sections.pop("best")
    parameters = list(network.parameters())
    state = {
        int(index): {name: _laid_out_like(parameters[int(index)], value) for name, value in values.items()}
        for index, values in sections.items()
    }
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return history, best


def _read(path: Path) -> tuple[dict[str, torch.Tensor], History]:
    with suppress(SafetensorError, KeyError), safe_open(path, "pt") as checkpoint:
        notes = checkpoint.metadata() or {}
        tensors = {key: checkpoint.get_tensor(key).clone() for key in checkpoint.keys()}  # noqa: SIM118 (no dict)
        if _checksum(tensors, notes["history"]) == notes["sha256"]:
            return tensors, json.loads(notes["history"])
    raise InputError(f"{path} is damaged, or has no checksum. Delete it to train from the start.")


def _checksum(tensors: dict[str, torch.Tensor], history_text: str) -> str:
    digest = hashlib.sha256(history_text.encode())
    for key, value in sorted(tensors.items()):
        digest.update(f"{key} {value.dtype} {list(value.shape)}".encode())
        digest.update(value.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _laid_out_like(parameter: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Adam's fused kernel pairs a moment with its parameter by position in memory."""
    return torch.empty_like(parameter).copy_(value) if value.shape == parameter.shape else value

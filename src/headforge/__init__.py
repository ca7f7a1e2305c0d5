"""Labelled synthetic data, and the matching models, for studies of the human head."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `headforge --help` loads neither numpy nor torch.
_PUBLIC = {
    "InputError": "errors",
    "doctor": "health",
    "evaluate": "workflow",
    "export": "workflow",
    "inspect": "workflow",
    "open_dataset": "datasets.dataset",
    "run": "workflow",
    "synth": "workflow",
    "train": "workflow",
}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'headforge' has no attribute {name!r}")
    return getattr(import_module(f"headforge.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return [*_PUBLIC, "__version__"]

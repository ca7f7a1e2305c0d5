"""The device that the user asked for. This module does not import torch, which some models never need."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from headforge.errors import InputError

_requested: ContextVar[str] = ContextVar("requested_device", default="auto")


def check_device_name(name: str) -> None:
    """Refuse anything but the three values of `--device`.

    Parameters
    ----------
    name
        What the user gave.
    """
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"--device {name}: choose auto, cpu or cuda.")


@contextmanager
def predicting_on(name: str) -> Iterator[None]:
    """Choose the device of every stored model that is loaded inside the `with` block.

    Parameters
    ----------
    name
        `cpu`, `cuda`, or `auto`, which takes a GPU only for work that repays starting it.
    """
    check_device_name(name)
    token = _requested.set(name)
    try:
        yield
    finally:
        _requested.reset(token)


def requested_device() -> str:
    """The name given to the innermost `predicting_on` block, or `auto` outside any."""
    return _requested.get()

"""Choosing between the CPU and a GPU, and the floating-point precision that is used there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch

from headforge.errors import InputError
from headforge.learning import ranks
from headforge.learning.device_request import check_device_name
from headforge.progress import log

CPU = torch.device("cpu")
_precision_lock = RLock()


def find_device(name: str) -> torch.device:
    """The device that a value of `--device` stands for on this machine.

    Parameters
    ----------
    name
        `cpu`, `cuda`, or `auto`, which is the GPU if torch can use one and the CPU otherwise.

    Raises
    ------
    InputError
        If `cuda` is asked for, and there is no GPU or this build of torch has no kernels for it.
    """
    check_device_name(name)
    if name == "cpu":
        return CPU
    if not torch.cuda.is_available():
        if name == "cuda":
            raise InputError("--device cuda: torch finds no GPU. Use --device cpu.")
        return CPU
    fault = _missing_kernels()
    if fault is None:
        return torch.device("cuda")
    if name == "cuda":
        raise InputError(f"--device cuda: {fault} Install a build that has them, or use --device cpu.")
    log.warning("%s The CPU is used instead.", fault)
    return CPU


def choose_device(name: str) -> torch.device:
    """The device to train on. Under `torchrun`, this process also takes its GPU and joins the others.

    Parameters
    ----------
    name
        `auto`, `cpu` or `cuda`, as for `find_device`.
    """
    device = find_device(name)
    ranks.join(device)
    return device


def describe_device(device: torch.device) -> str:
    """A name for logs and stored models.

    Parameters
    ----------
    device
        The CPU or a GPU.

    Returns
    -------
    str
        `cpu`, or `cuda` with the card's name in brackets.
    """
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return device.type


def mixed_precision(device: torch.device) -> torch.autocast:
    """The context for a forward pass in training: bfloat16 on a GPU that has it, and float32 elsewhere.

    Parameters
    ----------
    device
        Where the network is.
    """
    # Half precision pays on tensor cores; hardware without them emulates it slowly.
    is_native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda", torch.bfloat16, enabled=is_native)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """The context for a prediction, in which a GPU rounds as finely as the CPU does.

    By default cuDNN rounds a convolution's inputs to TensorFloat-32, which keeps three decimal digits.

    Parameters
    ----------
    device
        Where the network is.
    """
    if device.type != "cuda":
        yield
        return
    # The setting belongs to the whole process, so threads take turns.
    with _precision_lock:
        convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
        before = convolutions.fp32_precision
        convolutions.fp32_precision = "ieee"
        try:
            yield
        finally:
            convolutions.fp32_precision = before


def _missing_kernels() -> str | None:
    """Found without running a kernel, so that a process which only plans the work takes no GPU memory."""
    # A ROCm build names its architectures otherwise, and is taken on trust.
    targets = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    if not targets:
        return None
    major, minor = torch.cuda.get_device_capability()
    for kind, number in targets:
        built_for = divmod(int(number), 10)
        # Machine code (sm) runs within its own major version; PTX (compute) runs on every later GPU.
        if built_for <= (major, minor) and (kind == "compute" or built_for[0] == major):
            return None
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()} "
        f"(sm_{major}{minor}), only for {', '.join(torch.cuda.get_arch_list())}."
    )

"""Training on several processes under `torchrun`. Started any other way, there is one."""

import atexit
import os
from collections.abc import Callable, Iterable
from functools import cache

import torch
from torch import distributed

from headforge.errors import InputError
from headforge.torchrun import RANK, RANKS


@cache
def join(device: torch.device) -> None:
    if RANKS > 1 and not distributed.is_initialized():
        if device.type == "cuda":
            _take_own_gpu()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)


def _take_own_gpu() -> None:
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", RANKS))
    gpus = torch.cuda.device_count()
    # Every process on the node refuses, so that none is left waiting for the others.
    if processes > gpus:
        raise InputError(
            f"torchrun started {processes} processes on this node, but each needs a GPU of its own "
            f"and torch finds {gpus}. Use --nproc-per-node {gpus}, or --device cpu."
        )
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))


def once(action: Callable[..., object], *arguments: object) -> None:
    """The first process does it, after all have come this far and before any goes on."""
    add_up([torch.zeros(1)])
    if RANK == 0:
        action(*arguments)
    add_up([torch.zeros(1)])


def add_up(tensors: Iterable[torch.Tensor]) -> None:
    """Replace each tensor by its sum over the processes."""
    _exchange(tensors, distributed.all_reduce)


def take_from_first(tensors: Iterable[torch.Tensor]) -> None:
    _exchange(tensors, lambda flat: distributed.broadcast(flat, 0))


@torch.no_grad()
def _exchange(tensors: Iterable[torch.Tensor], collective: Callable[[torch.Tensor], object]) -> None:
    if RANKS > 1 and (tensors := [tensor for tensor in tensors if tensor.is_floating_point()]):
        collective(flat := torch.cat([tensor.flatten() for tensor in tensors]))
        for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))

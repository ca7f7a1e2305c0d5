"""CUDA tensors without a GPU. They have a shape, a type and a device, but no values.

An operation that mixes them with CPU tensors fails as it does on a GPU, and so does `numpy()`.
"""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch.autograd.function import BackwardCFunction
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda")


class _RealOnTheCpu(TorchDispatchMode):
    """Step counters and coin tosses are CPU tensors whose values are read, so they must stay real."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, _types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves = tree_leaves((args, kwargs))
        if not any(_is_fake_or_names_cuda(leaf) for leaf in leaves):
            with unset_fake_temporarily():
                return operation(*args, **kwargs)
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        if tensors and operation.namespace == "aten":
            self.calls.append((operation.overloadpacket.__name__, tensors[0]))
        return operation(*args, **kwargs)


def _is_fake_or_names_cuda(argument):
    return isinstance(argument, FakeTensor) or (
        isinstance(argument, torch.device) and argument.type == "cuda"
    )


@contextmanager
def fake_cuda():
    """Inside, `cuda` is a GPU with bfloat16. Yields a growing list of (operation's name, first tensor)."""
    with (
        patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False),
        patch("torch.cuda.is_bf16_supported", return_value=True),
        FakeTensorMode(allow_non_fake_inputs=True),
        _RealOnTheCpu() as mode,
    ):
        yield mode.calls


def move_to_cuda(network):
    """Like `network.to("cuda")`, which cannot swap real tensors for fake ones."""
    for module in network.modules():
        for name, parameter in module._parameters.items():
            if parameter is not None:
                module._parameters[name] = torch.nn.Parameter(parameter.detach().to(CUDA))
        for name, buffer in module._buffers.items():
            if buffer is not None:
                module._buffers[name] = buffer.to(CUDA)


@torch.no_grad()
def backward(loss):
    """Like `loss.backward()`, whose engine needs CUDA's driver. Each node's own backward formula runs."""
    waiting_for = Counter()
    unvisited = [loss.grad_fn]
    while unvisited:
        for child, _ in unvisited.pop().next_functions:
            if child is not None:
                waiting_for[child] += 1
                if waiting_for[child] == 1:
                    unvisited.append(child)

    gradients = {(loss.grad_fn, 0): torch.ones_like(loss)}
    ready = [loss.grad_fn]
    while ready:
        node = ready.pop()
        incoming = [gradients.pop((node, slot), None) for slot in range(len(node._input_metadata))]
        if hasattr(node, "variable"):
            node.variable.grad = torch.empty_like(node.variable).copy_(incoming[0])
            continue
        outgoing = node.apply(*incoming) if isinstance(node, BackwardCFunction) else node(*incoming)
        if not isinstance(outgoing, tuple):
            outgoing = (outgoing,)
        for (child, slot), gradient in zip(node.next_functions, outgoing, strict=True):
            if child is None:
                continue
            if gradient is not None:
                gradient = _fitted_to(child._input_metadata[slot], gradient)
                gradients[child, slot] = gradient + gradients.get((child, slot), 0)
            waiting_for[child] -= 1
            if not waiting_for[child]:
                ready.append(child)


def _fitted_to(tensor, gradient):
    """The engine undoes broadcasting and type promotion between one node and the next."""
    return gradient.sum_to_size(tensor.shape).to(tensor.dtype)

"""The `networks` part of `check_gpu.py`: each network and optimiser, on one batch."""

import copy
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from gpu_findings import Finding, judge, relative_difference
from gpu_networks import EXAMPLES, Example, training_loss

from headforge.learning.checkpoints import restore_checkpoint, write_checkpoint
from headforge.learning.devices import CPU, full_precision
from headforge.learning.loop import build_optimiser
from headforge.learning.networks import in_batches

# The largest relative differences that pass. With the same weights in float32, only the order of sums varies.
OUTPUT_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-2  # rounding can also change which input a ReLU or a pooling layer passes
RESUME_TOLERANCE = 1e-3
BFLOAT16_TOLERANCE = 0.05  # it keeps 8 bits, and a network rounds once in each layer
TIMING_S = 0.3  # for each network on each device


def _copy_to(example: Example, device: torch.device) -> Example:
    network = copy.deepcopy(example.network).to(device)
    return replace(example, network=network, batch=[tensor.to(device) for tensor in example.batch])


def _optimiser_of(example: Example) -> torch.optim.Optimizer:
    optimiser = build_optimiser(example.network, example.optimiser, weight_decay=0)
    optimiser.param_groups[0]["lr"] = 1e-4
    return optimiser


def _step(example: Example, optimiser: torch.optim.Optimizer) -> None:
    optimiser.zero_grad()
    training_loss(example, example.batch).backward()
    optimiser.step()
    if example.batch[0].is_cuda:
        torch.cuda.synchronize()


def _train_and_time_ms(example: Example) -> float:
    """The median training step. The first one loads kernels, and is left out."""
    optimiser = _optimiser_of(example)
    _step(example, optimiser)
    times_s: list[float] = []
    while len(times_s) < 3 or sum(times_s) < TIMING_S:
        started_s = time.perf_counter()
        _step(example, optimiser)
        times_s.append(time.perf_counter() - started_s)
    return 1000 * statistics.median(times_s)


def _flattened(tensors: Iterator[torch.Tensor]) -> np.ndarray:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu().numpy()


def _float32_results(example: Example, device: torch.device) -> tuple[np.ndarray, float, np.ndarray]:
    """The outputs, the loss and its gradient, in evaluation mode so that nothing is drawn at random."""
    network = example.network.eval()
    outputs = in_batches(network, example.inputs.numpy(), len(example.inputs), device)
    network.zero_grad()
    with full_precision(device):
        loss = example.loss(network, *example.batch)
        loss.backward()
    gradient = _flattened(one.grad for one in network.parameters() if one.grad is not None)
    return outputs, loss.item(), gradient


def check_network(name: str, gpu: torch.device) -> Iterator[Finding]:
    """Time a network's training step on both devices, and compare their results for the same weights.

    Parameters
    ----------
    name
        A key of `gpu_networks.EXAMPLES`.
    gpu
        The device to compare with the CPU.
    """
    torch.manual_seed(0)
    on_cpu = EXAMPLES[name]()
    on_gpu = _copy_to(on_cpu, gpu)
    gpu_ms = _train_and_time_ms(on_gpu)
    cpu_ms = _train_and_time_ms(on_cpu)
    yield Finding("time", f"{name}, training step: GPU {gpu_ms:.1f} ms, CPU {cpu_ms:.1f} ms")

    # Fresh weights would not do: many last layers start at zero, which hides all that comes before them.
    # A fixed number of steps keeps the comparison the same on a slow machine and a quick one.
    torch.manual_seed(0)
    on_gpu = _copy_to(EXAMPLES[name](), gpu)
    optimiser = _optimiser_of(on_gpu)
    for _ in range(3):
        _step(on_gpu, optimiser)
    outputs, loss, gradient = _float32_results(_copy_to(on_gpu, CPU), CPU)
    gpu_outputs, _, gpu_gradient = _float32_results(on_gpu, gpu)
    mixed_loss = training_loss(on_gpu, on_gpu.batch).item()
    yield judge(f"{name}, outputs", relative_difference(gpu_outputs, outputs), OUTPUT_TOLERANCE)
    yield judge(f"{name}, gradient", relative_difference(gpu_gradient, gradient), GRADIENT_TOLERANCE)
    yield judge(f"{name}, loss in bfloat16", relative_difference(mixed_loss, loss), BFLOAT16_TOLERANCE)


def check_resuming(name: str, gpu: torch.device, folder: Path) -> Iterator[Finding]:
    """Check that an optimiser restored from a checkpoint takes the step that the original takes.

    Parameters
    ----------
    name
        A key of `gpu_networks.EXAMPLES`.
    gpu
        The device to train on.
    folder
        Where the checkpoint is written.
    """
    original = _copy_to(EXAMPLES[name](), gpu)
    restored = _copy_to(original, gpu)
    optimisers = _optimiser_of(original), _optimiser_of(restored)
    for _ in range(2):
        _step(original, optimisers[0])
    checkpoint = folder / f"{name}.safetensors"
    best_weights = copy.deepcopy(original.network.state_dict())
    write_checkpoint(checkpoint, original.network, optimisers[0], best_weights, [])
    restore_checkpoint(checkpoint, restored.network, optimisers[1])

    before = _flattened(original.network.parameters())
    updates = []
    for example, optimiser in zip((original, restored), optimisers, strict=True):
        torch.manual_seed(0)
        for parameter in example.network.parameters():
            parameter.grad = 1e-3 * torch.randn_like(parameter)
        optimiser.step()
        updates.append(_flattened(example.network.parameters()) - before)
    difference = relative_difference(updates[1], updates[0])
    yield judge(f"{original.optimiser}, step after a checkpoint", difference, RESUME_TOLERANCE)


def time_start(gpu: torch.device) -> Iterator[Finding]:
    """Time the first convolution of this process, which starts CUDA and loads cuDNN.

    Parameters
    ----------
    gpu
        A device that has not been used yet.
    """
    started_s = time.perf_counter()
    in_batches(torch.nn.Conv3d(8, 8, 3).to(gpu), np.ones((1, 8, 8, 8, 8)), 1, gpu)
    yield Finding("time", f"starting the GPU: {time.perf_counter() - started_s:.1f} s")

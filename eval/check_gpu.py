"""Compare the GPU with the CPU, and exit 1 if they disagree. `make check-gpu` runs this.

There are three parts. `networks` compares and times every network on one batch. `studies` generates,
trains and scores each study briefly through the command line. `cycles` renders one scene on both devices.
"""

import argparse
import copy
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Semaphore
from typing import Any

import numpy as np
import torch
from gpu_networks import EXAMPLES, Example, training_loss

import headforge
from headforge.jobs.threads import available_threads
from headforge.learning.checkpoints import restore_checkpoint, write_checkpoint
from headforge.learning.devices import CPU, describe_device, find_device, full_precision
from headforge.learning.loop import build_optimiser
from headforge.learning.networks import in_batches
from headforge.learning.scores import with_baselines
from headforge.learning.stored import read_model
from headforge.physics.render.blender import find_blender

PARTS = ("networks", "studies", "cycles")

# The largest relative differences that pass. With the same weights in float32, only the order of sums varies.
OUTPUT_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-2  # rounding can also change which input a ReLU or a pooling layer passes
SCORE_TOLERANCE = 1e-3
RESUME_TOLERANCE = 1e-3
BFLOAT16_TOLERANCE = 0.05  # it keeps 8 bits, and a network rounds once in each layer
# The devices draw other random numbers, so two trainings differ as two seeds do. `--rehearse` shows how much.
TRAINING_TOLERANCE = 0.3
RENDER_TOLERANCE = 0.02

TIMING_S = 0.3  # for each network on each device


@dataclass(frozen=True)
class Study:
    """A brief run of one study.

    Attributes
    ----------
    error
        The key of its main test error.
    dataset, training
        Changes to its recipes, as `--set` takes them.
    predicts_on_gpu
        Whether its stored models can run on a GPU at all.
    """

    error: str
    dataset: str
    training: str
    predicts_on_gpu: bool = True


STUDIES = {
    "tms": Study(
        "mre_grey",
        "heads=4 placements=12 solver_mm=4 window_mm=4",
        "samples=240 epochs=2 width=8 batch_size=2 baselines.anares.epochs=3 baselines.anares.width=4 "
        "baselines.rawres=null baselines.uniform=null",
    ),
    "hood": Study(
        "relative_error",
        "vehicles=12 points=3 setting=draft voxels.range_mm=100 split.test=0.25",
        "epochs=10 batch_size=8 folds=3 width=8 baselines.maps=null baselines.resnet50=null",
    ),
    "brain": Study(
        "mps_rmse",
        "sources=40 head.voxel_mm=10 compression.modes=48 compression.pilot=16",
        "epochs=15 oscillators=16 width=32 learning_rate=0.01 batch_size=8 "
        "baselines.tnn.frames=8 baselines.cnn.frames=300 baselines.cnn.epochs=2",
    ),
    "pose": Study(
        "rmse",
        "sequences=7 frames=20",
        "model=keyframe pairs=100 epochs=3 channels=8 baselines.lenet.epochs=3 baselines.flow_ridge=null",
        predicts_on_gpu=False,
    ),
    "assault": Study(
        "relative_error",
        "impacts=64 head.voxel_mm=12 draft_voxel_mm=16",
        "epochs=40 grid.sample=2 baselines.gp.epochs=5 "
        "injury.rounds=[3] injury.depths=[1] injury.resamples=2",
    ),
}


@dataclass(frozen=True)
class Finding:
    """One line of the report.

    Attributes
    ----------
    verdict
        `ok`, `FAILED`, `NOT RUN`, or `time` for a timing, which has no target.
    text
        What was measured.
    """

    verdict: str
    text: str


def judge(what: str, difference: float, tolerance: float) -> Finding:
    """Pass a relative difference that is within its tolerance. NaN fails.

    Parameters
    ----------
    what
        The quantity that was compared.
    difference, tolerance
        As shares of the CPU's value.
    """
    verdict = "ok" if difference <= tolerance else "FAILED"
    return Finding(verdict, f"{what}: differs by {difference:.2g} (at most {tolerance:g})")


def relative_difference(found: Any, expected: Any) -> float:
    """The Euclidean norm of the difference, over that of `expected`.

    Parameters
    ----------
    found, expected
        Numbers, or arrays of one shape.
    """
    found = np.asarray(found, float).ravel()
    expected = np.asarray(expected, float).ravel()
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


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


class Commands:
    """Runs headforge commands from several threads, as many at once as the cores allow."""

    def __init__(self) -> None:
        cores = available_threads()
        self.threads = 2 if cores >= 8 else 1
        self._slots = Semaphore(cores // self.threads)

    def run(self, *arguments: object, settings: str = "") -> tuple[dict[str, Any], str]:
        """Run one command, and raise an error with all that it wrote if it fails.

        Parameters
        ----------
        *arguments
            What follows `headforge`.
        settings
            Values for `--set`, with spaces between them.

        Returns
        -------
        tuple
            The JSON value that it printed, and its log.
        """
        words = [*map(str, arguments), *(f"--set={setting}" for setting in settings.split()), "--json"]
        with self._slots:
            done = subprocess.run(
                [sys.executable, "-m", "headforge", *words],
                env=os.environ | {"OMP_NUM_THREADS": str(self.threads)},
                capture_output=True,
                text=True,
                check=False,
            )
        if done.returncode:
            raise RuntimeError(f"`headforge {' '.join(words)}` exited {done.returncode}:\n{done.stderr}")
        return json.loads(done.stdout), done.stderr


def check_study(name: str, gpu: torch.device, folder: Path, commands: Commands) -> Iterator[Finding]:
    """Train a study's models on both devices, and score those from the GPU on both.

    Parameters
    ----------
    name
        A key of `STUDIES`.
    gpu
        The device to compare with the CPU. If it is the CPU too, it trains with another seed.
    folder
        Where the dataset and the models are written.
    commands
        What shares the cores between the studies.
    """
    study = STUDIES[name]
    dataset, gpu_model, cpu_model = (folder / name / part for part in ("dataset", "gpu", "cpu"))
    commands.run("synth", name, "-o", dataset, "--workers", 2 * commands.threads, settings=study.dataset)

    def train(model: Path, device: torch.device, seed: int) -> None:
        commands.run("train", dataset, "-o", model, "--device", device, settings=f"{study.training} {seed=}")

    def score(model: Path, device: torch.device, *options: object) -> tuple[dict[str, float], str]:
        scores, log = commands.run("eval", model, dataset, "--device", device, *options)
        results = {"": scores["metrics"], **scores["baselines"]}
        return {key: result[study.error] for key, result in results.items()}, log

    def reference() -> dict[str, float]:
        train(cpu_model, CPU, seed=0)
        return score(cpu_model, CPU)[0]

    with ThreadPoolExecutor(2) as pool:
        trained_on_cpu = pool.submit(reference)
        train(gpu_model, gpu, seed=int(gpu == CPU))
        scored_on_cpu = pool.submit(score, gpu_model, CPU)
        errors, log = score(gpu_model, gpu, "-o", folder / name / "report")

    models = with_baselines(read_model(gpu_model))
    cpu_models = with_baselines(read_model(cpu_model))
    if models[""].device != describe_device(gpu):
        yield Finding("FAILED", f"{name}: the model says that it was trained on {models[''].device}")
    if gpu != CPU and study.predicts_on_gpu and "predicts on cuda" not in log:
        yield Finding("FAILED", f"{name}: `eval --device cuda` did not use the GPU")
    for key, model in models.items():
        title = f"{name} {model.kind}"
        if study.predicts_on_gpu:
            difference = relative_difference(errors[key], scored_on_cpu.result()[0][key])
            yield judge(f"{title}, {study.error} with the same weights", difference, SCORE_TOLERANCE)
        if not model.history:
            continue
        pairs = {
            study.error: (errors[key], trained_on_cpu.result()[key]),
            "last training loss": (model.history[-1]["train"], cpu_models[key].history[-1]["train"]),
        }
        for quantity, (found, expected) in pairs.items():
            what = f"{title}, {quantity} after training on each (GPU {found:.3g}, CPU {expected:.3g})"
            yield judge(what, relative_difference(found, expected), TRAINING_TOLERANCE)


def check_cycles(gpu: torch.device, folder: Path, commands: Commands) -> Iterator[Finding]:
    """Render the same frames with Cycles on both devices.

    Parameters
    ----------
    gpu
        The device to compare with the CPU.
    folder
        Where the two datasets are written.
    commands
        What runs `headforge synth`.
    """
    try:
        find_blender()
    except headforge.InputError as error:
        yield Finding("NOT RUN", f"cycles: {error}")
        return
    images = {}
    for name, device in (("GPU", "cpu" if gpu == CPU else "gpu"), ("CPU", "cpu")):
        output = folder / "cycles" / name
        started_s = time.perf_counter()
        settings = f"frames=2 noise=0 cycles_samples=64 cycles_device={device}"
        commands.run("synth", "pose-cycles", "-o", output, settings=settings)
        yield Finding(
            "time", f"cycles, 2 frames with start-up: {name} {time.perf_counter() - started_s:.1f} s"
        )
        images[name] = headforge.open_dataset(output).read("images", 0, 2)
    yield judge("cycles, grey levels", relative_difference(images["GPU"], images["CPU"]), RENDER_TOLERANCE)


def run_check(name: str, check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    """Print a check's findings as they come. An exception is a failure, after which the others go on.

    Parameters
    ----------
    name
        What to call the check if it raises an exception.
    check
        A function that yields findings.
    """
    findings = []
    try:
        for finding in check():
            findings.append(finding)
            print(f"{finding.verdict:8}{finding.text}", flush=True)
    except Exception:
        findings.append(Finding("FAILED", f"{name}: stopped with an error"))
        print(f"{'FAILED':8}{name}:\n{traceback.format_exc()}", flush=True)
    return findings


def run_part(part: str, gpu: torch.device, folder: Path) -> list[Finding]:
    """Run all the checks of one part.

    Parameters
    ----------
    part
        One of `PARTS`.
    gpu
        The device to compare with the CPU.
    folder
        An empty folder to work in.
    """
    commands = Commands()
    checks: dict[str, Callable[[], Iterator[Finding]]] = {}
    if part == "networks":
        checks["start"] = partial(time_start, gpu)
        checks |= {name: partial(check_network, name, gpu) for name in EXAMPLES}
        for name in ("pose lenet", "brain modal", "tms segment"):  # one for each optimiser
            checks[f"resuming {name}"] = partial(check_resuming, name, gpu, folder)
    elif part == "studies":
        checks |= {name: partial(check_study, name, gpu, folder, commands) for name in STUDIES}
    else:
        checks["cycles"] = partial(check_cycles, gpu, folder, commands)
    if part == "studies":  # the other parts are timed, so their checks take turns
        with ThreadPoolExecutor(len(checks)) as pool:
            results = list(pool.map(run_check, checks, checks.values()))
    else:
        results = list(map(run_check, checks, checks.values(), strict=True))
    return [finding for findings in results for finding in findings]


def main() -> int:
    """Run the parts that the command line names.

    Returns
    -------
    int
        The exit code: 0 if all that ran agrees, 1 if something does not, and 2 if there is no GPU.
    """
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rehearse", action="store_true", help="let the CPU stand in for the GPU")
    options = parser.parse_args()
    try:
        gpu = find_device("cpu" if options.rehearse else "cuda")
    except headforge.InputError as error:
        print(f"There is no GPU to check. {error}", file=sys.stderr)
        return 2
    print(f"{describe_device(gpu)} against {torch.get_num_threads()} CPU threads, torch {torch.__version__}")

    findings = []
    for part in options.only:
        started_s = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="headforge-") as folder:
            findings += run_part(part, gpu, Path(folder))
        print(f"{'time':8}all of `{part}`: {time.perf_counter() - started_s:.0f} s", flush=True)

    verdicts = [finding.verdict for finding in findings]
    print(f"\n{verdicts.count('ok')} passed, {verdicts.count('FAILED')} failed.")
    for finding in findings:
        if finding.verdict in ("FAILED", "NOT RUN"):
            print(f"{finding.verdict:8}{finding.text}")
    if options.rehearse:
        print("This was a rehearsal: nothing ran on a GPU.")
    return int("FAILED" in verdicts)


if __name__ == "__main__":
    sys.exit(main())

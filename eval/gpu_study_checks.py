"""The `studies` and `cycles` parts of `check_gpu.py`, which run the command line on both devices."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Semaphore
from typing import Any

import torch
from gpu_findings import Finding, judge, relative_difference

import headforge
from headforge.jobs.threads import available_threads
from headforge.learning.devices import CPU, describe_device
from headforge.learning.scores import with_baselines
from headforge.learning.stored import read_model
from headforge.physics.render.blender import find_blender

# The largest relative differences that pass. With the same weights in float32, only the order of sums varies.
SCORE_TOLERANCE = 1e-3
# The devices draw other random numbers, so two trainings differ as two seeds do. `--rehearse` shows how much.
TRAINING_TOLERANCE = 0.3
RENDER_TOLERANCE = 0.02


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

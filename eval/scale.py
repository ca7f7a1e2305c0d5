"""The figures on scale: workers, resuming, variants, reads, and what a sample costs."""

import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from figures import show, timed_command, work_folder

import headforge
from headforge.datasets.dataset import Dataset
from headforge.jobs.runner import generate
from headforge.jobs.workers import Workers
from headforge.progress import stopwatch
from headforge.studies import study_part
from headforge.workflow import load_recipe

SIZES = {
    "pose": {},
    "brain": {"sources": 240, "compression.pilot": 48},
    "hood": {"vehicles": 24},
    "tms": {"heads": 20},
}


def options(overrides):
    return [f"--set={key}={value}" for key, value in overrides.items()]


def fill_with_placeholders(recipe, overrides, folder):
    """The real plan and file layout, for timing what never looks at a stage's values."""
    resolved = load_recipe(recipe, overrides)
    plan = study_part(resolved.study, "synth").plan_dataset(resolved)
    generate(replace(plan, makers=[lambda *_: {"x": np.zeros(1)}] * len(plan.makers)), folder, Workers())


def workers(runs):
    for study, size in SIZES.items():
        folders = [runs / f"scale-{study}-{count}" for count in (2, 1)]
        two_s, one_s = (
            timed_command("synth", study, "-o", folder, f"--workers={folder.name[-1]}", *options(size))[0]
            for folder in folders
        )
        samples = len(headforge.open_dataset(folders[0]))
        kilobytes = sum(path.stat().st_size for path in folders[0].glob("*/*.h5")) / samples / 1000
        cost = f"{one_s / samples:.3g} core-s and {kilobytes:.0f} kB each"
        show(f"{study}: {samples} samples, {cost}; two workers against one", one_s / two_s, "≥ 1.8")


def long_sequence(_runs):
    with tempfile.TemporaryDirectory() as folder:
        size = {"sequences": 1, "frames": 1000}
        seconds, _ = timed_command("synth", "pose", "-o", folder, "--workers=1", *options(size))
    show("pose, one sequence of 1,000 frames: core-ms a pair", seconds)


def resume(_runs):
    for study, size in (("pose", {"sequences": 200, "frames": 5000}), ("hood", {"vehicles": 40_000})):
        with tempfile.TemporaryDirectory() as folder:
            fill_with_placeholders(study, size, Path(folder))
            seconds, _ = timed_command("synth", study, "-o", folder, *options(size))
            show(f"resuming {study}'s 10,000 shards: s", seconds, "≤ 5")


def variants(_runs):
    with tempfile.TemporaryDirectory() as scratch:
        fill_with_placeholders("hood-paper", {"voxels.range_mm": 1}, impacts := Path(scratch, "impacts"))
        started = time.perf_counter()
        for range_mm, resolution_mm in product((100, 200, 300, 400), (5, 10, 20)):
            voxels = {"range_mm": range_mm, "resolution_mm": resolution_mm, "marking": "overlap"}
            folder = Path(scratch, f"{range_mm}-{resolution_mm}")
            headforge.synth("hood-paper", folder, overrides={"voxels": voxels}, reuse=[impacts])
        show("the twelve windows of 3,330 impacts: s", time.perf_counter() - started, "≤ 120")


def reads(runs):
    data = headforge.open_dataset(runs / "scale-pose-1", "all", fields=["images", "pose"])
    order, started = np.random.default_rng(0).integers(len(data), size=20_000), time.perf_counter()
    for index in order:
        data[index]
    show(
        "random pose pairs a second, from the page cache",
        len(order) / (time.perf_counter() - started),
        "≥ 5000",
    )

    layers = [
        torch.nn.Conv2d(2, 16, 5, 2),
        torch.nn.ReLU(),
        torch.nn.Conv2d(16, 32, 3, 2),
        torch.nn.Flatten(),
    ]
    network = torch.nn.Sequential(*layers, torch.nn.LazyLinear(6))
    started, working_s = time.perf_counter(), 0.0
    for batch in torch.utils.data.DataLoader(data, 32, shuffle=True):
        working_s -= time.perf_counter()
        (network(batch["images"] / 255) - batch["pose"]).square().mean().backward()
        working_s += time.perf_counter()
    show(
        "a two-layer CNN's wait for a DataLoader, as a share",
        1 - working_s / (time.perf_counter() - started),
        "< 0.1",
    )


def waiting(runs):
    read, reading_s = Dataset.read, []

    def timed_read(*arguments):
        started = time.thread_time()
        values = read(*arguments)
        reading_s.append(time.thread_time() - started)
        return values

    Dataset.read = timed_read
    for study, changes in {"pose": {"pairs": 400}, "brain": {}, "hood": {}}.items():
        dataset = runs / f"scale-{study}-1"
        kinds = study_part(study, "train").resolve_training(None, {}, (), None).baselines
        alone = changes | {f"baselines.{kind}": None for kind in kinds} | {"epochs": 5}
        reading_s.clear()
        with tempfile.TemporaryDirectory() as folder, stopwatch() as spent_s:
            started = time.perf_counter()
            headforge.train(dataset, folder, overrides=alone)
            share = (sum(reading_s) + sum(spent_s["batches"])) / (time.perf_counter() - started)
        show(f"training {study}: the share of its time that reads and gathers batches", share, "< 0.1")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (workers, long_sequence, resume, variants, reads, waiting)}
    folder, names = work_folder(__doc__, list(parts))
    for name in names:
        parts[name](folder)

"""The solid solver on a GPU against two CPU cores: agreement and speed. Needs Linux and the extra `cuda`.

Both devices get the same two cores of this machine, and the same impacts. `solver` times the solver alone,
up to displacements in the host's memory. `synth` times the whole command. The exit status is 1 if the
devices disagree. With the defaults it takes about 3 minutes, nearly all of them on the CPU.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
from figures import show, timed_command

import headforge
from headforge.jobs.threads import map_threads
from headforge.kernels.lanes import WIDTH
from headforge.measures.strain import percentile_95, principal_strain
from headforge.physics.solid.gpu.device import require_gpu
from headforge.studies.brain.kinematics import FRAME_S
from headforge.studies.brain.scenes.impacts import Impact
from headforge.studies.brain.synth.head import build_head
from headforge.workflow import load_recipe

CORES = 2
# The solver's own error against the sphere's closed form is a few percent. The devices must be far closer.
TOLERANCE = 1e-3


def pin_to_two_cores() -> list[int]:
    """Keep this process and its children to two physical cores, not to two threads of one core."""
    first_threads = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        first_threads.setdefault(siblings.read_text() if siblings.exists() else cpu, cpu)
    chosen = list(first_threads.values())[:CORES]
    os.sched_setaffinity(0, chosen)
    return chosen


def describe_machine(cores: list[int]) -> None:
    """Print the hardware and the versions that the figures belong to."""
    from numba import cuda

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "unknown")
    print(f"CPU: {cpu}, cores {cores}, {WIDTH} lanes. GPU: {cuda.get_current_device().name}.")
    print(", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "numba", "numba-cuda")))


def median_seconds(what: str, work: Callable[[], object], repeats: int) -> float:
    """Time `work` several times. Print every time, so that the spread shows, and return the median."""
    times_s = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started)
    show(f"{what}: s", statistics.median(times_s), f"of {np.round(times_s, 3).tolist()}")
    return statistics.median(times_s)


def within_tolerance(what: str, differences: list[float]) -> bool:
    """Print the median and the largest of some relative differences, and judge the largest."""
    show(f"{what}: median", np.median(differences))
    show(f"{what}: largest", np.max(differences), f"≤ {TOLERANCE}")
    return bool(np.max(differences) <= TOLERANCE)


def compare_solvers(options: argparse.Namespace) -> bool:
    """Check and time a batch of generated impacts on the default head. Returns whether the devices agree."""
    from headforge.physics.solid.gpu.solver import GpuSolver

    recipe = load_recipe("brain", [f"seed={options.seed}", *options.set])
    head = build_head(recipe.head)
    spins = np.array([Impact(recipe, source, 0, None).spin_rad_s() for source in range(options.impacts)])
    cpu = head.solver()
    gpu = GpuSolver(cpu)

    def mps95(displacement_mm: np.ndarray) -> float:
        return percentile_95(principal_strain(head.grid.mesh, displacement_mm).max(0))

    def compare(pair: tuple) -> tuple[float, float, bool]:
        spin, found = pair
        expected = cpu.solve(spin, FRAME_S)
        difference = np.linalg.norm(found.displacement_mm - expected.displacement_mm)
        return (
            difference / np.linalg.norm(expected.displacement_mm),
            abs(mps95(found.displacement_mm) / mps95(expected.displacement_mm) - 1),
            found.steps == expected.steps,
        )

    # This pass also compiles both solvers, so that the timings leave compilation out.
    pairs = zip(spins, gpu.solve(spins, FRAME_S), strict=True)
    displacements, strains, same_steps = zip(*map_threads(compare, pairs, CORES), strict=True)
    show("impacts with the same number of steps on both devices", sum(same_steps), f"of {len(spins)}")
    checks = [
        within_tolerance("relative RMS difference in displacement", displacements),
        within_tolerance("relative difference in MPS95", strains),
    ]
    [alone] = gpu.solve(spins[-1:], FRAME_S)
    for in_batch in gpu.solve(spins, FRAME_S):
        last_mm = in_batch.displacement_mm
    checks.append(np.array_equal(alone.displacement_mm, last_mm))
    show("an impact alone equals itself in the batch, bit for bit", checks[-1], "1")

    def on_cpu(batch: np.ndarray) -> int:
        return sum(map_threads(lambda spin: cpu.solve(spin, FRAME_S).steps, batch, CORES))

    def on_gpu(batch: np.ndarray) -> int:
        return sum(solution.steps for solution in gpu.solve(batch, FRAME_S))

    for size in sorted({min(16, len(spins)), len(spins)}):  # `synth` solves a shard of 16 at a time
        batch = spins[:size]
        cpu_s = median_seconds(f"{size} impacts, two cores", partial(on_cpu, batch), options.repeats)
        gpu_s = median_seconds(f"{size} impacts, GPU", partial(on_gpu, batch), options.repeats)
        show(f"{size} impacts: times faster", cpu_s / gpu_s, "≥ 20" * (size == len(spins)))
    median_seconds("1 impact, one core", partial(on_cpu, spins[:1]), options.repeats)
    median_seconds("1 impact, GPU", partial(on_gpu, spins[:1]), options.repeats)
    return all(checks)


def compare_datasets(options: argparse.Namespace) -> bool:
    """Time `headforge synth brain` once on each device. Returns whether the stored strains agree."""
    sizes = {"sources": options.sources, "compression.pilot": max(options.sources // 4, 1)}
    small = {"sources": 3, "compression.pilot": 1, "head.voxel_mm": 12}
    seconds = {}
    mps95 = {}
    with tempfile.TemporaryDirectory() as scratch:
        for device in ("cpu", "cuda"):
            # The small run fills numba's cache, so that the timed one compiles nothing.
            for name, changes in (("small", small), ("timed", sizes)):
                folder = Path(scratch, f"{device}-{name}")
                keys = {"seed": options.seed, "solver_device": device} | changes
                settings = [*(f"{key}={value}" for key, value in keys.items()), *options.set]
                arguments = [f"--set={setting}" for setting in settings]
                seconds[device], _ = timed_command("synth", "brain", "-o", folder, *arguments)
            dataset = headforge.open_dataset(folder)
            mps95[device] = dataset.read("mps95", 0, len(dataset))
            show(f"synth, {len(dataset)} impacts, {device}: s", seconds[device])
    show("synth: times faster", seconds["cpu"] / seconds["cuda"])
    return within_tolerance("relative difference in stored MPS95", np.abs(mps95["cuda"] / mps95["cpu"] - 1))


def main() -> int:
    """Run the parts that the command line names, and return the exit status."""
    parts = {"solver": compare_solvers, "synth": compare_datasets}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--impacts", type=int, default=128, help="in the solver's batch")
    parser.add_argument("--sources", type=int, default=128, help="in the dataset, each with two variants")
    parser.add_argument("--repeats", type=int, default=3, help="of each timing of the solver")
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a recipe's key")
    options = parser.parse_args()
    cores = pin_to_two_cores()
    require_gpu()
    describe_machine(cores)
    agreements = [parts[name](options) for name in options.only]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())

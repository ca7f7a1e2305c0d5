"""How near each kernel comes to one core's arithmetic limit, and a sweep to its memory limit.

Each study's job runs twice: timed, and then compiled so that every + − × ÷ counts itself.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from llvmlite import ir
from numba.core.registry import CPUDispatcher

import headforge
from headforge.compiled import kernel
from headforge.jobs.threads import one_library_thread, thread_budget
from headforge.kernels.blocks import load_three_vectors
from headforge.kernels.lanes import WIDTH, total
from headforge.kernels.vectors import add_scaled, dot
from headforge.studies import assault, tms

SHOWN_SHARE = 0.04  # of a job's time in kernels
# These pass once over all of their arguments, so the arguments' size is their least traffic.
SWEEPS = ("multigrid._sweep", "multigrid._apply", "multigrid._restrict")
operations = np.zeros(1, np.int64)


def synth(study, keys):
    return lambda: headforge.synth(study, study, overrides=keys.split(), workers=1)


def track():
    headforge.train("pose", "model", overrides=["epochs=1", "pairs=50", "baselines.lenet=null"])
    headforge.evaluate("model", "pose", split="all")


def search():
    headforge.export("tms", "heads")
    tms.optimize_placement(tms.load_head(min(Path("heads").rglob("labels*"))), (-37, -21, 58), space="mni")


JOBS = {
    "pose synth": synth("pose", "sequences=3 frames=100"),
    "pose train, eval": track,
    "brain synth": synth("brain", "sources=8 variants=2 compression.pilot=4 compression.modes=32"),
    "hood synth": synth("hood", "vehicles=3 points=2"),
    "tms synth": synth("tms", "heads=3 placements=64"),
    "tms optimize": search,
    "assault simulate": lambda: assault.simulate("fist", "jaw", 9),
}


def count_operations():
    """From now on, compiled code adds the lanes of each floating-point operation to `operations`."""

    def counting(emit):
        def emit_and_count(builder, left, right, *others, **options):
            whole = ir.IntType(64)
            counter = builder.inttoptr(whole(operations.ctypes.data), whole.as_pointer())
            builder.store(builder.add(builder.load(counter), whole(getattr(left.type, "count", 1))), counter)
            return emit(builder, left, right, *others, **options)

        return emit_and_count

    for name in ("fadd", "fsub", "fmul", "fdiv"):
        setattr(ir.IRBuilder, name, counting(getattr(ir.IRBuilder, name)))


def size_bytes(value):
    return sum(map(size_bytes, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


def run_jobs():
    """By job and by kernel that Python calls: its seconds, its operations and its arguments' bytes."""
    sums, call = defaultdict(lambda: defaultdict(lambda: np.zeros(3))), CPUDispatcher.__call__

    def measured(dispatcher, *arguments):
        dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))
        before, started = operations[0], time.perf_counter()
        result = call(dispatcher, *arguments)
        spent = time.perf_counter() - started, operations[0] - before, size_bytes(arguments)
        sums[job][".".join([*dispatcher.__module__.split(".")[-2:], dispatcher.__name__])] += spent
        return result

    CPUDispatcher.__call__ = measured
    with tempfile.TemporaryDirectory() as folder, thread_budget(1), one_library_thread():
        os.chdir(folder)
        for job in JOBS:
            JOBS[job]()
    return {job: {name: list(own) for name, own in kernels.items()} for job, kernels in sums.items()}


@kernel
def multiply_and_add(start, rounds):
    """Twelve independent chains in registers: 24 operations a lane and a round."""
    (a, b, c), (d, factors, _) = load_three_vectors(start, 0), load_three_vectors(start, 9 * WIDTH)
    factor, term = factors[0], (factors[1], factors[1], factors[1])
    for _ in range(rounds):
        a, b = add_scaled(term, factor, a), add_scaled(term, factor, b)
        c, d = add_scaled(term, factor, c), add_scaled(term, factor, d)
    return total(dot(a, b) + dot(c, d))


def best_rate(amount, action):
    def rate():
        started = time.perf_counter()
        action()
        return amount / (time.perf_counter() - started)

    return max(rate() for _ in range(5))


def in_a_process(mode, **environment):
    command = [sys.executable, __file__, mode]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def report():
    start, (one, other) = np.full(18 * WIDTH, 0.5, np.float32), np.ones((2, 50_000_000), np.float32)
    most_operations = best_rate(24 * WIDTH * 1e8, lambda: multiply_and_add(start, 100_000_000))
    with one_library_thread():
        most_bytes = best_rate(2 * one.nbytes, lambda: one @ other)
    print(f"One core, {WIDTH} lanes: {most_operations / 1e9:.0f} GFLOP/s, {most_bytes / 1e9:.0f} GB/s")
    timed = in_a_process("time")
    with tempfile.TemporaryDirectory() as cache:
        counted = in_a_process("count", NUMBA_CACHE_DIR=cache)
    for job, kernels in timed.items():
        all_s = sum(seconds for seconds, _, _ in kernels.values())
        for name, (seconds, _, size) in sorted(kernels.items(), key=lambda item: -item[1][0]):
            if seconds > SHOWN_SHARE * all_s:
                arithmetic = counted[job][name][1] / seconds / most_operations
                memory = f"{size / seconds / most_bytes:.0%}" * any(part in name for part in SWEEPS)
                print(f"{job:18}{name:42}{seconds / all_s:5.0%} of its time{arithmetic:8.1%}{memory:>7}")


if __name__ == "__main__":
    if sys.argv[1:] == ["count"]:
        count_operations()
    print(json.dumps(run_jobs())) if sys.argv[1:] else report()

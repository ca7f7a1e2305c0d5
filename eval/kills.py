"""Kill `synth`, `train` and `ablate` at random, and compare their files with an unbroken run, on Linux."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from figures import children_of, show

KILLS = 20
DATA = {"sources": 160, "head.voxel_mm": 8, "compression.modes": 16, "compression.pilot": 8}
TRAINING = {"epochs": 30, "width": 16, "oscillators": 8, "baselines.tnn": "null", "baselines.cnn": "null"}
GRID = {
    "recipe": "brain",
    "set": DATA | {"sources": 30, "train": {"epochs": 8, "width": 16, "oscillators": 8}},
    "vary": {"augment.turn_deg": [0, 45, 90]},
}


def start(arguments, folder):
    command = [sys.executable, "-m", "headforge", *map(str, arguments), "-o", folder]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def state_of(folder):
    with suppress(FileNotFoundError):
        return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def with_kills(arguments, folder, rng):
    """Each kill comes at a random moment just after some file has changed, so that it falls amid the work."""
    process, killed = start(arguments, folder), {"parent": 0, "worker": 0}
    while sum(killed.values()) < KILLS:
        before = state_of(folder)
        while state_of(folder) == before and process.poll() is None:
            time.sleep(0.005)
        time.sleep(rng.exponential(0.03))
        if process.poll() == 0:
            break
        workers = [pid for pid in children_of(process.pid) if b"popen_loky" in command_of(pid)]
        if workers and rng.random() < 0.5:
            with suppress(ProcessLookupError):
                os.kill(rng.choice(workers), signal.SIGKILL)
                killed["worker"] += 1
        else:
            killed["parent"] += process.poll() is None
            process.kill()
            process.wait()
            time.sleep(0.2)
            process = start(arguments, folder)
    process.wait()
    assert start(arguments, folder).wait() == 0
    return killed


def command_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def files_in(folder):
    return {(path.relative_to(folder), path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (grid := Path(scratch, "grid.yaml")).write_text(json.dumps(GRID))
        commands = {
            "synth": ["brain", *(f"--set={key}={value}" for key, value in DATA.items())],
            "train": [Path(scratch, "synth"), *(f"--set={key}={value}" for key, value in TRAINING.items())],
            "ablate": [grid],
        }
        for name, arguments in commands.items():
            unbroken, broken = Path(scratch, name), Path(scratch, f"{name}-killed")
            assert start([name, *arguments], unbroken).wait() == 0
            killed = with_kills([name, *arguments], broken, np.random.default_rng(0))
            differing = {path for path, _ in files_in(unbroken) ^ files_in(broken)}
            show(
                f"{name}, after kills of {killed}: files that differ", len(differing), f"0 {differing or ''}"
            )

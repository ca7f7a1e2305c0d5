"""Render a dataset with the Blender that runs this script.

    blender -b -P synth/render.py -- [RECIPE] [-o DATASET] [--set KEY=VALUE]... [--shard I/N]
                                     [--slurm [--profile FILE]]

Nothing is installed into Blender. The project's own Python prepares the scenes and writes the
shards, and starts this same Blender to render them. That Python is HEADFORGE_PYTHON, else the
checkout's .venv, else the first on the PATH that has headforge.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import bpy

CHECKOUT = Path(__file__).resolve().parents[1]
SLURM_OPTIONS = ("profile", "partition", "time", "mem", "gpus", "tasks")


def project_python(environment: dict[str, str]) -> str:
    chosen = environment.get("HEADFORGE_PYTHON")
    usual = [CHECKOUT / ".venv/bin/python", CHECKOUT / ".venv/Scripts/python.exe", "python3", "python"]
    candidates = [chosen] if chosen else [str(candidate) for candidate in usual]
    for program in filter(None, map(shutil.which, candidates)):
        probe = [program, "-P", "-c", "import headforge"]
        if subprocess.run(probe, env=environment, capture_output=True).returncode == 0:
            return program
    print(
        f"None of {', '.join(candidates)} can import headforge. "
        f"Run `make install` in {CHECKOUT}, or set HEADFORGE_PYTHON.",
        file=sys.stderr,
    )
    sys.exit(2)


def main() -> int:
    parser = argparse.ArgumentParser(prog="blender -b -P synth/render.py --", allow_abbrev=False)
    parser.add_argument("recipe", nargs="?", default="pose-cycles")
    parser.add_argument("-o", "--output", default="runs/pose-cycles")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--shard", metavar="I/N")
    parser.add_argument("--workers", metavar="N")
    parser.add_argument("--slurm", action="store_true")
    for name in SLURM_OPTIONS:
        parser.add_argument(f"--{name}")
    parser.add_argument("--reuse", action="append", default=[], metavar="DATASET")
    ours = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    options = parser.parse_args(ours if bpy.app.binary_path or ours else sys.argv[1:])

    arguments = [f"--set={setting}" for setting in ["renderer=cycles", *options.set]]
    arguments += [f"--reuse={dataset}" for dataset in options.reuse]
    given = {name: getattr(options, name) for name in ("output", "shard", "workers", *SLURM_OPTIONS)}
    arguments += [f"--{name}={value}" for name, value in given.items() if value] + ["--slurm"] * options.slurm
    environment = {**os.environ, "HEADFORGE_BLENDER": bpy.app.binary_path or sys.executable}
    command = [project_python(environment), "-P", "-m", "headforge", "synth", options.recipe]
    if os.name == "posix":  # becoming the job means that a scheduler's signals reach it
        os.execve(command[0], command + arguments, environment)
    return subprocess.run(command + arguments, env=environment).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:  # Blender would print it and exit 0
        traceback.print_exc()
        sys.exit(1)

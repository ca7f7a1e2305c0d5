"""What the scripts behind the published figures share."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path


def work_folder(description: str, parts: list[str]) -> tuple[Path, list[str]]:
    """From the command line: where runs are kept, and which of `parts` to measure."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    return options.runs, options.only


def show(what: str, value: float, target: str = "") -> None:
    print(f"{what:72} {value:10.4g}  {target}", flush=True)


def timed_command(*arguments: object) -> tuple[float, float]:
    """The seconds that a headforge command takes, and the peak gigabytes of it with its workers."""
    command = [sys.executable, "-m", "headforge", *map(str, arguments)]
    started, peak_bytes = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak_bytes = max(peak_bytes, _resident_bytes(process.pid))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, peak_bytes / 1e9


def children_of(pid: int) -> list[int]:
    """On Linux."""
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:  # it has just ended
        return []
    return list(map(int, " ".join(lists).split()))


def _resident_bytes(pid: int) -> int:
    """Of a process and all below it."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0
    return own + sum(map(_resident_bytes, children_of(pid)))

"""Compare the GPU with the CPU, and exit 1 if they disagree. `make check-gpu` runs this.

There are three parts. `networks` compares and times every network on one batch. `studies` generates,
trains and scores each study briefly through the command line. `cycles` renders one scene on both devices.
"""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from gpu_findings import Finding
from gpu_network_checks import check_network, check_resuming, time_start
from gpu_networks import EXAMPLES
from gpu_study_checks import STUDIES, Commands, check_cycles, check_study

import headforge
from headforge.learning.devices import describe_device, find_device

PARTS = ("networks", "studies", "cycles")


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

"""The options that send work to Slurm, or share it among any scheduler's jobs."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from headforge.errors import InputError

Shard = Annotated[str, Option(metavar="I/N", help="Do only every Nth part, from the Ith; I counts from 0.")]
Slurm = Annotated[bool, Option("--slurm", help="Send the work out as a job array, and wait for it.")]
Profile = Annotated[Path | None, Option(metavar="FILE", help="Slurm: a YAML file of settings.")]
Partition = Annotated[str | None, Option(metavar="NAME", help="Slurm: where to queue.")]
Time = Annotated[str | None, Option(metavar="MINUTES|H:MM:SS", help="Slurm: each task's limit; an hour.")]
Memory = Annotated[str | None, Option("--mem", "--memory", metavar="8G", help="Slurm: each task's memory.")]
Gpus = Annotated[int | None, Option(min=0, help="Slurm: each task's GPUs.")]
Tasks = Annotated[int | None, Option(min=1, help="Slurm: the most tasks in an array; 100.")]


def part_of(shard: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"(\d+)/(\d+)", shard)
    if numbers is None:
        raise InputError(f"--shard {shard}: write it as I/N, like 0/4.")
    return int(numbers[1]), int(numbers[2])


def slurm_settings(slurm: bool, **options: Any) -> dict[str, Any] | None:
    given = {name: value for name, value in options.items() if value is not None}
    if given and not slurm:
        raise InputError(f"--{next(iter(given))} is for Slurm. Add --slurm, or leave it out.")
    return given if slurm else None

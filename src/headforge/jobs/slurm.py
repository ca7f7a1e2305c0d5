"""Running calls as a Slurm job array, through submitit.

Results are files that the calls write, and progress is read from `squeue`. So no result is unpickled,
and the cluster needs no accounting database.
"""

import math
import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator

from headforge.errors import InputError
from headforge.files import as_path, content_key
from headforge.jobs.recipes import Settings, read_yaml, validate
from headforge.jobs.workers import MAX_WORKERS, Call, Cores, Workers
from headforge.progress import log, progress

_LOG_FOLDER = "headforge-slurm"
_MOST_TIMEOUTS = 50
_WARNING_S = 30  # before the time limit. Slurm may send it up to a minute earlier.
_LONGEST_POLL_S, _MOST_SILENT_POLLS = 30, 20


def _minutes(value: object) -> int:
    """Slurm's M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(value))):
        raise ValueError("write it as minutes, H:MM:SS or D-H:MM:SS")
    parts = list(map(int, found[2].split(":")))
    units = (60, 1, 1 / 60) if found[1] or len(parts) == 3 else (1, 1 / 60)
    return math.ceil(1440 * int(found[1] or 0) + sum(map(math.prod, zip(parts, units, strict=False))))


class Profile(Settings):
    """What each task asks for. None leaves a key to the cluster."""

    partition: str | None = None
    time: Annotated[int, Field(ge=2, le=365 * 1440), BeforeValidator(_minutes)] = 60
    mem: str | None = None
    gpus: Annotated[int, Field(ge=0, le=64)] = 0
    cpus: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = 1
    tasks: Annotated[int, Field(ge=1, le=1000)] = 100  # the most in an array
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    setup: list[str] = []  # noqa: RUF012 (pydantic copies it)

    @field_validator("mem", mode="before")
    @classmethod
    def _has_a_unit(cls, value: object) -> str | None:
        if not re.fullmatch(r"\d+[MGT]B?|NONE", str(value).upper()):
            raise ValueError("write it with its unit, like 8G")
        return None if value is None else str(value).upper().removesuffix("B")


def choose_workers(folder: Path, workers: int | None, slurm: Mapping[str, Any] | None) -> Workers:
    """`slurm` has a profile's keys, which are laid over those of the file at its `profile`."""
    if slurm is None:
        return Cores(workers)
    given = {key: value for key, value in {"cpus": workers, **slurm}.items() if value is not None}
    path = given.pop("profile", None)
    values = (read_yaml(as_path(path)) if path else {}) | given
    return Slurm(validate(Profile, Profile().model_dump() | values, str(path or "--slurm")), folder)


class Slurm(Workers):
    is_here = False

    def __init__(self, profile: Profile, folder: Path) -> None:
        self.profile, self._logs = profile, folder.resolve() / _LOG_FOLDER
        self._name, self._keep_logs = f"headforge-{content_key(str(self._logs))}", False

    def __enter__(self) -> Self:
        """Tasks outlive the command that sent them, so a rerun first waits for those."""
        if not all(map(shutil.which, ("sbatch", "squeue", "srun"))):
            raise InputError("--slurm needs sbatch, squeue and srun. Run it on the cluster's login node.")
        if queued := self._queued(patient=False):
            for _ in progress(self._endings(queued), "Waiting for an earlier command's tasks", queued):
                pass
        return self

    def __exit__(self, *failure: object) -> None:
        if not (self._keep_logs or failure[0]):
            shutil.rmtree(self._logs, ignore_errors=True)

    def run(self, calls: Sequence[Call], label: str, *, threads: int | None = None) -> str | None:
        count, cpus = min(len(calls), self.profile.tasks), self.profile.cpus
        tasks = [
            _Task(
                calls[len(calls) * index // count : len(calls) * (index + 1) // count],
                label,
                cpus,
                threads and cpus,
                self._logs / f"{uuid.uuid4().hex}.done",
            )
            for index in range(count)
        ]
        if not tasks:
            return None
        jobs = self._submit(tasks)
        log.info(
            "Sent %d tasks. They go on without this command; `scancel -n %s` stops them.", count, self._name
        )
        for _ in progress(self._endings(count), f"{label} on Slurm", count):
            pass
        failed = [job for job, task in zip(jobs, tasks, strict=True) if not task.has_ended_well()]
        if not failed:
            return None
        self._keep_logs = True
        words = (failed[0].stderr() or "").strip().splitlines()
        last = next((line for line in words[::-1] if not line.startswith("srun:")), "It left no log")
        share = f"{len(failed)} of {count} Slurm tasks"
        return f"{share} did not end. Task {failed[0].job_id}: {last} (the logs are in {self._logs})."

    def _submit(self, tasks: list[_Task]) -> list[Any]:
        import submitit

        profile, executor = self.profile, submitit.SlurmExecutor(self._logs, max_num_timeout=_MOST_TIMEOUTS)
        executor.update_parameters(
            **profile.model_dump(exclude={"gpus", "cpus", "tasks"}),
            job_name=self._name,
            # Without it, an srun that inherits the cores per task starts a task on every core.
            ntasks_per_node=1,
            cpus_per_task=profile.cpus,
            gpus_per_node=profile.gpus or None,
            array_parallelism=len(tasks),
            signal_delay_s=_WARNING_S,
            wckey=None,
            additional_parameters={"requeue": True},
        )
        own = {
            name: value for name, value in os.environ.items() if name.startswith(("SLURM_CONF", "SBATCH_"))
        }
        try:
            with submitit.helpers.clean_env():  # of a job that this command itself runs in
                os.environ.update(own)
                return executor.submit_array(tasks)
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the job: {' '.join(str(error).split())}") from None

    def _endings(self, count: int) -> Iterator[None]:
        """Yields once for each of our `count` tasks, as it leaves the queue."""
        started = time.monotonic()
        while count:
            time.sleep(min(0.5 + (time.monotonic() - started) / 30, _LONGEST_POLL_S))
            left = min(self._queued(patient=True), count)
            yield from [None] * (count - left)
            count = left

    def _queued(self, *, patient: bool) -> int:
        """A busy controller sometimes fails to answer."""
        command = ["squeue", "--noheader", "--all", "--array", f"--name={self._name}", "--format=%i"]
        for _ in range(_MOST_SILENT_POLLS if patient else 1):
            answer = subprocess.run(command, capture_output=True, text=True, check=False)
            if answer.returncode == 0:
                return len(answer.stdout.split())
            time.sleep(_LONGEST_POLL_S * patient)
        raise InputError(f"Slurm does not answer: {answer.stderr.strip()}. Rerun the command when it does.")


@dataclass(frozen=True)
class _Task:
    calls: Sequence[Call]
    label: str
    cpus: int
    threads: int | None
    receipt: Path

    def __call__(self) -> None:
        with Cores(self.cpus) as cores:
            if reason := cores.run(self.calls, self.label, threads=self.threads):
                raise InputError(reason)
        self.receipt.touch()

    def checkpoint(self) -> Any:
        """submitit asks for this at a time-out or a pre-emption. The calls skip what they have done."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def has_ended_well(self) -> bool:
        return self.receipt.exists()

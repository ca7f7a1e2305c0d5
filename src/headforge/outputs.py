"""The one rule for who owns an output.

A job claims its output before it starts, and keeps a record there of every input that affects the result.
It may take a place that holds no result, or one whose recorded inputs are all its own. Everything else is
refused, as is a place that a running job holds. Since every file is replaced atomically, and only by one
from the same inputs, an interrupted job loses nothing.
"""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from threading import Lock
from typing import Any

from headforge import __version__
from headforge.errors import InputError
from headforge.files import PARTIAL_SUFFIX, file_sha256, read_json, write_json

type Inputs = Mapping[str, Any]  # by the name that a message or a report gives each; values are JSON

RECORD_FILE = ".headforge-job.json"
# The steps of an unfinished job are work to protect. Those of a finished one only spare a rerun some time.
_JOURNAL_FILE = ".headforge-progress.jsonl"
_FINISHED_JOURNAL_FILE = ".headforge-finished.jsonl"
_ANOTHER_FOLDER = "Choose another folder."
_LOCK_SUFFIX = ".headforge-lock"
# File managers leave these in any folder that is opened.
_LITTER = (".ds_store", "thumbs.db", "desktop.ini", ".directory")
_held_locks: ContextVar[tuple[Path, ...]] = ContextVar("held_locks", default=())
_shown_inputs: ContextVar[Inputs | None] = ContextVar("shown_inputs", default=None)


def describe_job(command: str, inputs: Inputs) -> dict[str, Any]:
    """The record of one of headforge's commands with these inputs."""
    return {"command": command, "version of headforge": __version__, **inputs}


def describe_file(path: Path | None) -> str | None:
    """An input file, by its name and its content."""
    return f"{path.name} (SHA-256 {file_sha256(path)})" if path else None


class Claim:
    """A running job's hold on a folder. One that has no folder stores nothing."""

    def __init__(self, record: Path | None = None) -> None:
        self._record = record
        self._journal = record and record.with_name(_JOURNAL_FILE)
        self._finished: dict[str, Any] = {}
        self._writing = Lock()
        if self._journal and self._journal.exists():
            for line in self._journal.read_bytes().splitlines():
                with suppress(ValueError):  # a line that a killed job left half written
                    self._finished |= json.loads(line)

    def recall(self, step: str) -> Any:
        """The result that this job, or an earlier run of it, stored for `step`; or None."""
        return self._finished.get(step)

    def store(self, step: str, result: Any) -> None:
        """Keep the JSON `result` of a slow step, so that a rerun need not repeat it. Threads may call it."""
        if self._journal:
            with self._writing, self._journal.open("a") as journal:
                journal.write(f"\n{json.dumps({step: result})}")

    def release(self, inputs: Collection[str]) -> None:
        """Take inputs that gave no result off the record, so that a rerun may correct them."""
        if self._record and inputs:
            recorded = read_json(self._record)
            write_json(self._record, {name: recorded[name] for name in recorded if name not in inputs})


@contextmanager
def claim_folder(
    folder: Path | None,
    job: Inputs,
    *,
    record_name: str = RECORD_FILE,
    beside: Collection[str] = (),
    cure: str = _ANOTHER_FOLDER,
) -> Iterator[Claim]:
    """Hold `folder` for one job while the block runs.

    Parameters
    ----------
    folder
        The output. With None, nothing is claimed.
    job
        Every input that affects the result. It may have more than the earlier job had, but none that differs.
    record_name
        The file in `folder` that records `job`.
    beside
        Names in `folder` that have owners of their own.
    cure
        What a refusal advises if the inputs differ.
    """
    if folder is None:
        yield Claim()
        return
    record = folder / record_name
    with exclusive_use(folder, record_name):
        require_free_or_own(folder, job, record_name=record_name, beside=beside, cure=cure)
        journal = folder / _JOURNAL_FILE
        finished_journal = folder / _FINISHED_JOURNAL_FILE
        if not contents_of(folder, (record_name, *beside)):
            finished_journal.unlink(missing_ok=True)  # it may be another job's
        with suppress(FileNotFoundError):
            finished_journal.replace(journal)
        write_json(record, job)
        try:
            with showing_inputs(job):
                yield Claim(record)
            with suppress(FileNotFoundError):
                journal.replace(finished_journal)
        finally:
            if not contents_of(folder, (record_name, *beside)):
                record.unlink(missing_ok=True)


@contextmanager
def claim_files(
    jobs: Mapping[Path, Inputs], beside: Path, *, overwrite: bool = False, cure: str = "Choose another name."
) -> Iterator[None]:
    """Hold some files, in a folder that may hold anything else, while the block runs.

    Parameters
    ----------
    jobs
        Each file that may be written, with every input that affects it.
    beside
        The record is a hidden file next to this one. Jobs that can write the same file name the same one.
    overwrite
        Whether to take the files whoever owns them.
    cure
        The last sentence of a refusal.
    """
    folder = beside.parent
    record = folder / f".{beside.name}{RECORD_FILE}"
    names = {file: os.path.relpath(file, folder) for file in jobs}
    with exclusive_use(folder, record.name):
        entries = read_json(record) if record.exists() else {}
        for file in filter(Path.exists, () if overwrite else jobs):
            entry = entries.get(names[file])
            # The checksum is None if the job that was writing the file was killed.
            if not entry or entry["sha256"] not in (None, file_sha256(file)):
                raise InputError(f"{file} exists, and this would overwrite other work. {cure}")
            if changed := _changed_inputs(entry["inputs"], jobs[file]):
                raise InputError(
                    f"This would overwrite {file}, which was made with another {changed}. {cure}"
                )
        before = {file: _identity(file) for file in jobs}
        new = {names[file]: {"inputs": jobs[file], "sha256": None} for file in jobs if not before[file]}
        rewritten = {
            names[file]: entries[names[file]] | {"sha256": None}
            for file in jobs
            if before[file] and not overwrite
        }
        write_json(record, entries | new | rewritten)
        try:
            yield
        finally:
            for file in filter(Path.exists, jobs):
                if _identity(file) != before[file]:
                    entries[names[file]] = {"inputs": jobs[file], "sha256": file_sha256(file)}
            write_json(record, entries)
            if not entries:
                record.unlink()


def claim_shared_folder(folder: Path, record_name: str, job: Inputs, *, beside: Collection[str] = ()) -> Any:
    """Claim a folder for a job that several processes do together. Returns the record that stands there.

    There is no lock: the first record to be written stays, and the caller compares it with its own.
    `beside` names what the same job may have written before its record.
    """
    record = folder / record_name
    if not record.is_file():
        _require_unclaimed(folder, record_name, beside)
        write_json(record, job, first_wins=True)
    return read_json(record)


def require_free_or_own(
    folder: Path,
    job: Inputs,
    *,
    record_name: str = RECORD_FILE,
    beside: Collection[str] = (),
    cure: str = _ANOTHER_FOLDER,
) -> None:
    """Refuse a folder that `claim_folder`, with the same arguments, would refuse. Nothing is written."""
    record = folder / record_name
    if not record.is_file():
        _require_unclaimed(folder, record_name, beside)
    if record.is_file() and contents_of(folder, (record_name, *beside)):
        require_same_job(folder, read_json(record), job, cure)


def require_same_job(folder: Path, earlier: Inputs, job: Inputs, cure: str = _ANOTHER_FOLDER) -> None:
    """Refuse `folder` if any input that was recorded there is not `job`'s."""
    if changed := _changed_inputs(earlier, job):
        raise InputError(f"{folder} holds other work, made with another {changed}. {cure}")


def require_empty(folder: Path, *, but: Collection[str] = ()) -> None:
    """Refuse an output folder that holds anything except the names in `but`."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a folder for the output.")
    if others := contents_of(folder, but):
        raise InputError(f"{folder} holds other work ({others[0]}). Choose another folder.")


def contents_of(folder: Path, but: Collection[str] = ()) -> list[str]:
    """The names in `folder` that may be someone's work, except those in `but`."""
    names = (entry.name for entry in sorted(folder.glob("*")))
    return [name for name in names if name not in but and not _is_litter(name)]


@contextmanager
def exclusive_use(folder: Path, name: str) -> Iterator[None]:
    """Refuse at once if another process or thread is in a block with the same `folder` and `name`.

    The system drops the lock when its process ends, however it ends.
    """
    from filelock import FileLock, Timeout  # commands that write nothing need not wait for it

    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a folder for the output.")
    path = folder.resolve() / f".{name.lstrip('.')}{_LOCK_SUFFIX}"
    if path in _held_locks.get():  # a command that another one calls
        yield
        return
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another job is writing this output in {folder}. Wait for it, or choose another output."
        ) from None
    with held, _held_locks.set((*_held_locks.get(), path)):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps an open file, and a folder with results stays
                path.unlink()
                if is_new:
                    folder.rmdir()


@contextmanager
def showing_inputs(inputs: Inputs) -> Iterator[None]:
    """Reports that this thread writes within the block list these inputs."""
    with _shown_inputs.set(inputs):
        yield


def shown_inputs() -> Inputs:
    """The inputs of the job that this thread is doing."""
    return _shown_inputs.get() or {}


def _require_unclaimed(folder: Path, record_name: str, beside: Collection[str]) -> None:
    try:
        require_empty(folder, but=beside)
    except InputError:
        if not (folder / record_name).is_file():  # else a job has just claimed it, and its record decides
            raise


def _changed_inputs(earlier: Inputs, job: Inputs) -> str:
    as_recorded = json.loads(json.dumps(job))
    changed = [name for name, value in earlier.items() if as_recorded.get(name) != value]
    return "command" if "command" in changed else " and ".join(changed[:3])


def _is_litter(name: str) -> bool:
    is_ours = name.startswith(".") and name.endswith((PARTIAL_SUFFIX, _LOCK_SUFFIX, _FINISHED_JOURNAL_FILE))
    return is_ours or name.lower() in _LITTER or name.startswith("._")


def _identity(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None

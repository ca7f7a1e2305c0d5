"""The shard runner: make what a dataset lacks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.description import (
    Description,
    Stage,
    claim_folder,
    read_description,
    software_versions,
)
from headforge.datasets.shards import discard_if_damaged, read_shard, shard_fault, write_shard
from headforge.datasets.splits import split_subjects
from headforge.errors import InputError
from headforge.files import remove_partials, write_atomically
from headforge.jobs.threads import available_threads, one_library_thread
from headforge.jobs.workers import Call, Workers
from headforge.progress import log, timed

Fields = dict[str, np.ndarray]
# From a shard's task, the common and earlier stages' fields, and a thread budget, to this stage's.
Maker = Callable[[Any, Fields, int], Fields]


def stacked(samples: Sequence[Fields]) -> Fields:
    return {name: np.array([sample[name] for sample in samples]) for name in samples[0]}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A dataset yet to be made. Each shard depends on its own task alone."""

    description: Description
    makers: Sequence[Maker]  # one for each stage
    tasks: Sequence[Any]  # one for each shard
    common_makers: Sequence[Maker] = ()  # one for each common stage; they get no task
    preview: Callable[[Path], None] | None = None  # runs first, in the dataset's folder
    check_machine: Callable[[], None] | None = None  # before anything is written, if the work is done here


def describe_dataset(
    recipe: Any, subjects: dict[str, int], stages: list[Stage], shard_sizes: list[int], **provenance: Any
) -> Description:
    """Of `subjects` with so many samples each, split as the recipe's `split` and `seed` say."""
    groups, splits = split_subjects(
        list(subjects), list(subjects.values()), seed=recipe.seed, **dict(recipe.split)
    )
    return Description(
        study=recipe.study,
        recipe=recipe.model_dump(mode="json"),
        provenance=software_versions() | provenance,
        stages=stages,
        shard_sizes=shard_sizes,
        groups=groups,
        splits=splits,
    )


def generate(
    plan: Plan,
    folder: Path,
    workers: Workers,
    *,
    shard: tuple[int, int] = (0, 1),
    reuse: Sequence[Path] = (),
    begin: float = 0,
) -> int:
    """Make the missing shards among every `shard[1]`-th from `shard[0]`; return how many.

    It goes round from the share `begin` of them, so that processes with the same shards to make seldom meet.
    """
    part, parts = require_part(shard)
    for other in reuse:
        read_description(other)
    stages, common = plan.description.stages, plan.description.common
    if plan.check_machine and workers.is_here:
        plan.check_machine()
    claim_folder(folder, plan.description)
    if plan.preview and part == 0:
        plan.preview(folder)
    missing = [
        index
        for index in range(part, len(plan.tasks), parts)
        if not all([_is_whole(stage.shard_path(folder, index)) for stage in stages])  # noqa: C419
    ]
    store = _Store(folder.absolute(), [other.absolute() for other in reuse])

    def run(calls: list[Call], label: str) -> None:
        if reason := workers.run(calls, label):
            raise InputError(
                f"{folder} is unfinished. {reason} Rerun the command: it makes only what is missing."
            )

    if not all(store.find_or_adopt(stage, 0) for stage in common):
        run([partial(_make_common, store, common, plan.common_makers)], "Making what all shards share")
    shared = tuple(stage.shard_path(store.folder, 0) for stage in common)
    make = partial(_make_shard, store, stages, plan.makers, shared)
    order = np.roll(missing, -int(begin * len(missing))).tolist()
    run([partial(make, plan.tasks[index], index) for index in order], "Generating shards")
    for place in (folder, *(stage.shard_path(folder, 0).parent for stage in (*common, *stages))):
        if parts == 1 or place != folder:
            remove_partials(place, finished_only=True)
    return len(missing)


def require_part(shard: tuple[int, int]) -> tuple[int, int]:
    if not 0 <= shard[0] < shard[1]:
        raise InputError(f"--shard {shard[0]}/{shard[1]}: I counts from 0 and must be below N.")
    return shard


def _is_whole(path: Path) -> bool:
    fault = shard_fault(path)
    if fault and path.exists():
        log.warning("%s %s: making it again", path, fault)
    return fault is None


@dataclass(frozen=True)
class _Store:
    folder: Path
    others: Sequence[Path]

    def find_or_adopt(self, stage: Stage, index: int) -> bool:
        """Shards never change, so a hard link to another dataset's is as good as a copy."""
        path = stage.shard_path(self.folder, index)
        copies = (stage.shard_path(folder, index) for folder in [self.folder, *self.others])
        whole = next((copy for copy in copies if not shard_fault(copy, checksum=True)), None)
        if whole and whole != path:
            path.parent.mkdir(exist_ok=True)
            discard_if_damaged(path)
            try:
                path.hardlink_to(whole)
            except OSError:
                write_atomically(path, whole.read_bytes(), first_wins=True)
        return whole is not None

    def make(self, stage: Stage, index: int, maker: Maker, task: Any, before: Fields) -> Fields:
        with timed(stage.name):
            with one_library_thread():
                fields = maker(task, before, available_threads())
            write_shard(stage.shard_path(self.folder, index), fields)
        return fields


def _make_shard(
    store: _Store,
    stages: list[Stage],
    makers: Sequence[Maker],
    common: tuple[Path, ...],
    task: Any,
    index: int,
) -> None:
    fields, unread = dict(_read_common(common)), []
    for stage, maker in zip(stages, makers, strict=True):
        if store.find_or_adopt(stage, index):
            unread.append(stage.shard_path(store.folder, index))
            continue
        while unread:
            fields |= read_shard(unread.pop())
        fields |= store.make(stage, index, maker, task, fields)


def _make_common(store: _Store, stages: list[Stage], makers: Sequence[Maker]) -> None:
    """Each is read back, since another process may have written it first."""
    paths: tuple[Path, ...] = ()
    for stage, maker in zip(stages, makers, strict=True):
        if not store.find_or_adopt(stage, 0):
            store.make(stage, 0, maker, None, _read_common(paths))
        paths += (stage.shard_path(store.folder, 0),)


@lru_cache(maxsize=1)
def _read_common(paths: tuple[Path, ...]) -> Fields:
    return {name: values for path in paths for name, values in read_shard(path).items()}

"""The shard runner: make what a dataset lacks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from headforge.datasets.description import Description, Stage, read_description, software_versions
from headforge.datasets.folder import claim_dataset, finish_dataset, release_if_empty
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


class Tally(NamedTuple):
    """Of the shards that one call of `generate` was responsible for."""

    made: int  # at least one of its stages was computed
    reused: int  # it was there already, or was taken whole from another dataset
    stages_reused: list[str]  # the stages that some made shard took from another dataset


def generate(
    plan: Plan,
    folder: Path,
    workers: Workers,
    *,
    shard: tuple[int, int] = (0, 1),
    reuse: Sequence[Path] = (),
    begin: float = 0,
) -> Tally:
    """Make the shards that a dataset lacks.

    Parameters
    ----------
    plan
        The dataset.
    folder
        Where it goes. It may hold some of it, or a smaller dataset that it extends.
    workers
        Who computes.
    shard
        (I, N): only every Nth shard from the Ith.
    reuse
        Other datasets, whose shards are taken where they are the same.
    begin
        The share of the missing shards to start from, so that processes with the same work seldom meet.
    """
    part, parts = require_part(shard)
    for other in reuse:
        read_description(other)
    description = plan.description
    if plan.check_machine and workers.is_here:
        plan.check_machine()
    replaces_description = claim_dataset(folder, description)
    if plan.preview and part == 0:
        plan.preview(folder)
    store = _Store(folder.absolute(), [other.absolute() for other in reuse])
    keys = description.shard_keys()
    own = range(part, len(plan.tasks), parts)
    missing = []
    stages_reused: set[str] = set()
    for index in own:
        lacking = [
            one for one in description.stages if not _is_whole(one.shard_path(folder, index), keys[index])
        ]
        adopted = [stage.name for stage in lacking if store.find_or_adopt(stage, index, keys[index])]
        if len(adopted) < len(lacking):
            missing.append(index)
            stages_reused.update(adopted)
    try:
        _make(plan, store, workers, np.roll(missing, -int(begin * len(missing))).tolist())
    except InputError:
        if parts == 1 and workers.is_here:  # no other process is at work on it
            release_if_empty(folder, description)
        raise
    if replaces_description:
        finish_dataset(folder, description)
    for place in (folder, *(folder / stage.folder_name for stage in description.all_stages)):
        if parts == 1 or place != folder:
            remove_partials(place, finished_only=True)
    return Tally(len(missing), len(own) - len(missing), sorted(stages_reused))


def _make(plan: Plan, store: _Store, workers: Workers, shards: list[int]) -> None:
    def run(calls: list[Call], label: str) -> None:
        if reason := workers.run(calls, label):
            raise InputError(
                f"{store.folder} is unfinished. {reason} Rerun the command: it makes only what is missing."
            )

    common = plan.description.common
    if not all(store.find_or_adopt(stage, 0, None) for stage in common):
        run([partial(_make_common, store, common, plan.common_makers)], "Making what all shards share")
    shared = tuple(stage.shard_path(store.folder, 0) for stage in common)
    make = partial(_make_shard, store, plan.description.stages, plan.makers, shared)
    keys = plan.description.shard_keys()
    run([partial(make, plan.tasks[index], index, keys[index]) for index in shards], "Generating shards")


def require_part(shard: tuple[int, int]) -> tuple[int, int]:
    if not 0 <= shard[0] < shard[1]:
        raise InputError(f"--shard {shard[0]}/{shard[1]}: I counts from 0 and must be below N.")
    return shard


def _is_whole(path: Path, key: str) -> bool:
    fault = shard_fault(path, key)
    if fault and path.exists():
        log.warning("%s %s: making it again", path, fault)
    return fault is None


@dataclass(frozen=True)
class _Store:
    folder: Path
    others: Sequence[Path]

    def find_or_adopt(self, stage: Stage, index: int, key: str | None) -> bool:
        """Shards never change, so a hard link to another dataset's is as good as a copy."""
        path = stage.shard_path(self.folder, index)
        copies = (stage.shard_path(folder, index) for folder in [self.folder, *self.others])
        whole = next((copy for copy in copies if not shard_fault(copy, key, checksum=True)), None)
        if whole and whole != path:
            path.parent.mkdir(exist_ok=True)
            discard_if_damaged(path, key)
            try:
                path.hardlink_to(whole)
            except OSError:
                write_atomically(path, whole.read_bytes(), first_wins=True)
        return whole is not None

    def make(
        self, stage: Stage, index: int, key: str | None, maker: Maker, task: Any, before: Fields
    ) -> Fields:
        with timed(stage.name):
            with one_library_thread():
                fields = maker(task, before, available_threads())
            write_shard(stage.shard_path(self.folder, index), fields, key)
        return fields


def _make_shard(
    store: _Store,
    stages: list[Stage],
    makers: Sequence[Maker],
    common: tuple[Path, ...],
    task: Any,
    index: int,
    key: str,
) -> None:
    fields, unread = dict(_read_common(common)), []
    for stage, maker in zip(stages, makers, strict=True):
        if store.find_or_adopt(stage, index, key):
            unread.append(stage.shard_path(store.folder, index))
            continue
        while unread:
            fields |= read_shard(unread.pop())
        fields |= store.make(stage, index, key, maker, task, fields)


def _make_common(store: _Store, stages: list[Stage], makers: Sequence[Maker]) -> None:
    """Each is read back, since another process may have written it first."""
    paths: tuple[Path, ...] = ()
    for stage, maker in zip(stages, makers, strict=True):
        if not store.find_or_adopt(stage, 0, None):
            store.make(stage, 0, None, maker, None, _read_common(paths))
        paths += (stage.shard_path(store.folder, 0),)


@lru_cache(maxsize=1)
def _read_common(paths: tuple[Path, ...]) -> Fields:
    return {name: values for path in paths for name, values in read_shard(path).items()}

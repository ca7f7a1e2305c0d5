"""Planning a dataset so that it extends a smaller one, and saying why another dataset is of no use."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from headforge.datasets.description import FILE_NAME, Description, read_description
from headforge.datasets.folder import difference
from headforge.errors import InputError
from headforge.jobs.runner import Plan


def plan_beside(
    plan_dataset: Callable[[Any], Plan], recipe: Any, folder: Path, reuse: Sequence[Path]
) -> Plan:
    """The plan for `recipe`, as an extension of an existing dataset where it can be one.

    Parameters
    ----------
    plan_dataset
        The study's planner.
    recipe
        The resolved recipe.
    folder
        The output. A dataset there is the only one that can be extended.
    reuse
        Otherwise the first of these datasets that shares a stage and its first samples is extended.
    """
    plan = plan_dataset(recipe)
    for source in [folder] if (folder / FILE_NAME).is_file() else reuse:
        existing = read_description(source)
        sizes = _earlier_sizes(existing, sum(plan.description.shard_sizes))
        if not sizes or existing.study != recipe.study:
            continue
        split = recipe.split.model_copy(update={"earlier_sizes": sizes})
        try:
            extension = plan_dataset(recipe.model_copy(update={"split": split}))
        except InputError:  # an unrelated dataset's size may be too small a start for this recipe
            continue
        if extension.description.begins_with(existing) and _shared_stages(extension.description, existing):
            return extension
    return plan


def why_not_reused(description: Description, source: Path) -> str | None:
    """A sentence on why no shard of the dataset in `source` is one of `description`'s, if none is."""
    other = read_description(source)
    stages = _shared_stages(description, other)
    shares_samples = any(map(str.__eq__, description.shard_keys(), other.shard_keys(), strict=False))
    if not (stages and shares_samples):
        return f"Nothing of {source} can be reused: it was made with {difference(other, description)}."
    if not any(any((source / name).glob("*.h5")) for name in stages):
        return f"Nothing of {source} can be reused: it has no finished shard."
    return None


def _earlier_sizes(existing: Description, wanted_size: int) -> tuple[int, ...]:
    sizes = [*existing.recipe.get("split", {}).get("earlier_sizes", ()), sum(existing.shard_sizes)]
    return tuple(size for size in sizes if size < wanted_size)


def _shared_stages(one: Description, other: Description) -> set[str]:
    return {stage.folder_name for stage in one.stages} & {stage.folder_name for stage in other.stages}

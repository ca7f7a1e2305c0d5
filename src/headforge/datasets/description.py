"""`dataset.json`: all that a dataset is, apart from its samples."""

from bisect import bisect_right
from collections.abc import Iterable
from importlib import metadata
from itertools import accumulate
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from headforge import __version__
from headforge.errors import InputError
from headforge.files import content_key, read_record

FORMAT_VERSION = 1
FILE_NAME = "dataset.json"
Span = tuple[int, int]  # sample indices: the first, and one past the last


class FieldInfo(BaseModel):
    unit: str
    axes: list[str]


class Stage(BaseModel):
    """One step of generation. Its key follows from its version and its inputs."""

    name: str
    key: str
    version: int | None = Field(default=None, exclude_if=lambda version: version is None)
    fields: dict[str, FieldInfo]
    # Its arrays are about a shard as a whole, such as the head that its samples are from.
    whole_shard: bool = Field(default=False, exclude_if=lambda whole: not whole)

    @property
    def folder_name(self) -> str:
        return f"{self.name}-{self.key}"

    def shard_path(self, dataset: Path, shard: int) -> Path:
        return dataset.joinpath(self.folder_name, f"{shard:06d}.h5")


def new_stage(
    name: str, version: int, inputs: Any, fields: dict[str, FieldInfo], *, whole_shard: bool = False
) -> Stage:
    """A stage, with its key.

    Parameters
    ----------
    name
        What its folder is called.
    version
        Raise it whenever a change to the code changes what the stage stores, and only then.
    inputs
        Everything else that its data depend on, as JSON. The number of samples is not among them.
    fields
        The arrays that it stores.
    whole_shard
        Whether those describe a shard as a whole, and not each sample.
    """
    key = content_key([name, version, inputs])
    return Stage(name=name, key=key, version=version, fields=fields, whole_shard=whole_shard)


class Group(BaseModel):
    """Consecutive samples that belong together, such as the frames of one sequence."""

    name: str
    span: Span
    subject: str
    metadata: dict[str, Any] = {}
    setup: dict[str, Any] = {}


def identities(subjects: Iterable[str], provenance: dict[str, Any]) -> set[str]:
    """Who the subjects are, across datasets. `subject_keys` says it where a name does not."""
    keys = provenance.get("subject_keys", {})
    return {keys.get(subject, subject) for subject in subjects}


class Splits(BaseModel):
    by: str
    leaky: bool
    spans: dict[str, list[Span]]

    def count(self, split: str) -> int:
        return sum(stop - start for start, stop in self.spans[split])


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    study: str
    recipe: dict[str, Any]
    provenance: dict[str, Any]
    common: list[Stage] = []  # of one shard each: what all samples share. `stages` are keyed by them.
    stages: list[Stage]
    shard_sizes: list[int]
    # For each shard, a key of what it depends on beyond its stages' keys and its place, if anything.
    shard_inputs: list[str] = Field(default=[], exclude_if=lambda inputs: not inputs)
    groups: list[Group]
    splits: Splits

    @property
    def contents(self) -> dict[str, Any]:
        """Equal for datasets that hold the same samples, split the same way."""
        return self.model_dump(mode="json", exclude={"recipe", "provenance", "common"})

    @property
    def key(self) -> str:
        return content_key(self.contents)

    @property
    def all_stages(self) -> list[Stage]:
        return [*self.common, *self.stages]

    def shard_keys(self) -> list[str]:
        """Two shards of one stage hold the same samples if their keys here are equal."""
        stops = accumulate(self.shard_sizes)
        inputs = self.shard_inputs or [""] * len(self.shard_sizes)
        return [
            f"{stop - size}-{stop} {own}".strip()
            for stop, size, own in zip(stops, self.shard_sizes, inputs, strict=True)
        ]

    def begins_with(self, other: Description) -> bool:
        """Whether the samples of `other` are the first ones here, in the same shards, groups and splits."""
        count = sum(other.shard_sizes)
        spans = {name: [span for span in own if span[0] < count] for name, own in self.splits.spans.items()}
        return (
            self.shard_keys()[: len(other.shard_sizes)] == other.shard_keys()
            and _as_json(self.groups[: len(other.groups)]) == _as_json(other.groups)
            and self.splits.model_copy(update={"spans": spans}) == other.splits
        )

    def recipe_as_written(self) -> dict[str, Any]:
        """The recipe without the dataset's earlier sizes, which `synth` fills in."""
        split = {key: value for key, value in self.recipe.get("split", {}).items() if key != "earlier_sizes"}
        return self.recipe | {"split": split}

    def subjects(self, split: str) -> list[str]:
        return sorted({group.subject for group, _ in self.spans(split)})

    def spans(self, split: str) -> list[tuple[Group, Span]]:
        """The runs of consecutive samples in `train`, `validation`, `test` or `all`."""
        if split == "all":
            return [(group, group.span) for group in self.groups]
        starts = [group.span[0] for group in self.groups]
        return [(self.groups[bisect_right(starts, span[0]) - 1], span) for span in self.splits.spans[split]]


def _as_json(groups: list[Group]) -> list[dict[str, Any]]:
    return [group.model_dump(mode="json") for group in groups]


def software_versions() -> dict[str, str]:
    """What every dataset's provenance starts with."""
    return {"headforge": __version__, **{name: metadata.version(name) for name in ("numpy", "numba")}}


def read_description(folder: Path, name: str = FILE_NAME) -> Description:
    path = folder / name
    if not path.is_file():
        raise InputError(f"{folder} is no dataset: it has no {name}. `headforge synth` makes one.")
    return read_record(path, Description, FORMAT_VERSION)

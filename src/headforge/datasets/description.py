"""`dataset.json`: all that a dataset is, apart from its samples."""

from bisect import bisect_right
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from headforge import __version__
from headforge.errors import InputError
from headforge.files import content_key, read_record, require_empty, write_json

FORMAT_VERSION = 1
FILE_NAME = "dataset.json"
Span = tuple[int, int]  # sample indices: the first, and one past the last


class FieldInfo(BaseModel):
    unit: str
    axes: list[str]


class Stage(BaseModel):
    """One step of generation. Its key follows from all that its data depend on."""

    name: str
    key: str
    fields: dict[str, FieldInfo]
    # Its arrays are about a shard as a whole, such as the head that its samples are from.
    whole_shard: bool = Field(default=False, exclude_if=lambda whole: not whole)

    def shard_path(self, dataset: Path, shard: int) -> Path:
        return dataset.joinpath(f"{self.name}-{self.key}", f"{shard:06d}.h5")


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
    groups: list[Group]
    splits: Splits

    @property
    def contents(self) -> dict[str, Any]:
        """Equal for datasets that hold the same samples, split the same way."""
        return self.model_dump(mode="json", exclude={"recipe", "provenance", "common"})

    @property
    def key(self) -> str:
        return content_key(self.contents)

    def subjects(self, split: str) -> list[str]:
        return sorted({group.subject for group, _ in self.spans(split)})

    def spans(self, split: str) -> list[tuple[Group, Span]]:
        """The runs of consecutive samples in `train`, `validation`, `test` or `all`."""
        if split == "all":
            return [(group, group.span) for group in self.groups]
        starts = [group.span[0] for group in self.groups]
        return [(self.groups[bisect_right(starts, span[0]) - 1], span) for span in self.splits.spans[split]]


def software_versions() -> dict[str, str]:
    """What every dataset's provenance starts with."""
    return {"headforge": __version__, **{name: metadata.version(name) for name in ("numpy", "numba")}}


def read_description(folder: Path) -> Description:
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"{folder} is no dataset: it has no {FILE_NAME}. `headforge synth` makes one.")
    return read_record(path, Description, FORMAT_VERSION)


def require_own_folder(folder: Path, stages: list[Stage]) -> None:
    """Refuse a folder that holds anything but these stages, which another writer may have begun."""
    if not (folder / FILE_NAME).is_file():
        require_empty(folder, but=(FILE_NAME, *(stage.shard_path(folder, 0).parent.name for stage in stages)))
    elif read_description(folder).stages != stages:
        raise InputError(f"{folder} holds another dataset. Choose another folder.")


def claim_folder(folder: Path, description: Description) -> None:
    """Start this dataset in `folder`, or go on with it. Anything else there is refused."""
    path = folder / FILE_NAME
    if not path.is_file():
        require_own_folder(folder, description.stages)
        write_json(path, description.model_dump(mode="json"))
    existing = read_description(folder)
    if existing.contents != description.contents:
        changed = [key for key, value in description.recipe.items() if existing.recipe.get(key) != value]
        reason = f"another {', '.join(changed)}" if changed else "other input files or program code"
        raise InputError(f"{folder} holds a dataset made with {reason}. Choose another folder.")
    if existing.recipe != description.recipe:
        write_json(path, description.model_dump(mode="json"))

"""Reading a dataset."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import overload

import numpy as np

from headforge.datasets.description import Description, Group, Span, read_description
from headforge.datasets.rows import StoredField
from headforge.datasets.shards import find_fields, read_shard, shard_fault
from headforge.errors import InputError
from headforge.files import as_path

_CURE = "Rerun the command that made the dataset: it makes only what is missing."


class Dataset:
    """The samples of a complete dataset, by index or by range."""

    def __init__(self, path: Path, description: Description) -> None:
        self.path, self.description = path, description
        by_sample = [stage for stage in description.stages if not stage.whole_shard]
        self.fields = {name: stage for stage in by_sample for name in stage.fields}
        self._starts = [0, *accumulate(description.shard_sizes)]
        self._found: dict[tuple[str, int], dict[str, StoredField]] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        return self.sample(index, list(self.fields))

    def sample(self, index: int, fields: Sequence[str]) -> dict[str, np.ndarray]:
        index = range(len(self))[index]
        return {name: self.read(name, index, index + 1)[0] for name in fields}

    def read(self, field: str, start: int, stop: int) -> np.ndarray:
        """One field of the samples from `start` up to `stop`."""
        if not 0 <= start < stop <= len(self):
            raise IndexError(f"{self.path} has {len(self)} samples, not {start} to {stop}")
        parts = []
        for shard in range(bisect_right(self._starts, start) - 1, bisect_right(self._starts, stop - 1)):
            first, end = self._starts[shard : shard + 2]
            parts.append(self._read_shard(field, shard, max(start, first) - first, min(stop, end) - first))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def take(self, field: str, samples: np.ndarray) -> np.ndarray:
        """One field of these samples, read a run of consecutive ones at a time."""
        first = self.read(field, 0, 1)
        values = np.empty((len(samples), *first.shape[1:]), first.dtype)
        ends = np.flatnonzero((np.diff(samples, append=-1) != 1) | (samples % 64 == 63)) + 1
        for start, stop in zip([0, *ends[:-1]], ends, strict=True):
            values[start:stop] = self.read(field, samples[start], samples[stop - 1] + 1)
        return values

    def samples(self, split: str) -> np.ndarray:
        return np.concatenate([np.arange(*span) for _, span in self.spans(split)])

    def subjects(self) -> np.ndarray:
        """Each sample's."""
        return np.array([group.subject for group in self.description.groups for _ in range(*group.span)])

    def common(self, name: str) -> dict[str, np.ndarray]:
        """The arrays of a stage that all samples share."""
        return self.whole(name, 0)

    def whole(self, name: str, shard: int) -> dict[str, np.ndarray]:
        """All the arrays in one shard of a stage."""
        stages = {stage.name: stage for stage in self.description.all_stages}
        if fault := shard_fault(path := stages[name].shard_path(self.path, shard), checksum=True):
            raise InputError(f"{path} {fault}. Delete it. {_CURE}")
        return read_shard(path)

    def spans(self, split: str) -> list[tuple[Group, Span]]:
        return self.description.spans(split)

    def _read_shard(self, field: str, shard: int, start: int, stop: int) -> np.ndarray:
        stage = self.fields[field]
        try:
            if (stage.name, shard) not in self._found:
                self._found[stage.name, shard] = find_fields(stage.shard_path(self.path, shard))
            return self._found[stage.name, shard][field].read(start, stop)
        except Exception:  # h5py has many for a damaged file, and the checksum tells whether it is one
            if fault := shard_fault(path := stage.shard_path(self.path, shard), checksum=True):
                raise InputError(f"{path} {fault}. Delete it. {_CURE}") from None
            raise


class Split:
    """A map-style dataset for torch's `DataLoader`. A sample whose label is missing is left out."""

    def __init__(self, dataset: Dataset, split: str, fields: Sequence[str] | None) -> None:
        if split not in (names := [*dataset.description.splits.spans, "all"]):
            raise InputError(f"There is no split `{split}`. Choose {', '.join(names)}.")
        self.dataset, self.fields = dataset, list(fields or dataset.fields)
        if unknown := set(self.fields) - set(dataset.fields):
            raise InputError(f"There is no field `{min(unknown)}`. Choose from {', '.join(dataset.fields)}.")
        spans = dataset.spans(split)
        self.indices = np.unique(dataset.samples(split)) if spans else np.zeros(0, int)  # into `dataset`
        for name, stage in dataset.fields.items():
            if spans and not stage.fields[name].axes:
                self.indices = self.indices[~np.isnan(dataset.take(name, self.indices))]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        return self.dataset.sample(int(self.indices[index]), self.fields)


def find_faults(path: Path, description: Description, *, checksum: bool = False) -> list[str]:
    keys = description.shard_keys()
    shards: list[tuple[Path, str | None]] = [
        (stage.shard_path(path, 0), None) for stage in description.common
    ]
    shards += [
        (stage.shard_path(path, index), key) for stage in description.stages for index, key in enumerate(keys)
    ]
    return [f"{file} {fault}" for file, key in shards if (fault := shard_fault(file, key, checksum=checksum))]


@overload
def open_dataset(path: str | Path) -> Dataset: ...


@overload
def open_dataset(path: str | Path, split: str = "all", *, fields: Sequence[str] | None = None) -> Split: ...


def open_dataset(
    path: str | Path, split: str | None = None, *, fields: Sequence[str] | None = None
) -> Dataset | Split:
    """Open a dataset, or name the shards that it lacks. `split` and `fields` narrow it, for a loader."""
    path = as_path(path)
    description = read_description(path)
    if faults := find_faults(path, description):
        more = f", and {len(faults) - 3} more" if len(faults) > 3 else ""
        raise InputError(f"{'; '.join(faults[:3])}{more}. {_CURE}")
    dataset = Dataset(path, description)
    return Split(dataset, split or "all", fields) if split or fields else dataset

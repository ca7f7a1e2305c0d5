"""A grid file: a base recipe, the keys to vary, and the seeds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from headforge.errors import InputError
from headforge.files import PathLike
from headforge.jobs.recipes import (
    Overrides,
    Settings,
    TrainingSeed,
    find_file,
    override_layers,
    path_from,
    read_yaml,
    validate,
)

MAX_CELLS = 10_000
Changes = dict[str, Any]  # by dotted key; training keys start with `train.`
_DEFAULTS: dict[str, Any] = {"model": None, "set": {}, "test": {}, "seeds": [0, 1, 2], "metrics": []}


class _File(Settings):
    recipe: str
    model: str | None
    set: Changes
    test: Changes
    vary: Annotated[dict[str, Any], Field(min_length=1)]
    seeds: Annotated[list[TrainingSeed], Field(min_length=1)]
    metrics: list[str]

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        for name, values in self.vary.items():
            named = isinstance(values, dict) and all(isinstance(one, dict | None) for one in values.values())
            if not values or not (named or isinstance(values, list)):
                raise ValueError(
                    f"vary.{name} should be a list of values, or names with their changes. "
                    "Write a nested key with dots, like train.epochs"
                )
            if len(set(map(str, values))) < len(values):
                raise ValueError(f"vary.{name} has a value twice")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds has a value twice")
        if math.prod(map(len, self.vary.values())) * len(self.seeds) > MAX_CELLS:
            raise ValueError(f"a grid holds at most {MAX_CELLS:,} cells")
        return self


@dataclass(frozen=True)
class Variant:
    labels: dict[str, Any]  # by axis
    changes: Changes  # with the grid's `set`

    @property
    def name(self) -> str:
        return ", ".join(f"{axis}={label}" for axis, label in self.labels.items())


@dataclass(frozen=True, kw_only=True)
class Grid:
    path: Path
    recipe: str
    model: str | None
    test_changes: Changes
    variants: list[Variant]
    seeds: list[int]
    metrics: list[str]


def read_grid(name: PathLike, overrides: Overrides = ()) -> Grid:
    """`overrides` change the grid's `set`, or its `seeds`."""
    path = find_file(name, "eval")
    asked = {key: value for layer in override_layers(overrides) for key, value in _leaves(layer)}
    seeds = {"seeds": np.atleast_1d(asked.pop("seeds")).tolist()} if "seeds" in asked else {}
    given = {key: value for key, value in read_yaml(path).items() if value is not None}
    file = validate(_File, _DEFAULTS | {"vary": {}, "recipe": None} | given | seeds, str(path))
    # Paths in the file start at its folder, and those in `overrides` at the working one.
    asked = {key: _as_absolute(value) for key, value in asked.items()}
    fixed, variants = dict(_leaves(file.set)) | asked, []
    for choice in product(*(_options(axis, values) for axis, values in file.vary.items())):
        pairs = [pair for _, changes in choice for pair in _leaves(changes)]
        varied, keys = dict(pairs), [*asked, *(key for key, _ in pairs)]
        if twice := next((key for key in varied if keys.count(key) > 1), None):
            raise InputError(f"{path}: `{twice}` is varied, and also set by another axis or by --set.")
        variants.append(
            Variant(dict(zip(file.vary, (label for label, _ in choice), strict=True)), fixed | varied)
        )
    return Grid(
        path=path,
        recipe=_beside(path, file.recipe),
        model=file.model and _beside(path, file.model),
        test_changes=fixed | dict(_leaves(file.test)),
        variants=variants,
        seeds=file.seeds,
        metrics=file.metrics,
    )


def under(changes: Changes, *roots: str) -> Changes:
    return {key: value for key, value in changes.items() if key.partition(".")[0] in roots}


def without_training(changes: Changes) -> Changes:
    return {key: value for key, value in changes.items() if key not in under(changes, "train")}


def _options(axis: str, values: list | dict) -> list[tuple[Any, Changes]]:
    if isinstance(values, dict):
        return [(str(label), changes or {}) for label, changes in values.items()]
    key = "train.model" if axis == "model" else axis
    return [(value if isinstance(value, int | float | str) else str(value), {key: value}) for value in values]


def _leaves(values: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", value


def _beside(grid: Path, name: str) -> str:
    return path_from(grid.parent, name) if Path(name).suffix else name


def _as_absolute(value: Any) -> Any:
    return path_from(Path(), value) if isinstance(value, str) and ("/" in value or "." in value) else value

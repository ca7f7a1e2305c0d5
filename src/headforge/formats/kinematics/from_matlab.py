"""The impacts in a MATLAB file."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.formats.kinematics.axes import declared_axes
from headforge.formats.kinematics.names import (
    WANTED,
    angular_channel,
    find_rotations,
    is_time,
    likeliest_clocks,
    the_rotation,
)
from headforge.formats.kinematics.recording import Series, Signal, Signals
from headforge.formats.matlab import read_matlab, require_no_objects
from headforge.formats.units import unit_named

_MOST_DEPTH = 8
Struct = dict[str, Any]


def from_matlab(path: Path, wanted: str | None) -> Signals:
    variables = read_matlab(path)
    if signals := list(_signals(variables, [], str(path), "", wanted)):
        return signals
    require_no_objects(path, variables)
    raise InputError(f"{path} holds no {WANTED}. Save a struct with `t` and an n × 3 `ang_vel`.")


def _signals(
    value: Any, above: list[Struct], file: str, name: str, wanted: str | None
) -> Iterator[Callable[[], Signal]]:
    inner = {}
    if isinstance(value, dict):
        if find_rotations(list(dict(_vectors(value))), wanted):
            yield partial(_signal, [value, *above], f"{file}, `{name}`" if name else file, name, wanted)
        inner = {f"{name}.{key}".lstrip("."): item for key, item in value.items()}
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        inner = {f"{name}({index})": item for index, item in enumerate(value, 1)}
    for key, item in inner.items() if len(above) < _MOST_DEPTH else ():
        yield from _signals(item, [value if isinstance(value, dict) else {}, *above], file, key, wanted)


def _vectors(struct: Struct) -> Iterator[tuple[str, np.ndarray]]:
    """An angular channel's columns, or its fields x, y and z, count as three. An empty one still counts."""
    for name, value in struct.items():
        if isinstance(value, dict) and angular_channel(name):
            yield from (
                (f"{key} {name}", one) for key, one in _vectors(value) if key.lower() in ("x", "y", "z")
            )
        elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu":
            if angular_channel(name) and (value.size == 0 or (value.ndim == 2 and 3 in value.shape)):
                columns = value if len(value) == 3 else value.reshape(-1, 3).T
                yield from zip((f"{axis} {name}" for axis in "xyz"), columns.astype(float), strict=True)
            elif value.ndim == 1:
                yield name, value.astype(float)


def _texts(struct: Struct, depth: int = 2) -> Iterator[tuple[str, str]]:
    for key, value in struct.items():
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, dict) and depth and not any(_vectors(value)):  # not another impact's
            yield from ((f"{key} {inner}", text) for inner, text in _texts(value, depth - 1))


def _signal(structs: list[Struct], place: str, event: str, wanted: str | None) -> Signal:
    """`structs` are the impact's own, then those around it, which may hold its clock and its notes."""
    own = [Series(*vector) for vector in _vectors(structs[0])]
    values = [own[index] for index in the_rotation([one.name for one in own], wanted, place)]
    clocks = [
        Series(name, times)
        for struct in structs
        for name, times in _vectors(struct)
        if is_time(name) and len(times) == len(values[0].values)
    ]
    clock = next(
        (clocks[index] for index in likeliest_clocks(dict(enumerate(one.name for one in clocks)))), None
    )
    texts = [text for struct in structs for text in _texts(struct)]
    stated = [part for key, text in texts if "unit" in key.lower() for part in re.split("[,;]", text)]
    return Signal(
        place,
        event,
        [(clock, one) for one in values],
        axes=declared_axes(map(" ".join, texts)),
        units=list(filter(None, map(unit_named, stated))),
        seconds_by_custom=True,
    )

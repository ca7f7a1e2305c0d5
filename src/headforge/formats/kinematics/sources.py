"""Each kind of file, as one function for each of its impacts that gives the signal as it was written."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.formats import isomme
from headforge.formats.kinematics.axes import SAE_AXES, declared_axes
from headforge.formats.kinematics.names import angular_channel, find_triples, is_time, only_one
from headforge.formats.kinematics.recording import Series, Signal
from headforge.formats.matlab import read_matlab, require_no_objects
from headforge.formats.tables import Sheet, read_sheets

Signals = list[Callable[[], Signal]]
_HEADER_ROWS, _MOST_DEPTH = 500, 8
_WANTED = "angular velocity or acceleration about x, y and z"


def from_sheets(path: Path, wanted: str | None) -> Signals:
    """A sheet with no such columns, or with one row for each event, is a summary."""
    sheets = read_sheets(path)
    headers = [_find_header(sheet, wanted) for sheet in sheets]
    events = [(sheet, header) for sheet, header in zip(sheets, headers, strict=True) if header is not None]
    if len(events) > 1:
        events = [(sheet, header) for sheet, header in events if not _is_summary(sheet, header)]
    if not events:
        raise InputError(f"{path} has no columns of {_WANTED}. Head them like `Angular velocity x [rad/s]`.")
    others = [sheet for sheet in sheets if not any(sheet is event for event, _ in events)]
    for_all = declared_axes(note for sheet in others for note in sheet.notes())
    return [partial(_sheet_signal, sheet, header, wanted, for_all) for sheet, header in events]


def _find_header(sheet: Sheet, wanted: str | None) -> int | None:
    rows = enumerate(sheet.rows[:_HEADER_ROWS])
    return next((index for index, (_, cells) in rows if find_triples(cells, wanted, sheet.place)), None)


def _is_summary(sheet: Sheet, header: int) -> bool:
    headings = " ".join(sheet.rows[header][1]).lower()
    return "summary" in sheet.name.lower() or "peak" in headings or "max" in headings


def _sheet_signal(sheet: Sheet, header: int, wanted: str | None, axes: str | None) -> Signal:
    table = sheet.table_under(header)
    triples = find_triples(table.headings, wanted, sheet.place)
    if not triples:
        raise InputError(f"{sheet.place}: the x, y and z columns measure different things. Mend their units.")
    only_one([table.headings[triple[0]] for triple in triples], sheet.place)
    clocks = [
        index for index, heading in enumerate(table.headings) if is_time(heading) and table.has_numbers(index)
    ]
    channels = []
    for column in triples[0]:  # each sensor's time stands before its own columns
        clock = max((index for index in clocks if index < column), default=min(clocks, default=None))
        times = None if clock is None else Series(table.headings[clock], table.numbers(clock))
        channels.append((times, Series(table.headings[column], table.numbers(column))))
    axes = declared_axes(sheet.notes()) or axes
    return Signal(sheet.place, sheet.name, channels, axes=axes, lines=table.lines)


def from_matlab(path: Path, wanted: str | None) -> Signals:
    variables = read_matlab(path)
    if signals := list(_matlab_signals(variables, str(path), "", wanted, None, _MOST_DEPTH)):
        return signals
    require_no_objects(path, variables)
    raise InputError(f"{path} holds no {_WANTED}. Save a struct with `t` and an n × 3 `ang_vel`.")


def _matlab_signals(
    value: Any, file: str, name: str, wanted: str | None, axes: str | None, depth: int
) -> Iterator[Callable[[], Signal]]:
    inner = {}
    if isinstance(value, dict):
        axes = declared_axes(f"{key} {text}" for key, text in value.items() if isinstance(text, str)) or axes
        vectors = dict(_vectors(value))
        if find_triples(list(vectors), wanted, file):
            yield partial(_matlab_signal, vectors, f"{file}, `{name}`" if name else file, name, wanted, axes)
        inner = {f"{name}.{key}".lstrip("."): item for key, item in value.items()}
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        inner = {f"{name}({index})": item for index, item in enumerate(value, 1)}
    for key, item in inner.items() if depth else ():
        yield from _matlab_signals(item, file, key, wanted, axes, depth - 1)


def _vectors(struct: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size > 3:
            if value.ndim == 1:
                yield name, value.astype(float)
            elif value.ndim == 2 and 3 in value.shape and angular_channel(name):
                columns = value.T if value.shape[1] == 3 else value
                yield from (
                    (f"{axis} {name}", column.astype(float))
                    for axis, column in zip("xyz", columns, strict=True)
                )


def _matlab_signal(
    vectors: dict[str, np.ndarray], place: str, event: str, wanted: str | None, axes: str | None
) -> Signal:
    names = list(vectors)
    triples = find_triples(names, wanted, place)
    only_one([names[triple[0]] for triple in triples], place)
    values = [Series(names[index], vectors[names[index]]) for index in triples[0]]
    clocks = [
        Series(name, times)
        for name, times in vectors.items()
        if is_time(name) and len(times) == len(values[0].values)
    ]
    return Signal(place, event, [(next(iter(clocks), None), one) for one in values], axes=axes, unitless=True)


def from_isomme(path: Path, wanted: str | None) -> Signals:
    """One impact for each dummy's head."""
    test = isomme.read_channels(path)
    heads = defaultdict(list)
    for channel in test:
        heads[channel.code[:12]].append(channel)
    triples = {
        head: [own[index] for index in found[0]]
        for head, own in heads.items()
        if (found := find_triples([channel.code for channel in own], wanted, str(path)))
    }
    if not triples:
        raise InputError(
            f"{path}: its test has no channels of a head's {_WANTED} (codes like 11HEAD0000H3AVXP)."
        )
    return [partial(_isomme_signal, f"{path}, {head}", head, own, test) for head, own in triples.items()]


def _isomme_signal(place: str, head: str, own: list[isomme.Channel], test: list[isomme.Channel]) -> Signal:
    channels = [
        (
            Series("time [s]", one.times_s(test)),
            Series(f"{one.code} [{one.header.get('unit', '')}]", one.samples()),
        )
        for one in own
    ]
    return Signal(place, head, channels, axes=SAE_AXES)

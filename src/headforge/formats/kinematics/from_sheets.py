"""The impacts in a text table or a workbook."""

import re
from functools import cache, partial
from pathlib import Path

from headforge.errors import InputError
from headforge.formats.cells import is_number
from headforge.formats.kinematics.axes import SAE_AXES, declared_axes
from headforge.formats.kinematics.names import (
    ISO_CODE,
    WANTED,
    find_rotations,
    is_time,
    likeliest_clocks,
    split_axis,
    the_rotation,
)
from headforge.formats.kinematics.recording import Series, Signal, Signals
from headforge.formats.tables import HEADER_ROWS, Sheet, Table, read_sheets
from headforge.formats.units import heading_words

_SUMMARY = re.compile(r"summary|overview|index|contents", re.IGNORECASE)


def from_sheets(path: Path, wanted: str | None) -> Signals:
    """A sheet with no angular channel is passed over, and so is a summary among several."""
    sheets = read_sheets(path)
    headers = [_find_header(sheet, wanted) for sheet in sheets]
    events = [(sheet, header) for sheet, header in zip(sheets, headers, strict=True) if header is not None]
    events = [(sheet, header) for sheet, header in events if not _SUMMARY.search(sheet.name)] or events
    if not events:
        raise InputError(f"{path} has no columns of {WANTED}. Head them like `Angular velocity x [rad/s]`.")
    others = [sheet for sheet in sheets if not any(sheet is event for event, _ in events)]
    for_all = declared_axes(note for sheet in others for note in sheet.notes())
    return [partial(_signal, sheet, header, wanted, for_all) for sheet, header in events]


def _find_header(sheet: Sheet, wanted: str | None) -> int | None:
    """Of the rows that name the most axes, the last before their numbers: a preamble may name them too."""
    header: int | None = None
    columns: list[int] = []
    for index, (_, cells) in enumerate(sheet.rows[:HEADER_ROWS]):
        if (
            len(columns) >= 3
            and all(map(is_number, cells[: max(columns) + 1][-3:]))
            and len(cells) > max(columns)
        ):
            break
        found = next(iter(find_rotations([cell * (not is_number(cell)) for cell in cells], wanted)), [])
        if len(found) >= max(len(columns), 2):
            header, columns = index, found
    return header


def _signal(sheet: Sheet, header: int, wanted: str | None, axes: str | None) -> Signal:
    table = sheet.table_under(header)
    columns = the_rotation(table.headings, wanted, sheet.place)
    clocks = [_clock_of(table, column) for column in columns]
    table = table.between_notes([*columns, *(clock for clock in clocks if clock is not None)])

    @cache
    def series(column: int) -> Series:
        return Series(table.headings[column], table.numbers(column))

    channels = [
        (None if clock is None else series(clock), series(column))
        for clock, column in zip(clocks, columns, strict=True)
    ]
    coded = SAE_AXES if ISO_CODE.match(table.headings[columns[0]].lower()) else None
    axes = declared_axes(sheet.notes()) or axes or coded
    return Signal(sheet.place, sheet.name, channels, axes=axes, lines=table.lines)


def _clock_of(table: Table, column: int) -> int | None:
    """By its name, then by the rows that it fills, then by its place."""
    named = {index: heading for index, heading in enumerate(table.headings) if is_time(heading)}
    running = {index: heading for index, heading in named.items() if len(table.sample(index)) > 2}
    clocks = likeliest_clocks(running)
    if len(clocks) > 1:
        clocks = [one for one in clocks if table.filled(one) == table.filled(column)] or clocks
    with_axes = (i for i, name in enumerate(table.headings) if split_axis(heading_words(name)[0])[1])
    first_sensor = next(with_axes, column)
    before, after = [one for one in clocks if one < column], [one for one in clocks if one > column]
    leading = min(running, default=0) < first_sensor  # or each clock follows its sensor's columns
    return next(iter(before[::-1] + after if leading else after + before[::-1]), None)

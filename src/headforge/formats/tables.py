"""The one table reader: delimited text and workbooks as people and spreadsheets save them, with units."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import require_small, write_atomically
from headforge.formats.cells import NUMBER, Row, as_python_spells, is_comment, is_data, is_missing, is_number
from headforge.formats.delimited import read_delimited
from headforge.formats.units import conversion, is_unit, split_heading
from headforge.formats.workbooks import WORKBOOK_SUFFIXES, read_workbook

MAX_TABLE_BYTES = 500_000_000
HEADER_ROWS = 500  # within which a header is looked for
_NO_NUMBER = re.compile(rf"^(?!{NUMBER}$).*", re.MULTILINE)
_NOTE_ROWS = 25  # of units and notes, between a header and its numbers or below them
_SPOILT = re.compile(r"\d|^[-+]?(inf(inity)?|∞)$|^#\w+[!?]$")


@dataclass(frozen=True)
class Table:
    place: str  # the file, for messages
    headings: list[str]  # empty if the file has none
    rows: list[list[str]]
    lines: list[int]  # where each row is in the file

    def find(self, *names: str) -> int | None:
        """The column with one of these names, whatever its case, punctuation and unit."""
        wanted = {split_heading(name)[0] for name in names}
        found = [i for i, heading in enumerate(self.headings) if split_heading(heading)[0] in wanted]
        if len(found) > 1:
            raise InputError(f"{self.place} has {len(found)} columns for {names[0]}. Keep one.")
        return found[0] if found else None

    def cells(self, column: int | None) -> list[str]:
        """Empty where a row ends early, or if there is no such column."""
        return [row[column] if column is not None and column < len(row) else "" for row in self.rows]

    def filled(self, column: int) -> list[bool]:
        return list(map(is_number, self.cells(column)))

    def sample(self, column: int) -> set[str]:
        """The different numbers near a column's top. A column of notes or of dates has few."""
        return set(filter(is_number, self.cells(column)[:200]))

    def between_notes(self, columns: list[int]) -> Table:
        """Without the rows, above and below the numbers, that have words in any of these columns."""

        def is_note(row: list[str]) -> bool:
            # A cell like `(0.4)`, `inf` or `#VALUE!` is a number gone wrong, and must not vanish.
            cells = (row[column].lower() for column in columns if column < len(row))
            return any(not is_missing(cell) and not _SPOILT.search(cell) for cell in cells)

        above, below = (
            next((index for index, row in enumerate(rows[:_NOTE_ROWS]) if not is_note(row)), 0)
            for rows in (self.rows, self.rows[::-1])
        )
        start, stop = above, len(self.rows) - below
        return Table(self.place, self.headings, self.rows[start:stop], self.lines[start:stop])

    def numbers(self, column: int) -> np.ndarray:
        """A column as written. An empty cell, or one like `n/a`, is NaN."""
        cells = self.cells(column)
        text = "\n".join(cells)  # one search of it all is several times quicker than one a cell
        marked = _NO_NUMBER.sub(lambda cell: "nan" if is_missing(cell[0]) else "inf", text)
        values = np.array(as_python_spells(marked).split("\n")[: len(cells)], float)
        if len(wrong := np.flatnonzero(np.isinf(values))):
            place = f"{self.place}, line {self.lines[wrong[0]]}, column {column + 1}"
            raise InputError(f"{place}: `{cells[wrong[0]][:40]}` is not a number. Mend or empty that cell.")
        if "." in text and "," in text:
            raise InputError(
                f"{self.place}, column {column + 1} has both points and commas. "
                "Save it with one decimal mark and no thousands separator."
            )
        return values

    def quantity(self, column: int, unit: str) -> np.ndarray:
        """A column converted to `unit` from the unit in its heading."""
        heading = self.headings[column]
        name, written = split_heading(heading)
        if written is None or (factor := conversion(written, unit)) is None:
            raise InputError(f"{self.place}: give `{heading}` its unit, like `{name} [{unit}]`.")
        return self.numbers(column) * factor


@dataclass(frozen=True)
class Sheet:
    """The cells of a file or a worksheet, as text. Empty rows are left out."""

    place: str  # for messages
    name: str  # empty for a text file
    rows: list[Row]
    separator: str = ""  # of a text file

    def table(self) -> Table:
        """Titles and comments are passed over. The row before the numbers is the header."""
        first = next((i for i, (_, row) in enumerate(self.rows) if is_data(row)), None)
        if first is None:
            raise InputError(f"{self.place} holds no rows of numbers.")
        body = [entry for entry in self.rows[first:] if not is_comment(entry[1][0])]
        width = _width(body[0][1])
        above = [row for _, row in self.rows[:first] if _width(row) >= width]
        headings = [cell.lstrip("# ") for cell in above[-1]] if above else []
        if len(above) > 1 and _is_units(headings):
            headings = _with_units(above[-2], headings)
        widest = max(width, len(headings))
        for line, row in body:
            if len(row) < width or any(row[widest:]):
                raise InputError(
                    f"{self.place}, line {line} has {_width(row)} values, unlike the rows before it."
                )
        return Table(self.place, headings, [row for _, row in body], [line for line, _ in body])

    def table_under(self, header: int) -> Table:
        """Below that one of `rows`. Columns may differ in length, and notes may stand beside them."""
        headings, body = [cell.lstrip("# ") for cell in self.rows[header][1]], self.rows[header + 1 :]
        for index, (_, row) in enumerate(body[:_NOTE_ROWS]):
            if sum(map(is_unit, row)) >= min(3, max(_width(headings), 2)):
                headings, body = _with_units(headings, row), body[index + 1 :]
                break
        body = [entry for entry in body if not is_comment(entry[1][0]) or sum(map(is_number, entry[1])) > 2]
        self.require_aligned(header, body, notes_beside=True)
        return Table(self.place, headings, [row for _, row in body], [line for line, _ in body])

    def require_aligned(self, header: int, body: list[Row], *, notes_beside: bool) -> None:
        """A separator inside a cell, such as a decimal comma, shifts the rest of its row.

        An empty cell too many shows that only beside rows without one.
        """
        width, length = _width(self.rows[header][1]), len(self.rows[header][1])
        is_exact = self.separator == "," and any(len(row) == length for _, row in body)
        for line, row in body if self.separator else ():
            if len(row) > width and (
                (is_number(row[width]) if notes_beside else any(row[length:]))
                or (is_exact and row[length:][-1:] == [""])
            ):
                raise InputError(
                    f"{self.place}, line {line} has more values than there are headings. "
                    "Put quotes around a cell that holds the separator."
                )

    def notes(self) -> Iterator[str]:
        """The words in each row."""
        rows = (" ".join(cell for cell in row if not is_number(cell)) for _, row in self.rows)
        return filter(str.strip, rows)


def read_table(path: Path) -> Table:
    return read_sheets(path)[0].table()


def read_sheets(path: Path) -> list[Sheet]:
    require_small(path, MAX_TABLE_BYTES, "Split it.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return [Sheet(f"{path}, sheet `{name}`", name, rows) for name, rows in read_workbook(path).items()]
    return [Sheet(str(path), "", *read_delimited(path))]


def find_headers(path: Path, is_header: Callable[[list[str]], bool]) -> list[tuple[Sheet, int]]:
    """Each sheet and index of a row that may head a table."""
    return [
        (sheet, index)
        for sheet in read_sheets(path)
        for index, (_, cells) in enumerate(sheet.rows[:HEADER_ROWS])
        if is_header(cells)
    ]


def _with_units(names: list[str], units: list[str]) -> list[str]:
    return [
        f"{name} {unit}" if is_unit(unit) and split_heading(name)[1] is None else name
        for name, unit in zip_longest(names, units, fillvalue="")
    ]


def _is_units(row: list[str]) -> bool:
    return 2 * sum(is_unit(cell) or cell == "-" for cell in row) > sum(map(bool, row))


def _width(row: list[str]) -> int:
    return max((index for index, cell in enumerate(row, 1) if cell), default=0)


def write_table(
    path: Path,
    columns: Sequence[Any],
    *,
    headings: Sequence[str] = (),
    separator: str = ",",
    missing: str = "nan",
) -> None:
    """Columns of numbers or words. Words are quoted, so that a spreadsheet takes none for a formula."""

    def spelled(value: Any) -> str:
        if isinstance(value, float):
            return missing if math.isnan(value) else f"{round(value, 8) + 0.0:.8f}"
        if isinstance(value, str) and re.search(r'^[-=+@]|[,;"\t\r\n]', value):
            return '"' + "'" * (value[0] in "-=+@\t\r") + value.replace('"', '""') + '"'
        return missing if value is None else str(value)

    rows = chain([headings] if headings else [], zip(*columns, strict=True))
    lines = (separator.join(map(spelled, row)) + "\n" for row in rows)
    # A file's name need not be valid UTF-8.
    write_atomically(path, (line.encode(errors="backslashreplace") for line in lines))

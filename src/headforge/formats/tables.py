"""The one table reader: delimited text as people and spreadsheets save it, with units."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import write_atomically

MAX_TABLE_BYTES = 500_000_000
_MISSING = {"", "n/a", "na", "nan", "#n/a", "null", "none"}
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #DIV/0!
_UNIT_WORDS = {
    "mm": "mm", "cm": "cm", "m": "m", "um": "um", "µm": "um", "μm": "um", "deg": "deg", "degree": "deg",
    "degrees": "deg", "°": "deg", "rad": "rad", "radians": "rad", "s": "s", "sec": "s",
    "seconds": "s", "ms": "ms", "us": "us", "µs": "us", "μs": "us", "ns": "ns",
}  # fmt: skip


@dataclass(frozen=True)
class Table:
    path: Path
    headings: list[str]  # empty if the file has none
    rows: list[list[str]]
    lines: list[int]  # where each row is in the file

    def find(self, *names: str) -> int | None:
        """The column with one of these names, whatever its case, punctuation and unit."""
        wanted = {split_heading(name)[0] for name in names}
        found = [i for i, heading in enumerate(self.headings) if split_heading(heading)[0] in wanted]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns for {names[0]}. Keep one.")
        return found[0] if found else None

    def numbers(self, column: int) -> np.ndarray:
        """A column as written. An empty cell, or one like `n/a`, is NaN."""
        values = np.full(len(self.rows), np.nan)
        for index, row in enumerate(self.rows):
            cell = row[column] if column < len(row) else ""
            if _NUMBER.fullmatch(cell):
                values[index] = float(cell.replace(",", ".").replace("−", "-"))
            if np.isinf(values[index]) or (np.isnan(values[index]) and cell.lower() not in _MISSING):
                place = f"{self.path}, line {self.lines[index]}, column {column + 1}"
                raise InputError(f"{place}: `{cell[:40]}` is not a number. Mend or empty that cell.")
        cells = [row[column] for row in self.rows if column < len(row)]
        if any("." in cell for cell in cells) and any("," in cell for cell in cells):
            raise InputError(
                f"{self.path}, column {column + 1} has both points and commas. "
                "Save it with one decimal mark and no thousands separator."
            )
        return values

    def quantity(self, column: int, unit: str) -> np.ndarray:
        """A column converted to `unit` from the unit in its heading."""
        heading = self.headings[column]
        name, written = split_heading(heading)
        if written is None or not _registry()(written).is_compatible_with(unit):
            raise InputError(f"{self.path}: give `{heading}` its unit, like `{name} [{unit}]`.")
        return self.numbers(column) * _registry()(written).to(unit).magnitude


def split_heading(heading: str) -> tuple[str, str | None]:
    """`Trans X [mm]` and `trans_x_mm` both give ("transx", "mm")."""
    words = re.findall(r"[^\W_]+|°", re.sub(r"(?<=[a-zXYZ])(?=[A-Z][a-z])", " ", heading).lower())
    if len(words) > 1 and words[-1] in _UNIT_WORDS:
        return "".join(words[:-1]), _UNIT_WORDS[words[-1]]
    return "".join(words), None


def read_table(path: Path) -> Table:
    """Titles, comments and empty rows are passed over. The row before the numbers is the header."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over {MAX_TABLE_BYTES:,} bytes. Split it.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    numbered = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"')]
    separator = _separator([line for _, line in numbered])
    rows = [(n, _cells(line, separator)) for n, line in numbered]
    first = next((i for i, (_, row) in enumerate(rows) if _is_data(row)), None)
    if first is None:
        raise InputError(f"{path} holds no rows of numbers.")
    body = [(n, row) for n, row in rows[first:] if not _COMMENT.match(row[0])]
    width = _width(body[0][1])
    above = [row for _, row in rows[:first] if _width(row) >= width]
    headings = [cell.lstrip("# ") for cell in above[-1]] if above else []
    if len(above) > 1 and _is_units(headings):
        headings = [
            f"{name} {unit}" if split_heading(name)[1] is None else name
            for name, unit in zip_longest(above[-2], headings, fillvalue="")
        ]
    for line, row in body:
        if _width(row) > max(width, len(headings)) or len(row) < width:
            raise InputError(f"{path}, line {line} has {_width(row)} values, unlike the rows before it.")
    return Table(path, headings, [row for _, row in body], [line for line, _ in body])


def _separator(lines: list[str]) -> str:
    """The mark that makes the cleanest cells. `1,5` is two of them only under a header of two."""
    data = [line for line in lines if not _COMMENT.match(line)]
    sample = data[len(data) // 2 :][:20]

    def fitness(mark: str) -> tuple[float, bool]:
        count = len(_cells(sample[0], mark)) if sample else 0
        top = (_cells(line, mark) for line in lines[:20])
        has_header = count > 1 and any(len(row) == count and not _is_data(row) for row in top)
        return sum(_tidiness(line, mark) for line in sample), has_header

    return max("\t;| ,", key=fitness)  # a tie goes to the first


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator))
    except csv.Error:
        cells = [line]
    return [cell.strip().strip('"') for cell in cells]


def _tidiness(line: str, separator: str) -> float:
    """The share of a line that a separator turns into clean cells."""
    cells = [cell for cell in _cells(line, separator) if cell]
    clean = [cell for cell in cells if _NUMBER.fullmatch(cell) or not re.search(r"[,;|\t]", cell)]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return (len(clean) + numbers) / len(cells) if numbers else 0


def _is_data(row: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
    missing = sum(cell.lower() in _MISSING for cell in row if cell)
    return not _COMMENT.match(row[0]) and 2 * (numbers + missing) > sum(map(bool, row))


def _is_units(row: list[str]) -> bool:
    return 2 * sum(cell.strip("[]()").lower() in _UNIT_WORDS for cell in row) > len(row)


def _width(row: list[str]) -> int:
    return max((index for index, cell in enumerate(row, 1) if cell), default=0)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def write_table(
    path: Path,
    columns: Sequence[Any],
    *,
    headings: Sequence[str] = (),
    separator: str = ",",
    missing: str = "nan",
) -> None:
    """Columns of numbers, or of the program's own words."""

    def spelled(value: Any) -> str:
        if isinstance(value, float):
            return missing if math.isnan(value) else f"{round(value, 8) + 0.0:.8f}"
        return str(value)

    lines = chain([headings] if headings else [], (map(spelled, row) for row in zip(*columns, strict=True)))
    write_atomically(path, (f"{separator.join(line)}\n".encode() for line in lines))

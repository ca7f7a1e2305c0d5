"""Delimited text, as rows of cells. Its separator is found from the text."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from headforge.errors import InputError
from headforge.formats.cells import Row, is_comment, is_data, is_number

_QUOTED = re.compile(r'(?<![^,;|\t\n])"(?:[^"]|""){0,32767}+"(?![^,;|\t\n])')  # as long as Excel allows


def read_delimited(path: Path) -> tuple[list[Row], str]:
    """The rows that are not empty, and the separator."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, or as xlsx.") from None
    numbered = [record for record in _records(text) if record[1].strip(' \t,;|"')]
    separator = _separator([line for _, line in numbered])
    return [(number, _cells(line, separator)) for number, line in numbered], separator


def _records(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines. A quoted cell may run over several, as a spreadsheet saves a note."""
    if '"' not in text:
        yield from enumerate(text.split("\n"), 1)
        return
    number = 1
    for record in _QUOTED.sub(lambda cell: cell[0].replace("\n", "\0"), text).split("\n"):
        yield number, record.replace("\0", " ")
        number += 1 + record.count("\0")


def _separator(lines: list[str]) -> str:
    """The mark that makes the cleanest cells. `1,5` is two of them only under a header of two."""
    data = [line for line in lines if not is_comment(line)]
    sample = data[len(data) // 2 :][:20]

    def fitness(mark: str) -> tuple[float, bool]:
        count = len(_cells(sample[0], mark)) if sample else 0
        top = (_cells(line, mark) for line in lines[:20])
        has_header = count > 1 and any(len(row) == count and not is_data(row) for row in top)
        return sum(_tidiness(line, mark) for line in sample), has_header

    def is_regular(mark: str) -> bool:
        counts, top = (
            {len(_cells(line, mark)) for line in sample},
            [_cells(line, mark) for line in lines[:20]],
        )
        return any(counts == {len(row)} != {1} and all(cell[:1].isalpha() for cell in row) for row in top)

    # Where another mark gives even rows under a row of words, spaces belong to the cells.
    return max("\t;|," if any(map(is_regular, "\t;|,")) else "\t;| ,", key=fitness)  # a tie goes to the first


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return list(map(str.strip, line.split(None if separator == " " else separator)))
    try:
        cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator))
    except csv.Error:
        cells = [line]
    return [cell.strip().strip('"') for cell in cells]


def _tidiness(line: str, separator: str) -> float:
    """The share of a line that a separator turns into clean cells."""
    cells = [cell for cell in _cells(line, separator) if cell]
    clean = [cell for cell in cells if is_number(cell) or not re.search(r"[,;|\t]", cell)]
    numbers = sum(map(is_number, cells))
    return (len(clean) + numbers) / len(cells) if numbers else 0

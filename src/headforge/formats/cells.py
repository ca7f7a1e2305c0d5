"""What the text of a table's cell holds."""

import re

NUMBER = r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
Row = tuple[int, list[str]]  # its number, and its cells
_MISSING = {"", "n/a", "na", "nan", "#n/a", "null", "none"}
_NUMBER = re.compile(NUMBER)
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #DIV/0!


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_comment(text: str) -> bool:
    return "#" in text and bool(_COMMENT.match(text))


def is_data(row: list[str]) -> bool:
    numbers = sum(map(is_number, row))
    missing = sum(is_missing(cell) for cell in row if cell)
    return not is_comment(row[0]) and 2 * (numbers + missing) > sum(map(bool, row))


def as_number(cell: str) -> float:
    if not is_number(cell):
        raise ValueError("not a number")
    return float(as_python_spells(cell))


def as_python_spells(numbers: str) -> str:
    return numbers.replace(",", ".").replace("−", "-")

"""Excel workbooks, as rows of text."""

import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

from headforge.errors import InputError
from headforge.formats.cells import Row

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_UNPACKED_BYTES, MAX_CELLS = 1_000_000_000, 20_000_000


def read_workbook(path: Path) -> dict[str, list[Row]]:
    """Each sheet's rows that are not empty. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Split it.")
            return _rows(path, openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets)
    except zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError:
        raise InputError(f"{path} is no xlsx workbook, or is damaged. Save it again as xlsx.") from None


def _rows(path: Path, sheets: list[Any]) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {sheet.title: [] for sheet in sheets}
    count = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # many writers state them wrongly
        for number, values in enumerate(sheet.values, 1):
            if (count := count + 1 + len(values)) > MAX_CELLS:
                raise InputError(f"{path} holds over {MAX_CELLS:,} cells. Split it.")
            if any(
                cells := ["" if value is None else str(value).replace("\n", " ").strip() for value in values]
            ):
                rows[sheet.title].append((number, cells))
    return rows

"""A table of points on a hood, and finding them on its outer panel."""

from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.tables import Table, find_headers
from headforge.formats.units import split_heading
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.grid import Top

MAX_POINTS = 100_000
_OFF_PANEL_MM = 25


def read_point_table(path: Path) -> tuple[Table, np.ndarray]:
    """The table, and its x, y and z in mm. A column that is left out is NaN."""
    if not (
        found := find_headers(path, lambda row: len({split_heading(cell)[0] for cell in row} & {*"xyz"}) > 1)
    ):
        raise InputError(
            f"{path} has no columns of coordinates. Head them x, y and z, in mm or like `x [m]`."
        )
    sheet, header = found[0]
    table = sheet.table_under(header)
    columns = [table.find(axis) for axis in "xyz"]
    table = table.between_notes([column for column in columns if column is not None])
    if not 0 < len(table.rows) <= MAX_POINTS:
        raise InputError(f"{path} must hold 1 to {MAX_POINTS:,} points.")

    def coordinate(column: int | None) -> np.ndarray:
        if column is None:
            return np.full(len(table.rows), np.nan)
        return (
            table.quantity(column, "mm")
            if split_heading(table.headings[column])[1]
            else table.numbers(column)
        )

    return table, np.column_stack(list(map(coordinate, columns)))


def onto_panel(design: Design, points_mm: np.ndarray, places: list[str]) -> np.ndarray:
    """From the deck's axes to the outer panel, straight up or down. `places` says where each was written."""
    source = np.abs(design.turn).argmax(1)
    turned_mm = points_mm[:, source] * design.turn.sum(1)
    lifted_mm = Top(design).lift(turned_mm)
    if (
        wrong := np.flatnonzero(
            np.isnan(lifted_mm[:, 2]) | (np.abs(lifted_mm - turned_mm)[:, 2] > _OFF_PANEL_MM)
        )
    ).size:
        spelled = ",".join(f"{value:g}" for value in points_mm[wrong[0]] if np.isfinite(value))
        raise InputError(
            f"{places[wrong[0]]}: {spelled} is not on the outer panel. Give points in the deck's axes, in mm."
        )
    return lifted_mm

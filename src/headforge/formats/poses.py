"""`poses.csv`: one pose a row, with units in the headings and, if need be, a time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.tables import Table, read_table, write_table
from headforge.measures.frames import POSE_COLUMNS

_TIME_NAMES = ("time", "t", "timestamp", "timestamps", "onset", "elapsed time", "zeit", "temps")


@dataclass(frozen=True)
class PoseTrace:
    poses: np.ndarray  # NaN where the file has none
    times_s: np.ndarray | None


def write_poses(path: Path, poses: np.ndarray) -> None:
    write_table(path, list(poses.T), headings=POSE_COLUMNS)


def read_poses(path: Path) -> PoseTrace:
    table = read_table(path)
    columns = []
    for name in POSE_COLUMNS:
        kind, axis, unit = name.split("_")
        spellings = (
            [f"translation {axis}", f"t{axis}", axis] if kind == "trans" else [f"rotation {axis}", f"r{axis}"]
        )
        column = table.find(name, *spellings)
        if column is None:
            raise InputError(f"{path} has no column {name}. Head its columns {', '.join(POSE_COLUMNS)}.")
        columns.append(table.quantity(column, unit))
    time_column = table.find(*_TIME_NAMES)
    times_s = None if time_column is None else _rising(table, table.quantity(time_column, "s"))
    return PoseTrace(np.stack(columns, 1), times_s)


def read_times_s(path: Path) -> np.ndarray:
    """A column of times: under a heading such as `time_ms`, or alone and in seconds."""
    table = read_table(path)
    column = table.find(*_TIME_NAMES)
    if column is not None:
        return _rising(table, table.quantity(column, "s"))
    if table.headings or len(table.rows[0]) > 1:
        raise InputError(f"{path} has no column of times. Head it `time_s`.")
    return _rising(table, table.numbers(0))


def _rising(table: Table, times_s: np.ndarray) -> np.ndarray:
    wrong = np.flatnonzero(~(np.diff(times_s, prepend=-np.inf) > 0))
    if len(wrong):
        raise InputError(f"{table.place}, line {table.lines[wrong[0]]}: time must rise from row to row.")
    return times_s

"""A headform's acceleration, from a table, LS-DYNA's histories or ISO-MME."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.cells import is_number
from headforge.formats.decks.units import SYSTEMS
from headforge.formats.histories import is_history, read_history
from headforge.formats.isomme import is_isomme, read_channels
from headforge.formats.tables import Sheet, find_headers
from headforge.formats.units import (
    ACCELERATION_UNIT,
    acceleration_unit,
    conversion,
    heading_words,
    unit_named,
)
from headforge.measures.timing import resampled

MAX_SAMPLES = 5_000_000
_TIMES = {"t", "time", "timestamp", "zeit", "temps"}
_ROTATIONS = {"angular", "ang", "rot", "rotational"}
_ISO_CODE = re.compile(r"\W*[0-9A-Z]{12}AC([XYZR])[0-9A-Z]\b")
_RESULTANTS = {"r", "res", "resultant", "mag", "magnitude"}
_LONGEST_STEP_S, _LONGEST_GAP = 1.001e-3, 3


@dataclass(frozen=True)
class Acceleration:
    step_s: float
    start_s: float
    values_m_s2: np.ndarray  # (sample, 3), or (sample, 1) for a resultant
    reading: str  # what was read


def read_acceleration(
    path: Path, *, units: str | None = None, node: int | None = None, channel: str | None = None
) -> Acceleration:
    """Evenly sampled. `units` is for files that state none: a system like `mm-ms-kg`, or like `ms,g`."""
    stated = _stated_units(units)
    if is_history(path):
        history = read_history(path, node)
        if None in stated:
            raise InputError(f"{path} does not state its units. Give --units {', '.join(SYSTEMS)}.")
        found = history.times * stated[0], history.accelerations * stated[1], f"node {history.node}"
    else:
        found = _from_isomme(path, channel) if is_isomme(path) else _from_table(path, stated, channel)
    return _evenly(path, *found)


def _stated_units(units: str | None) -> tuple[float | None, float | None]:
    """The factors to s and to m/s²."""
    if units is None:
        return None, None
    if system := SYSTEMS.get(units.lower()):
        return system.ms / 1000, 1000 * system.mm / system.ms**2
    time, _, acceleration = units.partition(",")
    factors = conversion(unit_named(time) or "m", "s"), _factor(acceleration)
    if None in factors:
        raise InputError(
            f"--units {units}: give {', '.join(SYSTEMS)}, or a time and an acceleration like ms,g."
        )
    return factors


def _factor(text: str) -> float | None:
    """To m/s²."""
    unit = acceleration_unit(text)
    return conversion(unit, "m/s^2") if unit else None


def _axis_of(heading: str) -> str | None:
    """x, y, z, r for a resultant, or ? for no axis, if the heading may be a linear acceleration's."""
    if coded := _ISO_CODE.match(heading.upper()):
        return coded[1].lower()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", ACCELERATION_UNIT.sub(" ", heading))
    words, other_unit = heading_words(
        re.sub(r"(?i)\b(a|acc|accel|accl)([xyzr]|res)(?![a-z])|\b([xyz])(?=acc)", r"\1 \2\3 ", spaced)
    )
    axes = {word if word in "xyz" else "r" for word in words if word in {*"xyz", *_RESULTANTS}}
    named = ACCELERATION_UNIT.search(heading) or any(
        word == "a" or word.startswith(("acc", "beschl")) for word in words
    )
    if other_unit or len(axes) > 1 or _ROTATIONS & {*words} or not (named or {*words} == {"resultant"}):
        return None
    return min(axes, default="?")


def _from_table(
    path: Path, stated: tuple[float | None, float | None], channel: str | None
) -> tuple[np.ndarray, np.ndarray, str]:
    sheet, header = _find_header(path)
    table = sheet.table_under(header)
    headings = table.headings
    clock = next(index for index, heading in enumerate(headings) if _is_time(heading))
    axes = {
        index: _axis_of(name)
        for index, name in enumerate(headings)
        if (channel or "").lower() in name.lower()
    }
    columns = [index for axis in "xyz" for index in axes if axes[index] == axis]
    columns = (
        columns or [index for index in axes if axes[index] == "r"] or [index for index in axes if axes[index]]
    )
    if [axes[index] for index in columns] not in (["x", "y", "z"], ["r"], ["?"]):
        found = ", ".join(headings[index] for index in columns) or "none"
        raise InputError(
            f"{path} needs one x, y and z acceleration, or one resultant; it has {found}. "
            "Choose with --channel."
        )
    table = table.between_notes([clock, *columns])
    written = heading_words(headings[clock])[1]
    factors = [
        conversion(written, "s") if written else stated[0],
        *(
            _factor(headings[index]) if ACCELERATION_UNIT.search(headings[index]) else stated[1]
            for index in columns
        ),
    ]
    if None in factors:
        heading = headings[[clock, *columns][factors.index(None)]]
        raise InputError(
            f"{path}: `{heading}` has no unit that we know. "
            "Write it like `time [ms]` and `ax [g]`, or give --units ms,g."
        )
    values = np.column_stack([table.numbers(index) for index in (clock, *columns)]) * factors
    if (holes := np.flatnonzero(np.isnan(values).any(1) & ~np.isnan(values).all(1))).size:
        raise InputError(
            f"{table.place}, line {table.lines[holes[0]]} has an empty cell. Fill it in, or delete the row."
        )
    values = values[~np.isnan(values[:, 0])]
    return values[:, 0], values[:, 1:], ", ".join(headings[index] for index in (clock, *columns))


def _is_time(heading: str) -> bool:
    return bool(_TIMES & {*heading_words(heading)[0][:2]})


def _find_header(path: Path) -> tuple[Sheet, int]:
    def is_header(cells: list[str]) -> bool:
        words = [cell for cell in cells if not is_number(cell)]
        return any(map(_is_time, words)) and any(map(_axis_of, words))

    found = find_headers(path, is_header)
    if len({sheet.name for sheet, _ in found}) != 1:
        problem = "several sheets" if found else "no columns"
        raise InputError(
            f"{path} has {problem} of time and acceleration. "
            "Give one table, headed like `time [ms], ax [g], ay [g], az [g]`."
        )
    return found[-1]


def _from_isomme(path: Path, wanted: str | None) -> tuple[np.ndarray, np.ndarray, str]:
    """A code's letters 13 to 15 are its quantity and direction."""
    test = read_channels(path)
    own = next((channel for channel in test if channel.path.name == path.name), None)
    if own and own.code[12:14] != "AC":
        name, unit = own.header.get("name of the channel", own.code), own.header.get("unit")
        raise InputError(
            f"{path} holds {name}, in {unit}. HIC needs the head's linear acceleration: "
            "give one of those channels."
        )
    chosen = [one for one in test if one.code[12:14] == "AC" and (wanted or "").upper() in one.code]
    chosen = (
        [one for one in chosen if (one.code[:14], one.code[15:]) == (own.code[:14], own.code[15:])]
        if own
        else chosen
    )
    chosen = [one for one in chosen if one.code[2:6] == "HEAD"] or (chosen if own or wanted else [])
    chosen = sorted([one for one in chosen if one.code[14] in "XYZ"] or chosen, key=lambda one: one.code[14])
    if "".join(one.code[14] for one in chosen) not in ("XYZ", "R"):
        found = ", ".join(one.code for one in chosen) or "none"
        raise InputError(
            f"{path} needs one head's x, y and z acceleration, or its resultant; it has {found}. "
            "Choose with --channel."
        )
    times_s, factors = chosen[0].times_s(test), [_factor(one.header.get("unit", "")) for one in chosen]
    if None in factors or not all(np.array_equal(one.times_s(test), times_s) for one in chosen):
        raise InputError(
            f"{path}: its channels must share their times, and be in m/s² or g. Export them again."
        )
    return (
        times_s,
        np.column_stack([one.samples() for one in chosen]) * factors,
        ", ".join(one.code for one in chosen),
    )


def _evenly(path: Path, times_s: np.ndarray, values_m_s2: np.ndarray, reading: str) -> Acceleration:
    """A solver writes at the first step past each interval, so its times are never quite even."""
    steps_s = np.diff(times_s)
    if not 5 <= len(times_s) <= MAX_SAMPLES or not np.isfinite(values_m_s2).all():
        raise InputError(
            f"{path} needs 5 to {MAX_SAMPLES:,} samples, all of them numbers. It has {len(times_s):,}."
        )
    if not (steps_s > 0).all():
        raise InputError(
            f"{path}: time does not rise after {times_s[np.argmin(steps_s > 0)]:g} s. "
            "Give one impact, with enough digits."
        )
    if (
        steps_s.max() > _LONGEST_GAP * max(np.median(steps_s), 1e-4 / _LONGEST_GAP)
        or np.median(steps_s) > _LONGEST_STEP_S
    ):
        raise InputError(
            f"{path} has a step of {steps_s.max() * 1000:.3g} ms. "
            "HIC needs even samples, 1 ms apart at most: check the units."
        )
    even_s = np.linspace(
        times_s[0], times_s[-1], min(round(np.ptp(times_s) / np.median(steps_s)) + 1, MAX_SAMPLES)
    )
    values_m_s2 = resampled(even_s, times_s, values_m_s2)
    return Acceleration(float(even_s[1] - even_s[0]), float(times_s[0]), values_m_s2, reading)

"""From a signal as it was written to a rotation in known units and axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from headforge.errors import InputError
from headforge.formats.kinematics.axes import DEFAULT_AXES, parse_axes, to_head_frame
from headforge.formats.kinematics.names import angular_channel
from headforge.formats.units import conversion, heading_words, unit_named

MAX_DURATION_S, MAX_SPEED_RAD_S = 1.1, 200
_LEAST_DURATION_S, _LEAST_SAMPLES, _LEAST_RATE_HZ = 0.004, 5, 50


@dataclass(frozen=True, kw_only=True)
class Hints:
    """For what a file does not say itself."""

    axes: str | None = None
    units: str | None = None  # like "s,rad/s"
    rate_hz: float | None = None
    channel: str | None = None  # a part of the wanted channels' names

    def __post_init__(self) -> None:
        to_head_frame(parse_axes(self.axes or DEFAULT_AXES), "--axes")
        self.unit_like("s")
        if self.rate_hz is not None and not 0 < self.rate_hz < np.inf:
            raise InputError(f"--rate {self.rate_hz:g}: give the samples per second.")

    def unit_like(self, wanted: str) -> str | None:
        units = [unit_named(text) for text in self.units.split(",")] if self.units else []
        if None in units:
            raise InputError(f"--units {self.units}: write them like s,rad/s or ms,deg/s^2.")
        return next((unit for unit in units if unit and conversion(unit, wanted)), None)


class Series(NamedTuple):
    name: str
    values: np.ndarray


@dataclass(frozen=True)
class Signal:
    place: str  # for messages
    event: str  # its name within the file, if it has one
    channels: Sequence[tuple[Series | None, Series]]  # the times and values of x, y and z
    axes: str | None = None  # as the file declares them
    unitless: bool = False  # the format has no place for units, and SI is its custom
    lines: Sequence[int] = ()


@dataclass(frozen=True)
class Recording:
    place: str
    event: str
    times_s: np.ndarray
    spin_rad_s: np.ndarray  # (sample, 3) about x forward, y left and z up
    reading: list[str]  # what was read, and what was assumed

    @property
    def rate_hz(self) -> float:
        """Of the usual step. Times may be rounded, and samples missing."""
        steps = np.diff(self.times_s)
        return float(1 / steps[steps < 1.75 * np.median(steps)].mean())


def interpret(signal: Signal, hints: Hints) -> Recording:
    reading: list[str] = []
    channels = [_channel(signal, *pair, hints, reading) for pair in signal.channels]
    times_s = max((times for times, _ in channels), key=len)
    times_s = times_s[np.all([np.isin(times_s, times) for times, _ in channels], 0) | _has_own_clocks(signal)]
    _check_span(signal, times_s)
    spin = np.stack([np.interp(times_s, *channel) for channel in channels], 1)
    if (peak := np.linalg.norm(spin, axis=1).max()) > MAX_SPEED_RAD_S:
        raise InputError(
            f"{signal.place} reaches {peak:.0f} rad/s, and no head turns at over {MAX_SPEED_RAD_S}. "
            "Check its units: mend the headings, or give --units."
        )
    axes = signal.axes or parse_axes(hints.axes or DEFAULT_AXES)
    reading.append(
        f"axes {axes} ({'as the file says' if signal.axes else 'as given' if hints.axes else 'assumed'})"
    )
    spin = spin @ to_head_frame(axes, signal.place)
    return Recording(signal.place, signal.event, times_s, spin, list(dict.fromkeys(reading)))


def _has_own_clocks(signal: Signal) -> bool:
    first, *others = (times for times, _ in signal.channels)
    return any(first and other and not np.array_equal(first.values, other.values, True) for other in others)


def _channel(
    signal: Signal, times: Series | None, series: Series, hints: Hints, reading: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """One axis's times in s and angular velocities in rad/s, without the empty cells."""
    if times:
        times_s = _converted(signal, times, "s", hints, reading)
    elif hints.rate_hz:
        times_s = np.arange(len(series.values)) / hints.rate_hz
        reading.append(f"{hints.rate_hz:g} samples a second (as given)")
    else:
        raise InputError(
            f"{signal.place} has no time column. Give the sample rate with --rate, like --rate 1000."
        )
    if len(times_s) != len(series.values):
        raise InputError(
            f"{signal.place}: `{series.name}` and its times differ in length. Export them again."
        )
    kind = angular_channel(series.name)
    is_velocity = kind is None or kind.is_velocity
    values = _converted(signal, series, "rad/s" if is_velocity else "rad/s^2", hints, reading)
    rows = np.flatnonzero(np.isfinite(times_s) & np.isfinite(values))
    if len(backwards := rows[1:][np.diff(times_s[rows]) <= 0]):
        where = f"line {signal.lines[backwards[0]]}" if signal.lines else f"sample {backwards[0] + 1}"
        raise InputError(f"{signal.place}, {where}: time must rise. Give one impact, with enough decimals.")
    _check_span(signal, times_s[rows])
    if is_velocity:
        return times_s[rows], values[rows]
    reading.append("integrated from rest")
    return times_s[rows], cumulative_trapezoid(values[rows], times_s[rows], initial=0)


def _converted(signal: Signal, series: Series, wanted: str, hints: Hints, reading: list[str]) -> np.ndarray:
    written, given = heading_words(series.name)[1], hints.unit_like(wanted)
    unit = written or given or (wanted if signal.unitless else None)
    if unit is None:
        raise InputError(f"{signal.place}: `{series.name}` has no unit. Give --units, like --units s,rad/s.")
    if (factor := conversion(unit, wanted)) is None:
        raise InputError(
            f"{signal.place}: `{series.name}` cannot be in {unit}. Head it with a unit like {wanted}."
        )
    reading.append(
        f"`{series.name}`" + ("" if written else f" in {unit} ({'as given' if given else 'assumed'})")
    )
    return series.values * factor


def _check_span(signal: Signal, times_s: np.ndarray) -> None:
    if len(times_s) < _LEAST_SAMPLES:
        raise InputError(
            f"{signal.place} holds {len(times_s)} samples. An impact needs {_LEAST_SAMPLES} or more."
        )
    duration_s = times_s[-1] - times_s[0]
    if not _LEAST_DURATION_S <= duration_s <= MAX_DURATION_S or len(times_s) < _LEAST_RATE_HZ * duration_s:
        raise InputError(
            f"{signal.place} has {len(times_s)} samples in {duration_s:g} s. "
            f"An impact lasts from 4 ms to 1 s, at {_LEAST_RATE_HZ} Hz or more. "
            "Check the unit of time (--units, --rate), or cut out the impact."
        )

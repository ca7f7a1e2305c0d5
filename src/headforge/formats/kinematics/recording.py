"""From a signal as it was written to a rotation in known units and axes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headforge.errors import InputError
from headforge.formats.kinematics import flaws
from headforge.formats.kinematics.axes import DEFAULT_AXES, parse_axes, to_head_frame
from headforge.formats.kinematics.names import angular_channel
from headforge.formats.units import conversion, heading_words, unit_named
from headforge.measures.filters import running_integral

MAX_DURATION_S, MAX_SPEED_RAD_S = 1.1, 200
_LEAST_DURATION_S, _LEAST_SAMPLES, _LEAST_RATE_HZ = 0.004, 5, 50
_VOLUNTARY_RAD_S2 = 50  # a head that moves before an impact may accelerate this much
_HARMLESS_DRIFT_RAD_S = 1.0
_HARMLESS_DRIFT_SHARE = 0.1  # of the peak angular velocity


@dataclass(frozen=True, kw_only=True)
class Hints:
    """For what a file does not say itself."""

    axes: str | None = None
    units: str | None = None  # like "s,rad/s"
    rate_hz: float | None = None
    channel: str | None = None  # a part of the wanted channels' names

    def __post_init__(self) -> None:
        to_head_frame(parse_axes(self.axes or DEFAULT_AXES), "--axes")
        if None in self.named_units():
            raise InputError(f"--units {self.units}: write them like s,rad/s or ms,deg/s^2.")
        if self.rate_hz is not None and not 0 < self.rate_hz < np.inf:
            raise InputError(f"--rate {self.rate_hz:g}: give the samples per second.")

    def named_units(self) -> list[str | None]:
        return [unit_named(text) for text in self.units.split(",")] if self.units else []


class Series(NamedTuple):
    name: str
    values: np.ndarray


@dataclass(frozen=True)
class Signal:
    place: str  # for messages
    event: str  # its name within the file, if it has one
    channels: Sequence[tuple[Series | None, Series]]  # the times and values of x, y and z
    axes: str | None = None  # as the file declares them
    units: Sequence[str] = ()  # that it states apart from the channels' names
    seconds_by_custom: bool = False  # safe, since milliseconds taken for seconds give an impossible duration
    lines: Sequence[int] = ()


Signals = list[Callable[[], Signal]]  # one for each impact in a file


@dataclass(frozen=True)
class Recording:
    place: str
    event: str
    times_s: np.ndarray
    spin_rad_s: np.ndarray  # (sample, 3) about x forward, y left and z up
    sensor_axes: str
    reading: list[str]  # what was read, and what was assumed
    flags: list[str]  # what is wrong with it

    @property
    def rate_hz(self) -> float:
        steps = np.diff(self.times_s)
        return float(1 / steps[steps < flaws.LONGEST_STEP * np.median(steps)].mean())


class _Axis(NamedTuple):
    """Without its empty cells."""

    name: str
    times_s: np.ndarray
    spin_rad_s: np.ndarray
    spin_up_rad_s2: np.ndarray | None  # if that is what was recorded


def interpret(signal: Signal, hints: Hints) -> Recording:
    names = dict.fromkeys(f"`{series.name}`" for pair in signal.channels for series in pair if series)
    reading = [f"read {', '.join(names)}"]
    channels = [_read_axis(signal, *pair, hints, reading) for pair in signal.channels]
    times_s = max((channel.times_s for channel in channels), key=lambda times: (np.ptp(times), len(times)))
    spin = np.stack([np.interp(times_s, channel.times_s, channel.spin_rad_s) for channel in channels], 1)
    peak = np.linalg.norm(spin, axis=1).max()
    flags = [flag for channel in channels for flag in _drift_flags(channel, peak, signal.place)]
    if peak > MAX_SPEED_RAD_S:
        raise InputError(
            f"{signal.place} reaches {peak:.0f} rad/s, and no head turns at over {MAX_SPEED_RAD_S}. "
            "Check its units: mend the headings, or give --units."
        )
    axes = signal.axes or parse_axes(hints.axes or DEFAULT_AXES)
    reading.append(
        f"axes {axes} ({'as the file says' if signal.axes else 'as given' if hints.axes else 'assumed'})"
    )
    flags += [flag for channel in channels for flag in _flags(channel, (times_s[0], times_s[-1]))]
    flags += [] if np.ptp(spin, axis=0).any() else ["glitch: the rotation never changes"]
    spin = spin @ to_head_frame(axes, signal.place)
    return Recording(signal.place, signal.event, times_s, spin, axes, list(dict.fromkeys(reading)), flags)


def _drift_flags(axis: _Axis, peak_rad_s: float, place: str) -> list[str]:
    """A drift from a sensor's offset is refused. One that may be the head's own motion is flagged."""
    if axis.spin_up_rad_s2 is None:
        return []
    offset_rad_s2 = flaws.sensor_offset(axis.times_s, axis.spin_up_rad_s2, axis.spin_rad_s[-1])
    drift_rad_s = abs(offset_rad_s2) * np.ptp(axis.times_s)
    if drift_rad_s <= max(_HARMLESS_DRIFT_RAD_S, _HARMLESS_DRIFT_SHARE * peak_rad_s):
        is_suspect = flaws.keeps_speeding_up(axis.spin_rad_s)
        return [f"drift: `{axis.name}` speeds the head up until the recording ends"] if is_suspect else []
    finding = (
        f"`{axis.name}` reads {offset_rad_s2:.0f} rad/s² before the impact, "
        f"which integrates to a drift of {drift_rad_s:.0f} rad/s"
    )
    if abs(offset_rad_s2) < _VOLUNTARY_RAD_S2:
        return [f"drift: {finding}"]
    raise InputError(
        f"{place}: {finding}. Subtract the sensor's offset, record from rest, or give angular velocity."
    )


def _flags(axis: _Axis, span_s: tuple[float, float]) -> Iterator[str]:
    name, times_s, spin, spin_up = axis
    if spin_up is None and (level := flaws.clipped_at(times_s, spin, flaws.LEAST_CLIP_RAD_S)):
        yield f"clipped: `{name}` at {level:.1f} rad/s"
    if spin_up is not None and (level := flaws.clipped_at(times_s, spin_up, flaws.LEAST_CLIP_RAD_S2)):
        yield f"clipped: `{name}` at {level:.0f} rad/s²"
    if (jump_s := flaws.jump_at_s(times_s, spin)) is not None:
        yield f"glitch: `{name}` jumps at {1000 * jump_s:g} ms"
    if (gap_s := flaws.gap_at_s(times_s, span_s)) is not None:
        yield f"glitch: `{name}` lacks samples after {1000 * gap_s:g} ms"


def _read_axis(
    signal: Signal, times: Series | None, series: Series, hints: Hints, reading: list[str]
) -> _Axis:
    _require_samples(signal, len(series.values))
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
    is_velocity = getattr(angular_channel(series.name), "is_velocity", True)
    values = _converted(signal, series, "rad/s" if is_velocity else "rad/s^2", hints, reading)
    rows = np.flatnonzero(np.isfinite(times_s) & np.isfinite(values) & ~(is_velocity & _is_sentinel(values)))
    if len(backwards := rows[1:][np.diff(times_s[rows]) <= 0]):
        where = f"line {signal.lines[backwards[0]]}" if signal.lines else f"sample {backwards[0] + 1}"
        raise InputError(f"{signal.place}, {where}: time must rise. Give one impact, with enough decimals.")
    times_s, values = times_s[rows], values[rows]
    _require_span(signal, times_s)
    if is_velocity:
        return _Axis(series.name, times_s, values, None)
    reading.append("integrated from rest")
    return _Axis(series.name, times_s, running_integral(values, np.diff(times_s)), values)


def _is_sentinel(spin_rad_s: np.ndarray) -> np.ndarray:
    """Impossible values that stand far apart from all others, like a logger's 999."""
    size = np.nan_to_num(np.abs(spin_rad_s))
    impossible = size > MAX_SPEED_RAD_S
    return impossible & (impossible.mean() < 0.05) & (size[~impossible].max(initial=0) < 0.3 * size)


def _converted(signal: Signal, series: Series, wanted: str, hints: Hints, reading: list[str]) -> np.ndarray:
    def fitting(units: Iterable[str | None]) -> str | None:
        return next((unit for unit in units if unit and conversion(unit, wanted)), None)

    unit = heading_words(series.name)[1]
    if unit in ("deg", "rad") and wanted != "s":  # as in `ang_vel_deg`
        unit = wanted.replace("rad", unit)
    choices = {
        "as the file says": fitting(signal.units),
        "as given": fitting(hints.named_units()),
        "assumed": wanted if wanted == "s" and signal.seconds_by_custom else None,
    }
    if unit is None and (origin := next((origin for origin, one in choices.items() if one), None)):
        unit = choices[origin]
        reading.append(f"{'time' if wanted == 's' else 'rotation'} in {unit} ({origin})")
    if unit is None:
        raise InputError(f"{signal.place}: `{series.name}` has no unit. Give --units, like --units s,rad/s.")
    if (factor := conversion(unit, wanted)) is None:
        raise InputError(
            f"{signal.place}: the unit of `{series.name}` is not one like {wanted}. Mend its name."
        )
    return series.values * factor


def _require_samples(signal: Signal, count: int) -> None:
    if count < _LEAST_SAMPLES:
        raise InputError(f"{signal.place} holds {count} samples. An impact needs {_LEAST_SAMPLES} or more.")


def _require_span(signal: Signal, times_s: np.ndarray) -> None:
    _require_samples(signal, len(times_s))
    duration_s = times_s[-1] - times_s[0]
    if not _LEAST_DURATION_S <= duration_s <= MAX_DURATION_S or len(times_s) < _LEAST_RATE_HZ * duration_s:
        raise InputError(
            f"{signal.place} has {len(times_s)} samples in {duration_s:g} s. "
            f"An impact lasts from 4 ms to 1 s, at {_LEAST_RATE_HZ} Hz or more. "
            "Check the unit of time (--units, --rate), or cut out the impact."
        )

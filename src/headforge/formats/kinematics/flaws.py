"""What is wrong with one channel of a sensor."""

import numpy as np

_GYROSCOPE_RANGES_RAD_S = np.radians([500, 1000, 1500, 2000, 4000, 8000])
LEAST_CLIP_RAD_S, LEAST_CLIP_RAD_S2 = 4.0, 400.0
_LEAST_JUMP_RAD_S, _LEAST_JUMP_RAD_S2 = 2.0, 1500.0
_STEADY_SHARE = 0.3
_HIGH_SPEED_RAD_S = 45
_LEAST_REST_S = 0.003
LONGEST_STEP = 1.75  # of the usual one: times may be rounded


def clipped_at(times_s: np.ndarray, values: np.ndarray, least: float) -> float | None:
    """The level of a flat top or bottom that is met at speed.

    A signal that is rounded, or held between a slower sensor's samples, has flat tops too. So has one
    that ends turning steadily, unless that is at a gyroscope's range.
    """
    levels, changes = np.unique(values), np.flatnonzero(np.diff(values))
    if len(changes) < 2:
        return None
    quantum, hold = np.diff(levels).min(), np.median(np.diff(changes))
    for signed in (values, -values):
        top = signed.max()
        flat = np.flatnonzero(signed >= top * (1 - 1e-5))
        if top < least or len(flat) < 3 * hold or len(flat) * np.median(np.diff(times_s)) < 0.00149:
            continue
        run = np.argmax(np.diff(flat, append=0) != 1) + 1
        abrupt = top - signed[max(flat[0] - run // 2 - 1, 0)] > max(4.5 * quantum, 0.003 * top)
        if abrupt and (flat[-1] < len(values) - 1 or np.isclose(top, _GYROSCOPE_RANGES_RAD_S, 0.03).any()):
            return float(values[flat[0]])
    return None


def jump_at_s(times_s: np.ndarray, spin_rad_s: np.ndarray) -> float | None:
    """The first large step that neither neighbour continues: a spike, a dropout or a reset."""
    changes = np.flatnonzero(np.diff(spin_rad_s, prepend=np.nan))
    if len(changes) > 2 and np.median(np.diff(changes)) > 1:  # held between a slower sensor's samples
        times_s, spin_rad_s = times_s[changes], spin_rad_s[changes]
    steps = np.diff(spin_rad_s)
    beside = np.pad(steps, 1)
    alone = np.maximum(steps * beside[:-2], steps * beside[2:]) < 0.2 * steps**2
    jumps = alone & (np.abs(steps) > np.maximum(_LEAST_JUMP_RAD_S, _LEAST_JUMP_RAD_S2 * np.diff(times_s)))
    return float(times_s[jumps.argmax() + 1]) if jumps.any() else None


def sensor_offset(times_s: np.ndarray, acceleration_rad_s2: np.ndarray, last_rad_s: float) -> float:
    """What an angular accelerometer reads at rest, if the recording shows that this is not zero; or 0.

    The candidate is the reading before the impact. A recording may also begin within the impact, so that
    counts as an offset only if the sensor returns to it, rests at it, or it explains the final speed.

    Parameters
    ----------
    times_s, acceleration_rad_s2
        One axis's samples.
    last_rad_s
        Their integral over the whole recording.
    """
    departure = np.abs(acceleration_rad_s2 - acceleration_rad_s2[0])
    # For white noise, the median absolute second difference is 1.65 standard deviations.
    noise = np.median(np.abs(np.diff(acceleration_rad_s2, 2))) / 1.65
    has_left = departure > max(5 * noise, 0.1 * abs(acceleration_rad_s2[0]))
    before = acceleration_rad_s2[: has_left.argmax() if has_left.any() else None]
    level = float(np.mean(before))
    if abs(level) <= 3 * noise / np.sqrt(len(before)):
        return 0.0
    tolerance = _STEADY_SHARE * abs(level)
    endings = np.array([part.mean() for part in np.array_split(acceleration_rad_s2, 5)[-2:]])
    if (np.abs(endings) < tolerance).all():
        return 0.0
    drift_rad_s = level * (times_s[-1] - times_s[0])
    returns_to_it = (np.abs(endings - level) < tolerance).all()
    rests_at_it = times_s[len(before) - 1] - times_s[0] >= _LEAST_REST_S
    share = last_rad_s / drift_rad_s
    explains_speed = share > 0.25 if rests_at_it else 0.6 < share < 2
    return level if returns_to_it or explains_speed else 0.0


def keeps_speeding_up(spin_rad_s: np.ndarray) -> bool:
    """Whether a speed ends high, having gained a tenth of that in each of the last three fifths."""
    ends = np.linspace(0, len(spin_rad_s) - 1, 6).round().astype(int)
    gains = np.diff(spin_rad_s[ends])[-3:] * np.sign(spin_rad_s[-1])
    return bool(abs(spin_rad_s[-1]) > _HIGH_SPEED_RAD_S and (gains > 0.1 * abs(spin_rad_s[-1])).all())


def gap_at_s(times_s: np.ndarray, span_s: tuple[float, float]) -> float | None:
    """Where samples first go missing, within the whole recording's span."""
    edges_s = np.r_[span_s[0], times_s, span_s[1]]
    gaps = np.diff(edges_s) > LONGEST_STEP * np.median(np.diff(times_s))
    return float(edges_s[gaps.argmax()]) if gaps.any() else None

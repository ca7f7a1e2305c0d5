"""Signals on another clock: between their samples, or averaged over a scanner's volumes."""

import numpy as np

_LONGEST_BRIDGE = 2.5  # in sampling periods: one lost sample is bridged, two are not


def resampled(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(sample, channel) values, linear in time."""
    return np.column_stack([np.interp(at, times, channel) for channel in values.T])


def interpolate_poses(times_s: np.ndarray, poses: np.ndarray, at_s: np.ndarray) -> np.ndarray:
    """Small poses at other times. NaN outside the recording and in its gaps."""
    from scipy.interpolate import CubicSpline  # slow to import

    known = np.isfinite(poses).all(1)
    period_s, times_s = np.median(np.diff(times_s)), times_s[known]
    after = np.searchsorted(times_s, at_s).clip(1, len(times_s) - 1)
    before_s, after_s, slack_s = times_s[after - 1], times_s[after], 0.01 * period_s
    on_a_sample = np.minimum(np.abs(at_s - before_s), np.abs(at_s - after_s)) <= slack_s
    bridged = (before_s <= at_s) & (at_s <= after_s) & (after_s - before_s < _LONGEST_BRIDGE * period_s)
    return np.where((on_a_sample | bridged)[:, None], CubicSpline(times_s, poses[known])(at_s), np.nan)


def volume_of(times_s: np.ndarray, *, tr_s: float, first_volume_s: float) -> tuple[np.ndarray, int]:
    """The volume that each frame falls in, and how many volumes the frames cover to their ends."""
    period_s = np.median(np.diff(times_s)) if len(times_s) > 1 else 0.0
    # A frame that starts on a boundary, but for rounding, belongs to the later volume.
    volumes = np.floor((times_s - first_volume_s + 0.01 * period_s) / tr_s).astype(int)
    return volumes, max(int((times_s[-1] + 1.5 * period_s - first_volume_s) / tr_s), 0)


def mean_by_volume(values: np.ndarray, volumes: np.ndarray, count: int) -> np.ndarray:
    """The mean of each volume's finite rows; NaN for a volume that has none."""
    used = np.isfinite(values).all(1) & (volumes >= 0) & (volumes < count)
    totals = np.stack([np.bincount(volumes[used], column, count) for column in values[used].T], 1)
    frames = np.bincount(volumes[used], minlength=count)[:, None]
    return np.where(frames > 0, totals / frames.clip(1), np.nan)


def moving_mean(values: np.ndarray, count: int) -> np.ndarray:
    """Each row as the mean of `count` rows from `count // 2` before it. The end rows are repeated."""
    padded = np.pad(values, [(count // 2, (count - 1) // 2), (0, 0)], mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, count, axis=0).mean(-1)

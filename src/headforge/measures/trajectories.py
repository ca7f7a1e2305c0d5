"""Poses over time, as one instrument measured them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headforge.measures.frames import relative_pose
from headforge.measures.timing import resampled

_LEAST_COVERED_SHARE = 0.75  # of a window: with less, its mean is unknown


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A rigid body's motion.

    Attributes
    ----------
    times_s
        Increasing, on the instrument's own clock; shape (n,).
    poses
        In mm and degrees, in the instrument's own frame; shape (n, 6). NaN where there is none.
    window_s
        Each pose is the mean over this long from its time on, as an fMRI volume's is. Zero is an instant.
    """

    times_s: np.ndarray
    poses: np.ndarray
    window_s: float = 0.0

    @cached_property
    def is_known(self) -> np.ndarray:
        """Which samples have a pose."""
        return np.isfinite(self.poses).all(1)

    @cached_property
    def period_s(self) -> float:
        """The usual time between two samples."""
        return float(np.median(np.diff(self.times_s)))

    def averaged(self, window_s: float) -> Self:
        """What an instrument that averages over `window_s` seconds would measure at the same times."""
        if not window_s:
            return self
        # Each sample stands for the time until the next one, so its integral is linear between samples.
        edges_s = np.append(self.times_s, self.times_s[-1] + self.period_s)
        values = np.column_stack([np.nan_to_num(self.poses), np.ones(len(self.poses))])
        areas = values * (np.diff(edges_s) * self.is_known)[:, None]
        integrals = np.cumsum(np.vstack([0 * areas[0], areas]), axis=0)
        sums = resampled(self.times_s + window_s, edges_s, integrals) - integrals[:-1]
        covered_s = sums[:, -1:]
        is_inside = self.times_s + window_s < edges_s[-1] + self.period_s / 2
        is_known = is_inside[:, None] & (covered_s >= _LEAST_COVERED_SHARE * window_s)
        means = sums[:, :-1] / np.where(is_known, covered_s, np.nan)
        return type(self)(self.times_s, means, window_s)


def about_mean(poses: np.ndarray) -> np.ndarray:
    """(n, 6) poses as motion from their mean, so that no one sample's error is shared by all the others."""
    motion = relative_pose(poses, poses.mean(0))
    return motion - motion.mean(0)

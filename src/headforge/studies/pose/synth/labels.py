"""Reference poses as labels of the frames that they belong to."""

from dataclasses import dataclass

import numpy as np

from headforge.measures.timing import interpolate_poses
from headforge.measures.trajectories import Trajectory

# Poses are interpolated if they come this often, in seconds or in frames. A head can nod between slower ones.
_DENSE_PERIOD_S = 0.11
_DENSE_PERIOD_FRAMES = 1.5


@dataclass(frozen=True, eq=False)
class Labels:
    """A recording's labels.

    Attributes
    ----------
    poses
        (frame, 6) in mm and degrees, with NaN for a frame that has no label.
    frames_averaged
        Each label is the mean over this many frames around its own, as `timing.moving_mean` takes it.
    noise
        The standard deviation of each axis's noise, in mm and degrees, if it could be estimated.
    """

    poses: np.ndarray
    frames_averaged: int = 1
    noise: list[float] | None = None


def label_frames(reference: Trajectory, tracked: Trajectory, noise: list[float] | None = None) -> Labels:
    """Interpolate a dense reference. Give each pose of a sparse one to the frame that is nearest in time.

    Parameters
    ----------
    reference
        On the cameras' clock, and in the frame that the labels are to be in.
    tracked
        A sample for each frame, in the same frame of reference. Its poses may all be NaN. Where they are
        not, they carry a sparse pose over the fraction of a frame that lies between it and its frame.
    noise
        As in `Labels`.
    """
    frame_times_s = tracked.times_s
    frames_averaged = max(round(reference.window_s / tracked.period_s), 1)
    is_dense = reference.period_s <= max(_DENSE_PERIOD_S, _DENSE_PERIOD_FRAMES * tracked.period_s)
    if is_dense and frames_averaged == 1:
        return Labels(interpolate_poses(reference.times_s, reference.poses, frame_times_s), noise=noise)

    starts = np.searchsorted(frame_times_s, reference.times_s - tracked.period_s / 2)
    rows = np.flatnonzero(reference.is_known & (starts + frames_averaged <= len(frame_times_s)))
    rows = rows[np.abs(frame_times_s[starts[rows]] - reference.times_s[rows]) <= 0.51 * tracked.period_s]
    starts = starts[rows]
    poses = np.full((len(frame_times_s), 6), np.nan)
    poses[starts + frames_averaged // 2] = reference.poses[rows]
    seen = tracked.averaged(reference.window_s)
    if seen.is_known.sum() > 1:
        change = seen.poses[starts] - interpolate_poses(frame_times_s, seen.poses, reference.times_s[rows])
        poses[starts + frames_averaged // 2] += np.nan_to_num(change)
    return Labels(poses, frames_averaged, noise)

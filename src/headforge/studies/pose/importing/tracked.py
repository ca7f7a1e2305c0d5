"""A recording's motion as the shipped model sees it, to check reference poses against."""

from dataclasses import dataclass

import numpy as np

from headforge.learning.intervals import NORMAL_QUANTILE
from headforge.learning.stored import StoredModel
from headforge.progress import progress
from headforge.studies.pose.predict.tracker import HeadNotFoundError, Tracker
from headforge.studies.pose.synth.recordings import Recording
from headforge.studies.pose.tracking.sightings import RigMismatchError

_LEAST_TRACKED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class TrackedMotion:
    """The tracker's result for every frame of a recording.

    Attributes
    ----------
    poses
        (frame, 6) in mm and degrees. NaN where a frame has none.
    error_sd
        (6,) the standard deviations of a typical frame's error, by the tracker's own intervals.
    frame_name
        `rig` or `head`.
    failure
        Why there are no poses at all, as a clause, if there are none.
    """

    poses: np.ndarray
    error_sd: np.ndarray
    frame_name: str = "rig"
    failure: str | None = None


def track_recording(recording: Recording, model: StoredModel) -> TrackedMotion:
    """Track `recording` with `model`, which takes any rig. Footage that cannot be tracked is no error."""
    calibration = recording.calibration if recording.calibration_file else None
    tracker = Tracker(model, calibration=calibration)
    frames = tracker.track_recording(recording.footage)
    try:
        frames = progress(frames, f"Tracking {recording.name}", recording.footage.expected_frames)
        results = np.array([(frame.pose, frame.half_width) for frame in frames]).reshape(-1, 2, 6)
    except HeadNotFoundError:
        return untracked(recording, "no head was found in the footage")
    except RigMismatchError as error:
        return untracked(recording, f"the footage could not be tracked ({error})")
    poses, half_widths = results.swapaxes(0, 1)
    has_pose = np.isfinite(poses[:, 0])
    if has_pose.sum() <= _LEAST_TRACKED_SHARE * len(poses):
        return untracked(recording, f"the head was found in only {has_pose.sum()} of {len(poses)} frames")
    return TrackedMotion(poses, np.median(half_widths[has_pose], 0) / NORMAL_QUANTILE, tracker.frame_name)


def untracked(recording: Recording, reason: str) -> TrackedMotion:
    """No pose for any frame of `recording`, for this `reason`."""
    frames = sum(1 for _ in recording.footage)
    return TrackedMotion(np.full((frames, 6), np.nan), np.full(6, np.nan), failure=reason)

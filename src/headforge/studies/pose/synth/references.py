"""The reference poses of a recording: another tracker's, or an fMRI run's realignment parameters."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.formats.poses import PoseTrace
from headforge.formats.reference_poses import format_of, read_reference_poses
from headforge.formats.transforms import read_transform
from headforge.measures.frames import relative_pose
from headforge.measures.trajectories import Trajectory

_LARGEST_ROTATION_DEG = 45
_LONGEST_TR_S = 100


@dataclass(frozen=True, kw_only=True)
class Reference:
    """A file of poses, and what the user said about it.

    Attributes
    ----------
    path
        A table of poses, or a realignment file.
    stated_format
        One of `formats.reference_poses.FORMATS`. None takes it from the file.
    rate_hz
        The rows' rate, if they have no time column.
    tr_s
        The repetition time: each row is the mean over this long.
    image
        A volume of the realigned run, for the tool's axes and centre of rotation.
    clock_offset_s
        What the poses' clock reads when the cameras' reads zero. None leaves it to be estimated.
    to_rig
        A file with the 4×4 from the poses' frame to the rig's. None leaves it to be estimated.
    """

    path: Path
    stated_format: str | None = None
    rate_hz: float | None = None
    tr_s: float | None = None
    image: Path | None = None
    clock_offset_s: float | None = None
    to_rig: Path | None = None

    @cached_property
    def file_format(self) -> str:
        """As stated, or as the file shows it."""
        return format_of(self.path, self.stated_format)

    @cached_property
    def transform(self) -> np.ndarray | None:
        """The 4×4 in `to_rig`, in mm."""
        return read_transform(self.to_rig) if self.to_rig else None

    @property
    def has_own_clock(self) -> bool:
        """False if the file has one row for each frame, and no times."""
        return self.trace.times_s is not None

    @cached_property
    def trace(self) -> PoseTrace:
        """The motion since the first pose, in the file's own frame, and the rows' times if they have any."""
        self._check_options()
        trace = read_reference_poses(self.path, self.file_format, self.image)
        known = trace.poses[np.isfinite(trace.poses).all(1)]
        if len(known) < 2:
            raise InputError(f"{self.path} holds under two poses. To import without any, leave out --poses.")
        poses = relative_pose(trace.poses, known[0])
        if np.nanmax(np.abs(poses[:, 3:])) > _LARGEST_ROTATION_DEG:
            raise InputError(
                f"{self.path} rotates the head by over {_LARGEST_ROTATION_DEG} degrees. Check its units."
            )
        poses[~np.isfinite(poses).all(1)] = np.nan
        if trace.times_s is not None and self.rate_hz is not None:
            raise InputError(f"{self.path} has a time column. Leave out --poses-rate.")
        period_s = 1 / self.rate_hz if self.rate_hz else self.tr_s
        if trace.times_s is None and period_s:
            return PoseTrace(poses, period_s * np.arange(len(poses)))
        return PoseTrace(poses, trace.times_s)

    def trajectory(self, frame_times_s: np.ndarray) -> Trajectory:
        """The poses on their own clock. Without one, they are at `frame_times_s`, the frames' times."""
        poses = self.trace.poses
        if self.trace.times_s is not None:
            return Trajectory(self.trace.times_s, poses, self.tr_s or 0.0)
        if len(poses) != len(frame_times_s):
            raise InputError(
                f"{self.path} has {len(poses)} rows for {len(frame_times_s)} frames. If it has its own rate, "
                "give --poses-rate or a time column. If its rows are volumes, give --tr."
            )
        return Trajectory(frame_times_s, poses)

    def _check_options(self) -> None:
        if self.rate_hz is not None and not 0 < self.rate_hz < np.inf:
            raise InputError(f"--poses-rate {self.rate_hz:g}: give the rows per second, above zero.")
        if self.tr_s is not None and not 0 < self.tr_s < _LONGEST_TR_S:
            raise InputError(f"--tr {self.tr_s:g}: give the repetition time in seconds.")
        if self.tr_s and self.rate_hz:
            raise InputError("Give --tr for volumes, or --poses-rate for a tracker's samples, but not both.")
        if self.clock_offset_s is not None and not np.isfinite(self.clock_offset_s):
            raise InputError(f"--clock-offset {self.clock_offset_s}: give a time in seconds.")
        if self.file_format == "csv":
            if self.image:
                raise InputError(
                    f"--reference is for a realignment file, but {self.path} is a table of poses."
                )
            return
        if self.tr_s is None:
            raise InputError(
                f"{self.path} is a realignment file ({self.file_format}), with one row for each volume. "
                "Give the repetition time in seconds as --tr."
            )
        if self.to_rig and self.image is None and self.file_format != "spm":
            raise InputError(
                f"--to-rig starts from the scanner's frame, but {self.file_format} rotates about a point of "
                "the image. Give a volume of the run as --reference IMAGE, or leave out --to-rig."
            )

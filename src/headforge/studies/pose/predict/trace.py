"""Tracked motion as columns, for each frame or for each volume."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from headforge.errors import InputError
from headforge.formats.tables import write_table
from headforge.measures.frames import (
    POSE_COLUMNS,
    adjoint,
    change_frame,
    framewise_displacement_mm,
    relative_pose,
)
from headforge.measures.timing import mean_by_volume, volume_of
from headforge.studies.pose.clock import FrameClock
from headforge.studies.pose.predict.tracker import Flag, Tracked

FLAGS = list(Flag)


@dataclass(frozen=True)
class MotionTrace:
    poses: np.ndarray
    half_widths: np.ndarray
    flags: np.ndarray  # indices into FLAGS
    times_s: np.ndarray  # NaN if unknown
    trusted: np.ndarray  # whether each row's pose can be used

    @classmethod
    def gather(cls, frames: Iterable[Tracked], clock: FrameClock) -> Self:
        """Keeps 13 numbers of each frame and none of its pictures."""
        numbers = array("d")
        for frame in frames:
            numbers.extend([*frame.pose, *frame.half_width, FLAGS.index(frame.flag)])
        rows = np.frombuffer(numbers).reshape(-1, 13)
        if not np.isfinite(rows[:, 0]).any():
            raise InputError(
                "A camera is blank or dropped in every frame, so there is no reference. Check them."
            )
        clock.require_count(len(rows))
        flags = rows[:, 12].astype(int)
        return cls(
            rows[:, :6], rows[:, 6:12], flags, clock.all_times_s(len(rows)), flags == FLAGS.index(Flag.OK)
        )

    def by_volume(self, tr_s: float, first_volume_s: float | None, most: int | None) -> Self:
        """Each volume's mean pose, relative to the first's, with the worst flag among its frames.

        A volume is trusted if over half of its frames are, and the others were only dropped or repeated.
        """
        first_s = self.times_s[0] if first_volume_s is None else first_volume_s
        if not np.isfinite(first_s):
            raise InputError(f"--first-volume {first_s}: give a time in seconds.")
        volumes, count = volume_of(self.times_s, tr_s=tr_s, first_volume_s=first_s)
        if volumes[0] > 0 or not (most or 1) <= count <= len(volumes):
            raise InputError(
                f"The footage runs from {self.times_s[0]:g} to {self.times_s[-1]:g} s in {len(volumes)} "
                "frames, which does not cover "
                f"{most or 1} volumes of {tr_s:g} s from {first_s:g} s with a frame each. "
                "Check --tr (seconds) and --first-volume."
            )
        count = most or count
        poses, half_widths = (
            mean_by_volume(values, volumes, count) for values in (self.poses, self.half_widths)
        )
        if np.isnan(poses[0, 0]):
            raise InputError(
                f"No frame of the first volume, at {first_s:g} s, was tracked. "
                "Start at a later --first-volume."
            )
        inside = (volumes >= 0) & (volumes < count)
        flags = np.where(np.isin(np.arange(count), volumes), 0, FLAGS.index(Flag.DROPPED))
        np.maximum.at(flags, volumes[inside], self.flags[inside])
        is_gap = np.isin(self.flags, [FLAGS.index(Flag.DROPPED), FLAGS.index(Flag.REPEATED)])
        good, gaps, frames = (
            np.bincount(volumes[inside & chosen], minlength=count)
            for chosen in (self.trusted, is_gap, inside)
        )
        trusted = (good + gaps == frames) & (good > gaps)
        times_s = first_s + tr_s * np.arange(count)
        return type(self)(relative_pose(poses, poses[0]), half_widths, flags, times_s, trusted)

    def in_frame(self, matrix: np.ndarray) -> Self:
        """The intervals add up as if every axis erred the worst way, since their errors are correlated."""
        mixing = np.abs(adjoint(matrix)).T
        return replace(self, poses=change_frame(self.poses, matrix), half_widths=self.half_widths @ mixing)

    @property
    def displacement_mm(self) -> np.ndarray:
        return np.concatenate([0 * self.poses[:1, 0] ** 2, framewise_displacement_mm(self.poses)])

    def write_csv(self, path: Path, frame_name: str) -> None:
        columns = {
            **dict(zip(POSE_COLUMNS, self.poses.T, strict=True)),
            "framewise_displacement_mm": self.displacement_mm,
            **{f"ci95_{name}": values for name, values in zip(POSE_COLUMNS, self.half_widths.T, strict=True)},
            "flag": (FLAGS[index] for index in self.flags),
            **({"time_s": self.times_s} if np.isfinite(self.times_s[0]) else {}),
            "coordinate_frame": (frame_name for _ in self.flags),
        }
        write_table(path, list(columns.values()), headings=list(columns))

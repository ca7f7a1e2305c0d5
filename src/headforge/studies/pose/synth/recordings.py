"""A lab's recording: footage, reference poses from another tracker, and perhaps a calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import content_key, file_sha256, natural_order, read_json
from headforge.formats.calibration import read_calibration
from headforge.formats.footage import VIDEO_SUFFIXES, Footage, GreyBytes, open_footage
from headforge.formats.poses import read_poses
from headforge.formats.transforms import read_transform
from headforge.geometry.camera import Camera
from headforge.measures.frames import change_frame, relative_pose
from headforge.measures.timing import interpolate_poses
from headforge.progress import log
from headforge.studies.pose.clock import FrameClock
from headforge.studies.pose.fields import blank_pictures, describe_cameras, resize_pictures, stored_size_px

_GUESSED_FOCAL_WIDTHS = 0.9  # where training starts its search, without a calibration
_LARGEST_TURN_DEG = 45
_SPARE_FRAMES = 100_000  # a video may hold more frames than it states


@dataclass(frozen=True, kw_only=True)
class Recording:
    name: str = "sequence-00000"
    cameras: Sequence[Path] = ()
    poses: Path | None = None
    calibration: Path | None = None
    rate_hz: float | None = None
    timestamps: Path | None = None
    poses_rate_hz: float | None = None
    clock_offset_s: float = 0.0  # the tracker's clock less the cameras', at one instant
    to_rig: Path | None = None
    subject: str = "unknown"
    metadata: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def footage(self) -> Footage:
        return open_footage(self.cameras)

    def key(self) -> str:
        pictures = [
            file
            for files, source in zip(self.footage.files, self.cameras, strict=True)
            for file in files or [source]
        ]
        files = [*pictures, self.poses, self.calibration, self.timestamps, self.to_rig]
        return content_key(
            [
                self.rate_hz,
                self.poses_rate_hz,
                self.clock_offset_s,
                [file and file_sha256(file) for file in files],
            ]
        )

    def setup(self) -> dict[str, Any]:
        """The cameras at the size that their pictures are stored at."""
        sizes_px = self.footage.sizes_px()
        if self.calibration:
            calibration = read_calibration(self.calibration, sizes_px)
            cameras, known = calibration.cameras, "all" if calibration.placed else "intrinsics"
        else:
            cameras, known = [_guessed_camera(*size_px) for size_px in sizes_px], "nothing"
        named = {
            f"cam{index}": camera.resized(stored_size_px(sizes_px[0])) for index, camera in enumerate(cameras)
        }
        return describe_cameras(named, known, [width / height for width, height in sizes_px])

    def labelled_frames(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each frame's pictures and pose. One that is dropped or blank, or has no pose, is left out."""
        clock = FrameClock(self.footage.rate_hz if self.rate_hz is None else self.rate_hz, self.timestamps)
        poses, times_s = self._reference()
        if times_s is not None:
            clock.require(f"Matching {self.poses} to the footage")
            poses = interpolate_poses(
                times_s,
                poses,
                clock.all_times_s(2 * self.footage.expected_frames + _SPARE_FRAMES) + self.clock_offset_s,
            )
        to_grey, size_px = ([GreyBytes() for _ in self.cameras], stored_size_px(self.footage.sizes_px()[0]))
        first, frames, kept = None, 0, 0
        for frames, pictures in enumerate(self.footage, 1):
            grey = [convert(one) for convert, one in zip(to_grey, pictures, strict=True) if one is not None]
            if len(grey) < len(pictures) or frames > len(poses) or np.isnan(poses[frames - 1]).any():
                continue
            if not blank_pictures(images := resize_pictures(grey, size_px)).any():
                first, kept = poses[frames - 1] if first is None else first, kept + 1
                yield images, relative_pose(poses[frames - 1], first)
        clock.require_count(frames)
        if times_s is None and frames != len(poses):
            raise InputError(
                f"{self.poses} has {len(poses)} rows for {frames} frames. If it has its own rate, "
                "give --poses-rate or a time column."
            )
        if kept < 2:
            raise InputError(f"{self.poses} covers under two frames. Check --clock-offset and the rates.")
        if kept < frames:
            log.warning(
                "%s: %d of %d frames are dropped, blank or have no pose, and are left out",
                self.name,
                frames - kept,
                frames,
            )

    def _reference(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Motion since the tracker's first sample, in the rig's frame, and the samples' times."""
        if self.poses is None:
            raise InputError(
                "Give the reference poses with --poses FILE, or a folder that `headforge export` wrote."
            )
        trace = read_poses(self.poses)
        known = trace.poses[np.isfinite(trace.poses).all(1)]
        if len(known) < 2:
            raise InputError(f"{self.poses} holds under two poses.")
        poses = relative_pose(trace.poses, known[0])
        if np.nanmax(np.abs(poses[:, 3:])) > _LARGEST_TURN_DEG:
            raise InputError(
                f"{self.poses} turns the head by over {_LARGEST_TURN_DEG} degrees. Check its units."
            )
        times_s = trace.times_s
        if self.poses_rate_hz is not None:
            if times_s is not None or not self.poses_rate_hz > 0:
                raise InputError(
                    f"--poses-rate must be above zero, and {self.poses} must then have no time column."
                )
            times_s = np.arange(len(poses)) / self.poses_rate_hz
        if times_s is None and self.clock_offset_s:
            raise InputError(
                f"--clock-offset needs the times of {self.poses}. Give --poses-rate or a time column."
            )
        return (change_frame(poses, read_transform(self.to_rig)) if self.to_rig else poses), times_s


def _guessed_camera(width: int, height: int) -> Camera:
    focal_px = _GUESSED_FOCAL_WIDTHS * width
    return Camera(
        size_px=(width, height), focal_px=(focal_px, focal_px), centre_px=((width - 1) / 2, (height - 1) / 2)
    )


def find_recordings(sources: Sequence[Path], options: Recording) -> list[Recording]:
    """Sequence folders as `export` writes them, in or among `sources`; else one source for each camera."""
    tables = [
        table
        for source in sources
        for table in [*source.glob("poses.csv"), *sorted(source.glob("*/poses.csv"), key=natural_order)]
    ]
    if not tables:
        return [replace(options, cameras=sources)]
    if options.poses and len(tables) > 1:
        raise InputError(
            f"--poses is one file, but there are {len(tables)} sequences. Put a poses.csv in each."
        )
    return [_in_folder(table.parent, f"sequence-{index:05d}", options) for index, table in enumerate(tables)]


def _in_folder(folder: Path, name: str, options: Recording) -> Recording:
    entries = sorted(folder.glob("[!.]*"), key=natural_order)
    cameras = [e for e in entries if e.is_dir()] or [e for e in entries if e.suffix.lower() in VIDEO_SUFFIXES]
    if not cameras:
        raise InputError(f"{folder} has a poses.csv but no folder or video for any camera.")
    calibration, notes = folder / "calibration.yml", folder / "sequence.json"
    about = read_json(notes) if notes.exists() else {}
    return replace(
        options,
        name=name,
        cameras=cameras,
        poses=options.poses or folder / "poses.csv",
        calibration=options.calibration or (calibration if calibration.exists() else None),
        subject=str(about.get("subject", options.subject)),
        metadata=about.get("metadata", {}),
    )

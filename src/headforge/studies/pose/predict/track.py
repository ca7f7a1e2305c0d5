"""`headforge pose track`: footage in, a motion file and its plot out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, optional_path, write_atomically
from headforge.formats.bids import write_bids_motion
from headforge.formats.calibration import read_calibration
from headforge.formats.footage import Footage, open_footage
from headforge.formats.realignment import TOOLS
from headforge.formats.transforms import read_transform, write_transform
from headforge.geometry.camera import Camera
from headforge.progress import log, progress
from headforge.studies.pose.clock import FrameClock
from headforge.studies.pose.predict import scanner
from headforge.studies.pose.predict.outputs import (
    describe_results,
    earlier_results,
    output_files,
    require_replaceable,
)
from headforge.studies.pose.predict.pictures import motion_summary
from headforge.studies.pose.predict.trace import FLAGS, MotionTrace
from headforge.studies.pose.predict.tracker import Tracker

FORMATS = ("csv", *TOOLS, "bids")


def track_footage(
    model: PathLike,
    cameras: Sequence[PathLike],
    output: PathLike,
    *,
    file_format: str = "csv",
    calibration: PathLike | None = None,
    any_rig: bool = False,
    rate_hz: float | None = None,
    timestamps: PathLike | None = None,
    tr_s: float | None = None,
    first_volume_s: float | None = None,
    volumes: int | None = None,
    to_scanner: PathLike | None = None,
    reference: PathLike | None = None,
    realignment: PathLike | None = None,
    realignment_format: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Track a video or folder for each camera. docs/motion-files.md explains the options.

    Beside `output` go a plot and, unless `output` is that already, a CSV of every frame with its flag.
    """
    # All that can be refused is refused before the footage is read.
    _check_options(file_format, tr_s, first_volume_s, volumes, to_scanner, realignment)
    footage, image = open_footage(list(map(Path, cameras))), optional_path(reference)
    clock = FrameClock(footage.rate_hz if rate_hz is None else rate_hz, optional_path(timestamps))
    if tr_s or file_format == "bids":
        clock.require("--tr" if tr_s else "BIDS")
    tool_frame = scanner.required_tool_frame(file_format, image) if file_format in TOOLS else None
    transform = read_transform(Path(to_scanner)) if to_scanner else None
    realigned = (
        scanner.read_realignment(Path(realignment), realignment_format, image) if realignment else None
    )
    is_plain = file_format == "csv" and not tr_s
    files = output_files(Path(output), file_format, frames=not is_plain, transform=bool(realignment))
    earlier = earlier_results(files["plot"])
    if not overwrite:
        require_replaceable(files, earlier)
    tracker = Tracker(model, cameras=_placed_cameras(optional_path(calibration), footage), any_rig=any_rig)

    tracked = tracker.track_recording(footage)
    frames = trace = MotionTrace.gather(progress(tracked, "Tracking", footage.expected_frames), clock)
    if tr_s:
        trace = frames.by_volume(tr_s, first_volume_s, volumes if realigned is None else len(realigned))
    if realignment and realigned is not None:
        transform = scanner.estimate_to_scanner(trace.poses, realigned, Path(realignment)).matrix
        write_transform(files["to_scanner"], transform)
    if transform is not None:
        trace = trace.in_frame(transform)
    if tool_frame is not None:
        scanner.write_realignment(files["output"], trace.poses, file_format, tool_frame)
    elif file_format == "bids":
        _write_bids(files["output"], trace, tr_s, "rig" if transform is None else "scanner")
    else:
        trace.write_csv(files["output"])
    if not is_plain:
        frames.write_csv(files["frames"])
    _write_plot(files["plot"], trace, "volume" if tr_s else "frame", describe_results(files, earlier))
    return {name: str(file) for name, file in files.items()} | _summary(frames, trace)


def _write_bids(path: Path, trace: MotionTrace, tr_s: float | None, frame_name: str) -> None:
    rows_hz = 1 / (tr_s or float(np.median(np.diff(trace.times_s, append=trace.times_s[-1] + 1))))
    write_bids_motion(path, trace.poses, trace.times_s, rows_hz, frame_name)


def _write_plot(path: Path, trace: MotionTrace, row_name: str, note: dict[str, str]) -> None:
    write_atomically(
        path, motion_summary(trace.poses, trace.displacement_mm, trace.flags > 0, row_name, note)
    )


def _check_options(
    file_format: str,
    tr_s: float | None,
    first_volume_s: float | None,
    volumes: int | None,
    to_scanner: PathLike | None,
    realignment: PathLike | None,
) -> None:
    if file_format not in FORMATS:
        raise InputError(f"--format {file_format}: choose one of {', '.join(FORMATS)}.")
    if tr_s is not None and not 0 < tr_s < 100:
        raise InputError(f"--tr {tr_s:g}: give the repetition time in seconds.")
    if tr_s is None and (first_volume_s is not None or volumes or realignment):
        raise InputError("--first-volume, --volumes and --realignment need --tr.")
    if to_scanner and realignment:
        raise InputError("Give --to-scanner, or --realignment to estimate it, but not both.")
    if file_format in TOOLS and not (to_scanner or realignment):
        raise InputError(
            f"--format {file_format} is in the scanner's frame. Give the camera-to-scanner transform as "
            "--to-scanner FILE, or have it estimated from this run's own motion file with --realignment FILE."
        )


def _placed_cameras(path: Path | None, footage: Footage) -> list[Camera] | None:
    if path is None:
        return None
    calibration = read_calibration(path, footage.sizes_px())
    if not calibration.placed:
        raise InputError(
            f"{path} does not place the cameras (rvec1, tvec1, ...). "
            "Give it to `headforge pose import` and fine-tune."
        )
    return calibration.cameras


def _summary(frames: MotionTrace, trace: MotionTrace) -> dict[str, Any]:
    counts = np.bincount(frames.flags, minlength=len(FLAGS)).tolist()
    flagged = {str(flag): count for flag, count in zip(FLAGS[1:], counts[1:], strict=True) if count}
    if flagged:
        log.warning("Flagged frames: %s", ", ".join(f"{count} {flag}" for flag, count in flagged.items()))
    steps_mm = trace.displacement_mm[1:][np.isfinite(trace.displacement_mm[1:])]
    mean_mm = float(steps_mm.mean()) if len(steps_mm) else None
    return {
        "frames_read": len(frames.flags),
        "rows": len(trace.flags),
        "flagged": flagged,
        "mean_framewise_displacement_mm": mean_mm,
    }

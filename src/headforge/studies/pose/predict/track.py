"""`headforge pose track`: footage in, a motion file and its plot out."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, as_path, as_paths, content_key, optional_path, write_atomically
from headforge.formats.bids import write_bids_motion
from headforge.formats.footage import open_footage
from headforge.formats.realignment import TOOLS
from headforge.formats.transforms import read_transform, write_transform
from headforge.outputs import claim_files, describe_file, describe_job
from headforge.progress import log, progress
from headforge.studies.pose.clock import FrameClock
from headforge.studies.pose.predict import scanner
from headforge.studies.pose.predict.masks import read_mask
from headforge.studies.pose.predict.outputs import (
    output_files,
    overlay_file,
)
from headforge.studies.pose.predict.trace import FLAGS, MotionTrace
from headforge.studies.pose.predict.tracker import Flag, Tracked, Tracker

FORMATS = ("csv", *TOOLS, "bids")
_OVERLAY_HZ = 30.0  # where the frames have no rate


def track_footage(
    model: PathLike,
    cameras: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    file_format: str = "csv",
    calibration: PathLike | None = None,
    masks: PathLike | Sequence[PathLike] = (),
    overlay: PathLike | None = None,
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
    """Track a head through footage, and write its motion.

    Beside `output` go a plot and, unless `output` is that already, a CSV of every frame with its flag.

    Parameters
    ----------
    model
        "shipped", which takes any rig, or a model's folder.
    cameras
        A video or a folder of images for each camera, in the calibration's order.
    output, file_format
        The file to write, and one of `FORMATS`.
    calibration
        The cameras' OpenCV calibration. What it lacks is estimated from the face.
    masks
        An image for each camera, white where it is to be tracked, in place of the model's own mask.
    overlay
        An MP4 file to write, which shows what was trusted and the tracked axes.
    any_rig
        Whether a model of one rig hands footage from another to the shipped model, or refuses it.
    rate_hz, timestamps
        The frames' rate, or a file of their times. A video states its own.
    tr_s, first_volume_s, volumes
        The repetition time, the first volume's start and the number of volumes, for one row a volume.
    to_scanner, reference, realignment, realignment_format
        What puts the motion in the scanner's frame; see docs/motion-files.md.
    overwrite
        Whether to replace files that are not a result of the same inputs.

    Returns
    -------
    dict
        The files written, the poses' `frame` and `scale`, and a summary of the motion and its flags.
        `trusted` is false if a video is `truncated`, or if there are `untrusted_rows`, counted from 0.
    """
    # All that can be refused is refused before the footage is read.
    _check_options(file_format, tr_s, first_volume_s, volumes, to_scanner, realignment)
    footage, image = open_footage(as_paths(cameras)), optional_path(reference)
    clock = FrameClock(footage.rate_hz if rate_hz is None else rate_hz, optional_path(timestamps))
    if tr_s or file_format == "bids":
        clock.require("--tr" if tr_s else "BIDS")
    tool_frame = scanner.required_tool_frame(file_format, image) if file_format in TOOLS else None
    transform = read_transform(as_path(to_scanner)) if to_scanner else None
    realigned = (
        scanner.read_realignment(as_path(realignment), realignment_format, image) if realignment else None
    )
    is_plain = file_format == "csv" and not tr_s
    files = output_files(
        as_path(output), file_format, frames=not is_plain, volumes=bool(tr_s), transform=bool(realignment)
    )
    if overlay:
        files["overlay"] = overlay_file(as_path(overlay), [*files.values(), *footage.sources])
    mask_images = [read_mask(mask) for mask in as_paths(masks)]
    tracker = Tracker(model, calibration=calibration, masks=mask_images, any_rig=any_rig)
    tracking: dict[str, Any] = {
        "footage": content_key(footage.checksums()),
        "model": [tracker.model.identity(), any_rig],
        "calibration": describe_file(optional_path(calibration)),
        "mask": content_key(mask_images),
    }
    frame_times = {"frame rate": rate_hz, "timestamps": describe_file(optional_path(timestamps))}
    timing = frame_times | {
        "volume timing": [tr_s, first_volume_s, volumes if realigned is None else len(realigned)]
    }
    geometry = {
        "format": [file_format, realignment_format],
        "transform": [describe_file(optional_path(path)) for path in (to_scanner, realignment, reference)],
    }
    # One recording may be written in several formats under one stem, and these then share the other files.
    depends_on: dict[str, dict[str, Any]] = {
        "plot": {},
        "overlay": {},
        "frames": frame_times,
        "censor": timing,
        "outliers": timing,
    }
    jobs = {
        file: describe_job("pose track", tracking | depends_on.get(role, timing | geometry))
        for role, file in files.items()
    }
    cure = "Choose another output, or give --overwrite."
    with claim_files(jobs, files["plot"], overwrite=overwrite, cure=cure):
        tracked = tracker.track_recording(footage)
        if transform is not None:
            tracked = _in_the_rigs_frame(tracked, tracker)
        if overlay:
            from headforge.studies.pose.predict.overlay import with_overlay  # PyAV is slow to import

            tracked = with_overlay(
                tracked, footage, files["overlay"], rate_hz or footage.rate_hz or _OVERLAY_HZ
            )
        frames = trace = MotionTrace.gather(progress(tracked, "Tracking", footage.expected_frames), clock)
        if tr_s:
            trace = frames.by_volume(tr_s, first_volume_s, volumes if realigned is None else len(realigned))
        if realignment and realigned is not None:
            transform = scanner.estimate_to_scanner(trace.poses, realigned, Path(realignment)).matrix
            write_transform(files["to_scanner"], transform)
        if transform is not None:
            trace = trace.in_frame(transform)
        frame_name = tracker.frame_name if transform is None else "scanner"
        if tool_frame is not None:
            scanner.write_realignment(files["output"], trace.poses, file_format, tool_frame)
        elif file_format == "bids":
            _write_bids(files["output"], trace, tr_s, frame_name)
        else:
            trace.write_csv(files["output"], frame_name)
        if not is_plain:
            frames.write_csv(files["frames"], tracker.frame_name)
            scanner.write_censor(files["censor"], trace.trusted)
        if tr_s and trace.trusted.all():
            files.pop("outliers").unlink(missing_ok=True)  # FSL and SPM take no matrix without columns
        elif tr_s:
            scanner.write_outliers(files["outliers"], trace.trusted)
        _write_plot(files["plot"], trace, "volume" if tr_s else "frame")
    # Our own table of frames has a flag in every row, so its reader cannot miss an untrusted one.
    untrusted = [] if is_plain else np.flatnonzero(~trace.trusted).tolist()
    truncated = footage.is_cut_short(len(frames.flags))
    if untrusted:
        log.warning(
            "%d of the %d rows cannot be trusted. %s marks them.",
            len(untrusted),
            len(trace.trusted),
            files["censor"],
        )
    about = {
        "trusted": not (untrusted or truncated),
        "untrusted_rows": untrusted,
        "truncated": truncated,
        "model": str(tracker.model.folder),
        "frame": frame_name,
        "scale": "nominal" if tracker.is_nominal else "calibrated",
    }
    return {name: str(file) for name, file in files.items()} | about | _summary(frames, trace)


def _in_the_rigs_frame(frames: Iterable[Tracked], tracker: Tracker) -> Iterator[Tracked]:
    """The head frame is found anew in each recording, so no transform made beforehand can start from it."""
    for frame in frames:
        if frame.flag == Flag.OK and tracker.frame_name != "rig":
            raise InputError(
                "--to-scanner starts from the rig's frame, but no calibration places the cameras in it "
                "(rvec1, tvec1, ...). Give one that does, or give this run's --realignment instead."
            )
        yield frame


def _write_bids(path: Path, trace: MotionTrace, tr_s: float | None, frame_name: str) -> None:
    rows_hz = 1 / (tr_s or float(np.median(np.diff(trace.times_s, append=trace.times_s[-1] + 1))))
    write_bids_motion(path, trace.poses, trace.times_s, rows_hz, frame_name)


def _write_plot(path: Path, trace: MotionTrace, row_name: str) -> None:
    from headforge.studies.pose.predict.pictures import motion_summary  # matplotlib is slow to import

    write_atomically(path, motion_summary(trace.poses, trace.displacement_mm, trace.flags > 0, row_name))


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

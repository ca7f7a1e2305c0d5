"""`headforge pose import`: a lab's recordings, with or without reference poses, as a dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.description import FILE_NAME, new_stage
from headforge.datasets.folder import require_own_folder
from headforge.errors import InputError
from headforge.files import PathLike, as_path, as_paths, optional_path
from headforge.learning.stored import SHIPPED_MODEL, StoredModel, read_model
from headforge.outputs import exclusive_use
from headforge.progress import log
from headforge.studies.pose.fields import PICTURES, POSES
from headforge.studies.pose.importing.image_size import common_size_px, needs_finder
from headforge.studies.pose.importing.matching import match_labels
from headforge.studies.pose.importing.tracked import track_recording, untracked
from headforge.studies.pose.synth.importing import write_dataset
from headforge.studies.pose.synth.labels import Labels
from headforge.studies.pose.synth.plan import VERSIONS
from headforge.studies.pose.synth.recordings import Recording, find_recordings
from headforge.studies.pose.tracking.finder import HeadFinder


def import_footage(
    sources: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    poses: PathLike | None = None,
    calibration: PathLike | None = None,
    rate_hz: float | None = None,
    timestamps: PathLike | None = None,
    poses_format: str | None = None,
    poses_rate_hz: float | None = None,
    tr_s: float | None = None,
    reference: PathLike | None = None,
    clock_offset_s: float | None = None,
    to_rig: PathLike | None = None,
    trust_poses: bool = False,
) -> dict[str, Any]:
    """Make a dataset from footage, to adapt a model to or to score one on.

    Reference poses are compared with the motion that the shipped model tracks. That gives their clock
    offset, their frame and their noise.

    Parameters
    ----------
    sources
        A video or a folder of images for each camera, or folders of sequences as `export` writes them.
    output
        The dataset's folder.
    poses
        Reference poses: a table with units in its headings, or a realignment file. Optional.
    calibration
        The cameras' OpenCV calibration. Optional.
    rate_hz, timestamps
        The frames' rate, or a file of their times. A video states its own.
    poses_format
        csv, fsl, spm, afni or fmriprep, if the file does not show it.
    poses_rate_hz
        The poses' rate, if they have no time column. With neither, they need one row for each frame.
    tr_s
        The repetition time in seconds, if each pose is that of an fMRI volume.
    reference
        A volume of the realigned run, for the tool's axes and centre of rotation.
    clock_offset_s
        What the poses' clock reads, in seconds, when the cameras' reads zero. None estimates it.
    to_rig
        A file with the 4×4, in mm, from the poses' frame to the rig's. None estimates it.
    trust_poses
        Whether to take the poses as they are given, without tracking the footage.

    Returns
    -------
    dict
        The dataset's size. Under `references`, for each sequence whose poses were matched to its footage:
        the clock offset, the transform, and each axis's correlation, RMS difference and noise.
    """
    folder = as_path(output)
    options = Recording(
        calibration_file=optional_path(calibration), rate_hz=rate_hz, timestamps=optional_path(timestamps)
    )
    about_poses = {
        "stated_format": poses_format,
        "rate_hz": poses_rate_hz,
        "tr_s": tr_s,
        "image": optional_path(reference),
        "clock_offset_s": clock_offset_s,
        "to_rig": optional_path(to_rig),
    }
    recordings = find_recordings(as_paths(sources), options, optional_path(poses), about_poses)
    _check_inputs(recordings)

    must_track = not trust_poses and any(one.reference and not one.exported for one in recordings)
    must_find = any(map(needs_finder, recordings))
    model = read_model(Path(SHIPPED_MODEL), "pose") if must_track or must_find else None
    size_px = common_size_px(recordings, HeadFinder(model.arrays()) if model and must_find else None)
    tracking_model = model if must_track else None
    keys = [recording.key() for recording in recordings]
    inputs = [keys, size_px, tracking_model and tracking_model.weights_sha256]
    stage = new_stage("footage", VERSIONS["footage"], inputs, {"images": PICTURES, "pose": POSES})
    # The description follows from the footage, so it cannot claim the folder before that is read.
    with exclusive_use(folder, FILE_NAME):
        require_own_folder(folder, [stage])
        labels, reports = _label(recordings, tracking_model)
        description, labelled = write_dataset(folder, stage, recordings, labels, size_px, keys)
    if "train" in description.recipe:
        log.info("Adapt the shipped model to it with `headforge train %s --from shipped -o MODEL`.", folder)
    return {
        "dataset": str(folder),
        "samples": sum(description.shard_sizes),
        "labelled": labelled,
        "sequences": len(recordings),
        "size_px": list(size_px),
        "calibrated": recordings[0].calibration.known,
    } | ({"references": reports} if reports else {})


def _check_inputs(recordings: list[Recording]) -> None:
    """Refuse what can be refused before the footage is tracked."""
    if len({len(recording.calibration.cameras) for recording in recordings}) > 1:
        raise InputError("The sequences differ in their number of cameras. Import each rig's by itself.")
    for recording in recordings:
        reference = recording.reference
        if reference is None:
            continue
        if reference.has_own_clock:
            recording.clock.require(f"Matching {reference.path} to the footage")
        elif reference.clock_offset_s:
            recording.clock.require("--clock-offset")
        if (
            reference.transform is None
            and reference.file_format not in ("csv", "spm")
            and not reference.image
        ):
            log.info(
                "%s is read as %s. Without --reference its slices are taken as axial, and its centre of "
                "rotation as the origin, until the footage shows otherwise.",
                reference.path,
                reference.file_format,
            )


def _label(
    recordings: list[Recording], model: StoredModel | None
) -> tuple[list[Labels | None], dict[str, dict[str, Any]]]:
    """Each recording's labels, and the reports on those that were matched. No `model` trusts the poses."""
    labels: list[Labels | None] = []
    reports = {}
    # One rig's recordings share a transform for as long as it fits, since a model of one rig needs one frame.
    assumed_frame = np.eye(4)
    for recording in recordings:
        notes = recording.exported
        if recording.reference is None:
            labels.append(None)
        elif notes:
            labels.append(Labels(recording.reference.trace.poses, notes.label_frames, notes.label_noise))
        else:
            motion = track_recording(recording, model) if model else untracked(recording, "of --trust-poses")
            matched = match_labels(recording, motion, assumed_frame)
            labels.append(matched.labels)
            reports[recording.name] = matched.report
            assumed_frame = matched.transform
    return labels, reports

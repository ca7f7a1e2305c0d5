"""A dataset as PNG images, an OpenCV calibration and a table of poses for each sequence."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.files import write_json
from headforge.formats.calibration import write_calibration
from headforge.formats.poses import write_poses
from headforge.jobs.threads import map_threads
from headforge.progress import progress
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.fields import cameras_of
from headforge.studies.pose.synth.recordings import (
    CALIBRATION_FILE,
    NOTES_FILE,
    POSES_FILE,
    ExportNotes,
    export_checksum,
)


def export_dataset(dataset: Dataset, folder: Path) -> None:
    """Write a folder for each sequence of `dataset` into `folder`. `pose import` reads them back."""
    groups = dataset.description.groups
    for group in progress(groups, "Exporting sequences", len(groups)):
        _export_sequence(Clip(dataset, group, group.span), folder / group.name)


def _export_sequence(clip: Clip, folder: Path) -> None:
    group = clip.group
    about = {"source": clip.dataset.description.key, "subject": group.subject, "metadata": group.metadata}
    write_json(folder / NOTES_FILE, about)
    camera_folders = [folder / name for name in cameras_of(group)]
    for camera_folder in camera_folders:
        camera_folder.mkdir(exist_ok=True)
    for _ in map_threads(partial(_write_frame, clip, camera_folders), range(len(clip))):
        pass

    calibration = clip.calibration()
    if calibration.known != "nothing":
        write_calibration(folder / CALIBRATION_FILE, calibration.cameras, known=calibration.known)
    poses = clip.poses()
    if np.isfinite(poses).any():
        write_poses(folder / POSES_FILE, poses)
    notes = ExportNotes.model_validate(group.setup | {"checksum": export_checksum(folder)})
    write_json(folder / NOTES_FILE, about | {"exported": notes.model_dump(exclude_defaults=True)})


def _write_frame(clip: Clip, folders: list[Path], frame: int) -> None:
    index = clip.span[0] + frame
    for folder, image in zip(folders, clip.dataset.read("images", index, index + 1)[0], strict=True):
        (folder / f"{frame:06d}.png").write_bytes(cv2.imencode(".png", image)[1].tobytes())

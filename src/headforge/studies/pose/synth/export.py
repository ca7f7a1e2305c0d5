"""A dataset as PNG pictures, an OpenCV calibration and a table of poses for each sequence."""

from functools import partial
from pathlib import Path

import cv2

from headforge.datasets.dataset import Dataset
from headforge.files import claim_export, write_json
from headforge.formats.calibration import write_calibration
from headforge.formats.poses import write_poses
from headforge.jobs.threads import map_threads
from headforge.progress import progress
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.fields import cameras_of


def export_dataset(dataset: Dataset, folder: Path) -> None:
    groups, source = dataset.description.groups, dataset.description.key
    claim_export(folder, folder / groups[0].name / "sequence.json", source)
    for group in progress(groups, "Exporting sequences", len(groups)):
        clip, cameras, home = (Clip(dataset, group, group.span), cameras_of(group), folder / group.name)
        about = {"source": source, "subject": group.subject, "metadata": group.metadata}
        write_json(home / "sequence.json", about)
        for name in cameras:
            (home / name).mkdir(parents=True, exist_ok=True)
        for _ in map_threads(
            partial(_write_frame, clip, [home / name for name in cameras]), range(len(clip))
        ):
            pass
        if (known := group.setup["calibrated"]) != "nothing":
            write_calibration(home / "calibration.yml", list(cameras.values()), known=known)
        write_poses(home / "poses.csv", clip.poses())


def _write_frame(clip: Clip, folders: list[Path], frame: int) -> None:
    index = clip.span[0] + frame
    for folder, image in zip(folders, clip.dataset.read("images", index, index + 1)[0], strict=True):
        (folder / f"{frame:06d}.png").write_bytes(cv2.imencode(".png", image)[1].tobytes())

"""Head motion as the three files of BIDS Motion, and the description of its frame."""

import re
from pathlib import Path

import numpy as np

from headforge.files import write_json
from headforge.formats.tables import write_table
from headforge.measures.frames import POSE_COLUMNS


def bids_files(path: Path) -> list[Path]:
    """The samples, their description, the channels and their description."""
    channels = f"{path.stem.removesuffix('_motion')}_channels"
    return [
        path,
        path.with_suffix(".json"),
        path.with_name(f"{channels}.tsv"),
        path.with_name(f"{channels}.json"),
    ]


def write_bids_motion(path: Path, poses: np.ndarray, times_s: np.ndarray, rate_hz: float, frame: str) -> None:
    """`frame` is `scanner` or `rig`. Both have right, anterior and superior axes."""
    _, sidecar, channels, channels_sidecar = bids_files(path)
    write_table(path, [*poses.T, times_s - times_s[0]], separator="\t", missing="n/a")
    kinds, axes, units = zip(*(name.split("_") for name in POSE_COLUMNS), strict=True)
    columns = {
        "name": [*POSE_COLUMNS, "latency"],
        "component": [*axes, "n/a"],
        "type": [*("POS" if kind == "trans" else "ORNT" for kind in kinds), "LATENCY"],
        "tracked_point": [*["head"] * 6, "n/a"],
        "units": [*units, "s"],
        "reference_frame": [*[frame] * 6, "n/a"],
    }
    write_table(channels, list(columns.values()), headings=list(columns), separator="\t")
    task = re.search(r"task-([A-Za-z0-9]+)", path.name)
    write_json(
        sidecar,
        {"TaskName": task[1] if task else "n/a", "SamplingFrequency": rate_hz, "MissingValues": "n/a"},
    )
    level = {
        "SpatialAxes": "RAS",
        "RotationOrder": "XYZ",
        "RotationRule": "right-hand",
        "Description": f"The head's motion since the first row, in the {frame}'s frame, about its origin.",
    }
    write_json(channels_sidecar, {"reference_frame": {"Levels": {frame: level}}})

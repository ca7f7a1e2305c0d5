"""`headforge pose import`: a lab's recordings as a dataset."""

import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from headforge import __version__
from headforge.datasets.description import Description, Group, Stage, claim_folder, require_own_folder
from headforge.datasets.shards import shard_fault, write_shard
from headforge.datasets.splits import split_groups
from headforge.errors import InputError
from headforge.files import PathLike, content_key, optional_path
from headforge.progress import progress
from headforge.studies.pose.fields import PICTURES, POSES, SHARD_FRAMES
from headforge.studies.pose.synth.recordings import Recording, find_recordings

_SPLIT: dict[str, Any] = {"by": "auto", "validation": 0.15, "test": 0.15}


def import_footage(
    sources: Sequence[PathLike],
    output: PathLike,
    *,
    poses: PathLike | None = None,
    calibration: PathLike | None = None,
    rate_hz: float | None = None,
    timestamps: PathLike | None = None,
    poses_rate_hz: float | None = None,
    clock_offset_s: float = 0.0,
    to_rig: PathLike | None = None,
) -> dict[str, Any]:
    """Make a dataset from a video or folder for each camera, or from folders that `export` wrote.

    `poses` has a row for each frame, or else a time column or `poses_rate_hz`. `clock_offset_s` is
    what its clock reads when the cameras' reads zero. `to_rig` maps its frame to the rig's.
    """
    options = Recording(
        poses=optional_path(poses),
        calibration=optional_path(calibration),
        rate_hz=rate_hz,
        timestamps=optional_path(timestamps),
        poses_rate_hz=poses_rate_hz,
        clock_offset_s=clock_offset_s,
        to_rig=optional_path(to_rig),
    )
    folder, recordings = Path(output), find_recordings(list(map(Path, sources)), options)
    setups, keys = [one.setup() for one in recordings], [one.key() for one in recordings]
    if len({tuple(tuple(camera["size_px"]) for camera in setup["cameras"].values()) for setup in setups}) > 1:
        raise InputError(
            "The sequences differ in their cameras' number or size. Import each rig's by itself."
        )
    stage = Stage(name="footage", key=content_key(keys), fields={"images": PICTURES, "pose": POSES})
    require_own_folder(folder, [stage])
    try:
        sizes, groups = _store(recordings, setups, stage, folder)
    except InputError:  # mended input has another key, and would find these shards in its way
        shutil.rmtree(stage.shard_path(folder, 0).parent, ignore_errors=True)
        raise
    description = Description(
        study="pose",
        recipe={"study": "pose", "imported": keys, "split": _SPLIT},
        provenance={
            "headforge": __version__,
            "cameras": [[c.name for c in one.cameras] for one in recordings],
        },
        stages=[stage],
        shard_sizes=sizes,
        groups=groups,
        splits=split_groups(groups, seed=0, **_SPLIT),
    )
    claim_folder(folder, description)
    return {
        "dataset": str(folder),
        "samples": sum(sizes),
        "sequences": len(groups),
        "calibrated": setups[0]["calibrated"],
    }


def _store(
    recordings: list[Recording], setups: list[dict[str, Any]], stage: Stage, folder: Path
) -> tuple[list[int], list[Group]]:
    sizes: list[int] = []
    groups = []
    for recording, setup in zip(recordings, setups, strict=True):
        start = sum(sizes)
        frames = progress(
            recording.labelled_frames(), f"Reading {recording.name}", recording.footage.expected_frames
        )
        while block := list(islice(frames, SHARD_FRAMES)):
            if shard_fault(path := stage.shard_path(folder, len(sizes))):
                write_shard(
                    path, dict(zip(stage.fields, map(np.array, zip(*block, strict=True)), strict=True))
                )
            sizes.append(len(block))
        span = (start, sum(sizes))
        groups.append(
            Group(
                name=recording.name,
                span=span,
                subject=recording.subject,
                metadata=recording.metadata,
                setup=setup,
            )
        )
    return sizes, groups

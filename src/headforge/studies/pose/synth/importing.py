"""Writing a lab's recordings, with whatever labels they have, as a dataset."""

import math
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from headforge import __version__
from headforge.datasets.description import Description, Group, Splits, Stage
from headforge.datasets.folder import claim_dataset
from headforge.datasets.shards import shard_fault, write_shard
from headforge.datasets.splits import split_groups
from headforge.errors import InputError
from headforge.measures.frames import relative_pose
from headforge.progress import log, progress
from headforge.studies.pose.fields import SHARD_FRAMES, blank_pictures, describe_cameras, resize_pictures
from headforge.studies.pose.synth.labels import Labels
from headforge.studies.pose.synth.recordings import Recording

_SPLIT: dict[str, Any] = {"by": "auto", "validation": 0.15, "test": 0.15}
_SHARD_BYTES = 64_000_000  # a shard is built in memory, so one of large images holds fewer frames
_DENSE_SHARE = 0.5  # of the steps between frames: a dataset with fewer labelled is sparse


def write_dataset(
    folder: Path,
    stage: Stage,
    recordings: list[Recording],
    labels: list[Labels | None],
    size_px: tuple[int, int],
    keys: list[str],
) -> tuple[Description, int]:
    """Store the recordings, or what is still missing of them. Dropped and blank frames are left out.

    Parameters
    ----------
    folder
        The dataset's.
    stage
        Its one stage, keyed by all the inputs.
    recordings, labels, keys
        Each recording, its labels if it has any, and its key.
    size_px
        The width and height that every camera's images are stored at.

    Returns
    -------
    tuple
        The dataset's description, and the number of frames that have a label.
    """
    sizes: list[int] = []
    groups = []
    labelled = []
    try:
        for recording, own in zip(recordings, labels, strict=True):
            start = sum(sizes)
            poses = _write_shards(folder, stage, sizes, recording, own, size_px)
            labelled.append(np.isfinite(poses[:, 0]))
            groups.append(
                Group(
                    name=recording.name,
                    span=(start, sum(sizes)),
                    subject=recording.subject,
                    metadata=recording.metadata,
                    setup=_setup(recording, own, size_px),
                )
            )
    except InputError:  # corrected input has another key, and would find these shards in its way
        shutil.rmtree(stage.shard_path(folder, 0).parent, ignore_errors=True)
        raise

    labelled_steps = np.concatenate([has_pose[1:] & has_pose[:-1] for has_pose in labelled])
    is_dense = labelled_steps.mean() >= _DENSE_SHARE
    recipe = {"study": "pose", "imported": keys, "split": _SPLIT}
    description = Description(
        study="pose",
        recipe=recipe if is_dense else recipe | {"train": {"model": "anyrig"}},
        provenance={
            "headforge": __version__,
            "cameras": [[camera.name for camera in recording.cameras] for recording in recordings],
        },
        stages=[stage],
        shard_sizes=sizes,
        groups=groups,
        splits=_split_labelled(groups, labelled) if is_dense else split_groups(groups, seed=0, **_SPLIT),
    )
    claim_dataset(folder, description)
    return description, int(np.concatenate(labelled).sum())


def _setup(recording: Recording, labels: Labels | None, size_px: tuple[int, int]) -> dict[str, Any]:
    calibration = recording.calibration
    cameras = {f"cam{index}": camera.resized(size_px) for index, camera in enumerate(calibration.cameras)}
    setup = describe_cameras(cameras, calibration.known, recording.aspects)
    if labels and labels.frames_averaged > 1:
        setup["label_frames"] = labels.frames_averaged
    if labels and labels.noise:
        setup["label_noise"] = labels.noise
    return setup


def _split_labelled(groups: list[Group], labelled: list[np.ndarray]) -> Splits:
    """Split what lies between each group's first and last labels, so that every split has some."""
    trimmed = []
    for group, has_pose in zip(groups, labelled, strict=True):
        first, last = (group.span[0] + np.flatnonzero(has_pose | ~has_pose.any())[[0, -1]]).tolist()
        trimmed.append(group.model_copy(update={"span": (first, last + 1)}))
    return split_groups(trimmed, seed=0, **_SPLIT)


def _write_shards(
    folder: Path,
    stage: Stage,
    sizes: list[int],
    recording: Recording,
    labels: Labels | None,
    size_px: tuple[int, int],
) -> np.ndarray:
    """Append one recording's shards to those whose `sizes` are given, and return its stored poses."""
    frame_bytes = len(recording.cameras) * math.prod(size_px)
    shard_frames = min(SHARD_FRAMES, max(_SHARD_BYTES // frame_bytes, 1))
    frames = progress(
        _usable_frames(recording, labels, size_px),
        f"Storing {recording.name}",
        recording.footage.expected_frames,
    )
    stored_poses = []
    while block := list(islice(frames, shard_frames)):
        images, poses = map(np.array, zip(*block, strict=True))
        path = stage.shard_path(folder, len(sizes))
        if shard_fault(path):
            write_shard(path, {"images": images, "pose": poses})
        sizes.append(len(block))
        stored_poses.append(poses)
    return np.concatenate(stored_poses)


def _usable_frames(
    recording: Recording, labels: Labels | None, size_px: tuple[int, int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's images, and its pose since the first frame that has one."""
    poses = labels.poses if labels else np.empty((0, 6))
    first_pose = None
    frames = 0
    kept = 0
    for frames, grey in enumerate(recording.grey_frames(), 1):
        if grey is None or blank_pictures(images := resize_pictures(grey, size_px)).any():
            continue
        kept += 1
        if frames > len(poses) or np.isnan(poses[frames - 1, 0]):
            yield images, np.full(6, np.nan)
            continue
        first_pose = poses[frames - 1] if first_pose is None else first_pose
        yield images, relative_pose(poses[frames - 1], first_pose)

    recording.clock.require_count(frames)
    if recording.reference and frames != len(poses):
        raise InputError(f"{recording.reference.path} has {len(poses)} rows for {frames} frames.")
    if kept < 2:
        raise InputError(
            f"{recording.cameras[0]}: a camera is blank or dropped in {frames - kept} of {frames} frames, "
            "which leaves under two. Check the cameras."
        )
    if kept < frames:
        log.warning(
            "%s: %d of %d frames are dropped or blank, and are left out",
            recording.name,
            frames - kept,
            frames,
        )

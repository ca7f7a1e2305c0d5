"""What a pose dataset holds, whether rendered or imported."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.datasets.description import FieldInfo, Group, Span
from headforge.errors import InputError
from headforge.geometry.camera import Camera
from headforge.measures.frames import relative_pose

SHARD_FRAMES = 100
PICTURES = FieldInfo(unit="grey level", axes=["sample", "camera", "row", "column"])
POSES = FieldInfo(unit="mm, mm, mm, deg, deg, deg", axes=["sample", "degree of freedom"])


def describe_cameras(cameras: dict[str, Camera], known: str) -> dict[str, Any]:
    """A group's `setup`. `known` is how much was calibrated: all, intrinsics or nothing."""
    described = {name: {k: list(v) for k, v in asdict(camera).items()} for name, camera in cameras.items()}
    return {"cameras": described, "calibrated": known}


def cameras_of(group: Group) -> dict[str, Camera]:
    return {name: Camera.from_dict(values) for name, values in group.setup["cameras"].items()}


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one sequence."""

    dataset: Dataset
    group: Group
    span: Span

    def __len__(self) -> int:
        return self.span[1] - self.span[0]

    def images(self, frame: int) -> np.ndarray:
        index = self.span[0] + frame
        return self.dataset.read("images", index, index + 1)[0]

    def poses(self) -> np.ndarray:
        """Relative to the clip's first frame."""
        poses = self.dataset.read("pose", *self.span)
        return relative_pose(poses, poses[0])

    def pieces(self, frames: int) -> list["Clip"]:
        """Clips of at most `frames`, each starting on the frame that the one before ends on."""
        start, stop = self.span
        firsts = range(start, stop - 1, frames - 1)
        return [Clip(self.dataset, self.group, (first, min(first + frames, stop))) for first in firsts]


def clips_of(dataset: Dataset, split: str) -> list[Clip]:
    clips = [Clip(dataset, group, span) for group, span in dataset.spans(split) if span[1] - span[0] > 1]
    if not clips:
        raise InputError(f"{dataset.path} has no two consecutive frames in its `{split}` split. Use more frames.")
    return clips


def sample_pieces(clips: list[Clip], *, frames: int, pairs: int, seed: int) -> list[Clip]:
    """Pieces of `clips` with about `pairs` steps in all, so that memory does not grow with a dataset."""
    pieces = [piece for clip in clips for piece in clip.pieces(frames)]
    order = np.random.default_rng(seed).permutation(len(pieces))
    count = np.searchsorted(np.cumsum([len(pieces[index]) - 1 for index in order]), pairs) + 1
    return [pieces[index] for index in sorted(order[:count])]

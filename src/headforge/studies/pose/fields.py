"""What a pose dataset holds, whether rendered or imported."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.datasets.description import FieldInfo, Group, Span
from headforge.errors import InputError
from headforge.geometry.camera import Camera
from headforge.measures.frames import relative_pose

SHARD_FRAMES = 100
_BLANK_CONTRAST = 0.12
PICTURES = FieldInfo(unit="grey level", axes=["sample", "camera", "row", "column"])
POSES = FieldInfo(unit="mm, mm, mm, deg, deg, deg", axes=["sample", "degree of freedom"])


def describe_cameras(
    cameras: dict[str, Camera], known: str, aspects: list[float] | None = None
) -> dict[str, Any]:
    """A group's `setup`. `known` is how much was calibrated: all, intrinsics or nothing.

    `aspects` are the pictures' widths over their heights as filmed, if they were resized.
    """
    aspects = aspects or [camera.size_px[0] / camera.size_px[1] for camera in cameras.values()]
    described = {name: {k: list(v) for k, v in asdict(camera).items()} for name, camera in cameras.items()}
    return {"cameras": described, "calibrated": known, "aspects": aspects}


def cameras_of(group: Group) -> dict[str, Camera]:
    return {name: Camera.from_dict(values) for name, values in group.setup["cameras"].items()}


def working_size_px(size_px: tuple[int, int]) -> tuple[int, int]:
    """The area of 320×240, in multiples of 8. The tracker's cells and searches are sized for it."""
    scale = np.sqrt(320 * 240 / np.prod(size_px))
    return 8 * max(round(scale * size_px[0] / 8), 1), 8 * max(round(scale * size_px[1] / 8), 1)


def stored_size_px(size_px: tuple[int, int]) -> tuple[int, int]:
    return min(size_px, working_size_px(size_px), key=math.prod)


def blank_pictures(images: np.ndarray) -> np.ndarray:
    """Which cameras show nothing, once their pictures are shrunk until the noise is gone."""
    small = [cv2.resize(image[::4, ::4], (20, 15), interpolation=cv2.INTER_AREA) for image in images]
    return np.ptp(small, axis=(1, 2)) < _BLANK_CONTRAST * np.mean(small, axis=(1, 2)) + 4


def resize_pictures(images: Iterable[np.ndarray], size_px: tuple[int, int]) -> np.ndarray:
    def resized(image: np.ndarray) -> np.ndarray:
        smoothly = cv2.INTER_CUBIC if image.shape[1] < size_px[0] else cv2.INTER_AREA
        return cv2.resize(image, size_px, interpolation=smoothly)

    return np.array(list(map(resized, images)))


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one sequence, at the size that models work at."""

    dataset: Dataset
    group: Group
    span: Span

    def __len__(self) -> int:
        return self.span[1] - self.span[0]

    def images(self, frame: int) -> np.ndarray:
        index = self.span[0] + frame
        return resize_pictures(self.dataset.read("images", index, index + 1)[0], self.size_px)

    @cached_property
    def size_px(self) -> tuple[int, int]:
        return working_size_px(next(iter(cameras_of(self.group).values())).size_px)

    def cameras(self) -> list[Camera]:
        return [camera.resized(self.size_px) for camera in cameras_of(self.group).values()]

    def poses(self) -> np.ndarray:
        """Relative to the clip's first frame."""
        poses = self.dataset.read("pose", *self.span)
        return relative_pose(poses, poses[0])

    def pieces(self, frames: int, stride: int | None = None) -> list["Clip"]:
        """Clips of at most `frames`. By default each starts on the frame that the one before ends on."""
        start, stop = self.span
        firsts = range(start, stop - 1, stride or frames - 1)
        return [Clip(self.dataset, self.group, (first, min(first + frames, stop))) for first in firsts]


def clips_of(dataset: Dataset, split: str) -> list[Clip]:
    clips = [Clip(dataset, group, span) for group, span in dataset.spans(split) if span[1] - span[0] > 1]
    if not clips:
        raise InputError(
            f"{dataset.path} has no two consecutive frames in its `{split}` split. Use more frames."
        )
    return clips


def sample_pieces(clips: list[Clip], *, frames: int, pairs: int, seed: int, overlap: bool) -> list[Clip]:
    """Pieces of `clips` with about `pairs` steps in all, so that memory does not grow with a dataset.

    With `overlap`, clips that have too few steps are cut at more places, which gives more keyframes.
    """
    supply = min(sum(len(clip) - 1 for clip in clips) / pairs, 1) if overlap else 1
    pieces = [piece for clip in clips for piece in clip.pieces(frames, math.ceil(supply * (frames - 1)))]
    order = np.random.default_rng(seed).permutation(len(pieces))
    count = np.searchsorted(np.cumsum([len(pieces[index]) - 1 for index in order]), pairs) + 1
    return [pieces[index] for index in sorted(order[:count])]

"""What a pose dataset holds, whether rendered or imported."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from enum import IntEnum
from typing import Any

import cv2
import numpy as np

from headforge.datasets.description import FieldInfo, Group
from headforge.geometry.camera import Camera

SHARD_FRAMES = 100
MAX_CAMERAS = 8
_BLANK_CONTRAST = 0.12
PICTURES = FieldInfo(unit="grey level", axes=["sample", "camera", "row", "column"])
POSES = FieldInfo(unit="mm, mm, mm, deg, deg, deg", axes=["sample", "degree of freedom"])


class PixelClass(IntEnum):
    """The values of the `mask` pass."""

    BACKGROUND = 0  # fixed in the rig
    RIGID_SKIN = 1  # with hair and glasses: what moves with the skull
    MOVING_SKIN = 2  # the eyes, the lids, the lips and the jaw
    NOT_HEAD = 3  # the neck, the torso and hands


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


def blank_pictures(images: Iterable[np.ndarray]) -> np.ndarray:
    """Which cameras show nothing, once their pictures are shrunk until the noise is gone."""
    small = [cv2.resize(image[::4, ::4], (20, 15), interpolation=cv2.INTER_AREA) for image in images]
    return np.ptp(small, axis=(1, 2)) < _BLANK_CONTRAST * np.mean(small, axis=(1, 2)) + 4


def resize_pictures(images: Iterable[np.ndarray], size_px: tuple[int, int]) -> np.ndarray:
    def resized(image: np.ndarray) -> np.ndarray:
        smoothly = cv2.INTER_CUBIC if image.shape[1] < size_px[0] else cv2.INTER_AREA
        return cv2.resize(image, size_px, interpolation=smoothly)

    return np.array(list(map(resized, images)))

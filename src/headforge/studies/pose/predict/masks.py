"""A user's own masks: an image for each camera, white where the head is to be tracked."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from headforge.errors import InputError

_FEWEST_PIXELS = 400


def read_mask(path: Path) -> np.ndarray:
    """A mask's grey levels. What is transparent counts as black."""
    content = np.fromfile(path, np.uint8) if path.is_file() else np.zeros(0, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if content.size else None
    if image is None:
        raise InputError(f"--mask {path} cannot be read as an image. Save it as a PNG.")
    if image.ndim == 2:
        return image
    opaque = image[..., 3] > 0 if image.shape[2] == 4 else True
    return image[..., :3].max(-1) * opaque


def fit_masks(masks: Sequence[np.ndarray], sizes_px: list[tuple[int, int]]) -> list[np.ndarray]:
    """Boolean masks at the cameras' widths and heights: true where a mask is over half its brightest."""
    if len(masks) != len(sizes_px):
        raise InputError(f"Give one --mask for each camera: {len(sizes_px)}, not {len(masks)}.")
    fitted = []
    for number, (mask, (width, height)) in enumerate(zip(masks, sizes_px, strict=True), 1):
        if abs(mask.shape[1] / mask.shape[0] * height / width - 1) > 0.02:
            raise InputError(
                f"Mask {number} is {mask.shape[1]}×{mask.shape[0]}, but its camera films {width}×{height}. "
                "Draw it on a frame of that camera."
            )
        is_white = (mask > mask.max() / 2).astype(np.float32)
        fitted.append(cv2.resize(is_white, (width, height), interpolation=cv2.INTER_AREA) > 0.5)
        if fitted[-1].sum() < _FEWEST_PIXELS:
            raise InputError(f"Mask {number} has under {_FEWEST_PIXELS} white pixels. Paint the face white.")
    return fitted

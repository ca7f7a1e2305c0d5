"""Noticing that a camera was bumped, which would otherwise pass for motion of the head."""

import numpy as np

_SHIFT_PX = 2
_LEAST_PIXELS, _LEAST_STEP_LEVELS = 200, 12
# Noise lowers every match alike, so a match is judged against the shifted ones. The floor, as a share
# of the keyframe's match with itself, catches a bump that is too large for any of them.
_LEAST_OF_BEST, _FLOOR = 0.9, 0.25


class FixedEdges:
    """The coil's strong edges as they were in the keyframe. A camera that shows none is not watched."""

    def __init__(self, landmarks: np.ndarray, key_images: np.ndarray) -> None:
        width, inner = landmarks.shape[2], slice(_SHIFT_PX + 1, -_SHIFT_PX - 1)
        self._shifts = _SHIFT_PX * np.array([0, 1, -1, width, -width])[:, None]
        self._edges = []
        for fixed, image in zip(landmarks, key_images, strict=True):
            pixels = np.flatnonzero(np.pad(fixed[inner, inner], _SHIFT_PX + 1))
            pixels, strides = np.tile(pixels, 2), np.repeat([1, width], len(pixels))  # across, then down
            steps = _steps(image, pixels, strides)
            strong = np.abs(steps) > _LEAST_STEP_LEVELS
            self._edges.append((pixels[strong], strides[strong], steps[strong]))

    def are_in_place(self, images: np.ndarray) -> np.ndarray:
        in_place = np.ones(len(images), bool)
        for camera, (pixels, strides, steps) in enumerate(self._edges):
            if len(pixels) >= _LEAST_PIXELS:
                matches = _steps(images[camera], pixels + self._shifts, strides) @ steps
                in_place[camera] = matches[0] >= max(_LEAST_OF_BEST * matches.max(), _FLOOR * steps @ steps)
        return in_place


def _steps(image: np.ndarray, pixels: np.ndarray, strides: np.ndarray) -> np.ndarray:
    return image.take(pixels + strides).astype(np.float32) - image.take(pixels - strides)

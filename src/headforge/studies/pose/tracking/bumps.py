"""Noticing that a camera was bumped, which would otherwise pass for motion of the head."""

import numpy as np

_LEAST_CORRELATION = 0.7  # between one and two pixels of shift
_LEAST_PIXELS, _LEAST_STEP_LEVELS = 200, 12


class FixedEdges:
    """The coil's strong edges as they were in the keyframe. A camera that shows none is not watched."""

    def __init__(self, landmarks: np.ndarray, key_images: np.ndarray) -> None:
        inner = np.zeros_like(landmarks, bool)
        inner[:, 1:-1, 1:-1] = landmarks[:, 1:-1, 1:-1] != 0
        self._pixels = [np.flatnonzero(fixed) for fixed in inner]
        self._steps = list(map(_steps, key_images, self._pixels))

    def are_in_place(self, images: np.ndarray) -> np.ndarray:
        return self.correlations(images) > _LEAST_CORRELATION

    def correlations(self, images: np.ndarray) -> np.ndarray:
        scores = np.ones(len(images))
        for camera, (now, then) in enumerate(
            zip(map(_steps, images, self._pixels), self._steps, strict=True)
        ):
            strong = np.abs(then) > _LEAST_STEP_LEVELS
            if strong.sum() >= _LEAST_PIXELS:
                either = strong | (np.abs(now) > _LEAST_STEP_LEVELS)
                now, then = now[either], then[either]
                scores[camera] = now @ then / (np.linalg.norm(now) * np.linalg.norm(then) + 1e-9)
        return scores


def _steps(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Central differences across, then down."""
    ahead = np.array([[1], [image.shape[1]]])
    return (image.take(pixels + ahead).astype(np.float32) - image.take(pixels - ahead)).ravel()

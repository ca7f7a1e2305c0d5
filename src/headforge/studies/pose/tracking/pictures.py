"""Pictures reduced to what moves with the skin: fine texture, without shading or exposure."""

from typing import NamedTuple

import cv2
import numpy as np

from headforge.geometry.camera import Camera

_FINE_BLUR_PX = 0.5
_SHADING_BLUR_PX = 1.0  # at half size, as are the next two
_COARSE_BLUR_PX = 0.7
_CONTRAST_WINDOW_PX = 9
_MEAN_LEVEL = 100.0


class Texture(NamedTuple):
    """Each is (camera, row, column)."""

    fine: np.ndarray  # NaN outside the mask
    coarse: np.ndarray  # half size, of even contrast; zero outside the mask
    shading: np.ndarray  # half size


class TextureFilter:
    def __init__(self, cameras: list[Camera], mask: np.ndarray) -> None:
        self._undistortions = [_undistortion(camera) for camera in cameras]
        self._mask = np.where(mask, np.float32(1), np.float32(np.nan))
        self._half_mask = np.array([(_halved(one) == 1).astype(np.float32) for one in self._mask])
        self._coverage = np.array([_blur(one, _SHADING_BLUR_PX) + 1e-6 for one in self._half_mask])

    def undistort(self, images: np.ndarray) -> list[np.ndarray]:
        return [
            image if maps is None else cv2.remap(image, *maps, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
            for image, maps in zip(images.astype(np.float32), self._undistortions, strict=True)
        ]

    def __call__(self, images: np.ndarray) -> Texture:
        layers = [self._filter(image, camera) for camera, image in enumerate(self.undistort(images))]
        return Texture(*map(np.array, zip(*layers, strict=True)))

    def _filter(self, image: np.ndarray, camera: int) -> tuple[np.ndarray, ...]:
        half, half_mask = _halved(image), self._half_mask[camera]
        # Averaging over the mask alone keeps a bright rung from bleeding onto the skin beside it.
        masked = half * half_mask
        shading = _blur(masked, _SHADING_BLUR_PX) / self._coverage[camera]
        gain = _MEAN_LEVEL * cv2.countNonZero(half_mask) / (cv2.sumElems(masked)[0] + 1)
        fine = _blur(image, _FINE_BLUR_PX) - cv2.resize(shading, image.shape[::-1])
        coarse = (_blur(half, _COARSE_BLUR_PX) - shading) * half_mask
        coarse /= np.sqrt(cv2.blur(coarse * coarse, (_CONTRAST_WINDOW_PX,) * 2) + 0.1)
        return (cv2.multiply(fine, self._mask[camera], scale=gain), coarse, shading * gain / _MEAN_LEVEL)


def fixed_edges(image: np.ndarray) -> np.ndarray:
    """A narrow band of detail, in which the coil's edges stand out."""
    return _blur(image, 0.8) - _blur(image, 1.8)


def _blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (2 * round(2.5 * sigma_px) + 1,) * 2, sigma_px)


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


def _undistortion(camera: Camera) -> tuple[np.ndarray, np.ndarray] | None:
    if not any(camera.distortion):
        return None
    return cv2.initUndistortRectifyMap(
        camera.matrix, np.array(camera.distortion), None, camera.matrix, camera.size_px, cv2.CV_32FC1
    )

"""From a renderer's pinhole picture to the sensor's: distortion, pixel area and response."""

import cv2
import numpy as np

from headforge.errors import InputError
from headforge.geometry.camera import Camera, pixel_grid
from headforge.geometry.colour import linear_to_srgb

SUPERSAMPLING = 2
_LEVELS = 2**16 - 1
_RESPONSE = np.round(255 * linear_to_srgb(np.arange(_LEVELS + 1) / _LEVELS)).astype(np.uint8)
_LARGEST_OVERSCAN = 3
_VIBRATION_MARGIN_PX = 16


class Lens:
    """`view` is the square-pixel pinhole camera that a renderer should draw for `camera`.

    It is `SUPERSAMPLING` times finer if asked, or if its picture has to be warped. For a `vibrating`
    camera it is also wider, so that a rotated image has no empty border.
    """

    def __init__(self, camera: Camera, *, supersample: bool, vibrating: bool = False) -> None:
        self._size_px = camera.size_px
        width, height = camera.size_px
        fine = camera.resized((SUPERSAMPLING * width, SUPERSAMPLING * height))
        self._warp: np.ndarray | None = None
        self.view = fine if supersample else camera
        if vibrating or any(camera.distortion) or camera.focal_px[0] != camera.focal_px[1]:
            self.view, self._warp = _covering_pinhole(fine, _VIBRATION_MARGIN_PX if vibrating else 2)

    @property
    def supersampled(self) -> bool:
        return self.view.size_px != self._size_px

    def develop(self, radiance: np.ndarray, rotation_vector: np.ndarray | None = None) -> np.ndarray:
        """The view's linear picture as the sensor's 8-bit one, after a vibrating camera's rotation."""
        warp = self._warp
        if rotation_vector is not None:
            matrix = self.view.matrix
            homography = matrix @ cv2.Rodrigues(-rotation_vector)[0] @ np.linalg.inv(matrix)
            warp = cv2.perspectiveTransform(warp, homography)
        if warp is not None:
            radiance = cv2.remap(radiance, warp, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        radiance = cv2.resize(radiance, self._size_px, interpolation=cv2.INTER_AREA)
        return _RESPONSE.take((radiance.clip(0, 1) * _LEVELS).astype(np.uint16))


def _covering_pinhole(camera: Camera, margin_px: int) -> tuple[Camera, np.ndarray]:
    """A pinhole that sees all that `camera` does, and where in it each of `camera`'s pixels is."""
    pixels = pixel_grid(camera.size_px)
    rays = camera.rays(pixels)
    focal_px = max(camera.focal_px)
    in_pinhole = focal_px * rays[..., :2]
    centre_px = margin_px - in_pinhole.min((0, 1))
    size_px = np.ceil(in_pinhole.max((0, 1)) + centre_px + margin_px + 1).astype(int)
    round_trip = camera.placed(np.eye(4)).project(rays[::8, ::8]) - pixels[::8, ::8]
    if np.abs(round_trip).max() > 0.02 or size_px.max() > _LARGEST_OVERSCAN * max(camera.size_px):
        raise InputError(
            f"The distortion {list(camera.distortion)} folds over inside the picture, so no lens "
            "can have it. Calibrate again with the board in the corners, or reduce it."
        )
    view = Camera(
        size_px=tuple(size_px.tolist()),
        focal_px=(focal_px, focal_px),
        centre_px=tuple(centre_px.tolist()),
        rvec=camera.rvec,
        tvec_mm=camera.tvec_mm,
    )
    return view, (in_pinhole + centre_px).astype(np.float32)

"""The part of a camera's image that the tracker works on: undistorted, and at a size that suits it."""

from dataclasses import replace

import cv2
import numpy as np

from headforge.geometry.camera import Camera, pixel_grid


class _Crop:
    """A window that needs no undistortion, which is most of the cost."""

    def __init__(self, corner_px: np.ndarray, size_px: tuple[int, int], zoom: float) -> None:
        self._size_px = size_px
        self._zoom = zoom
        self._part_px = np.ceil(np.divide(size_px, zoom)).astype(int).tolist()
        self._centre_px = (corner_px + (np.array(self._part_px) - 1) / 2).tolist()

    def cut(self, image: np.ndarray) -> np.ndarray:
        part = cv2.getRectSubPix(image, self._part_px, self._centre_px, patchType=cv2.CV_32F)
        shrunk = cv2.resize(part, None, fx=self._zoom, fy=self._zoom, interpolation=cv2.INTER_AREA)
        return shrunk[: self._size_px[1], : self._size_px[0]]


class _Resampling:
    """Any window. Only the part that is needed is read, and it is shrunk first so that nothing aliases."""

    def __init__(self, seen_at_px: np.ndarray, image_size_px: tuple[int, int], zoom: float) -> None:
        first_px = np.floor(seen_at_px.min((0, 1)) - 2).clip(0, np.subtract(image_size_px, 2)).astype(int)
        last_px = np.ceil(seen_at_px.max((0, 1)) + 3).clip(first_px + 2, image_size_px).astype(int)
        self._part = np.s_[first_px[1] : last_px[1], first_px[0] : last_px[0]]
        self._shrunk_px = np.ceil((last_px - first_px) * min(zoom, 1)).astype(int)
        in_part_px = (seen_at_px - first_px + 0.5) * (self._shrunk_px / (last_px - first_px)) - 0.5
        self._map = in_part_px.astype(np.float32)

    def cut(self, image: np.ndarray) -> np.ndarray:
        part = image[self._part].astype(np.float32)
        part = cv2.resize(part, self._shrunk_px, interpolation=cv2.INTER_AREA)
        return cv2.remap(part, self._map, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)


class Window:
    """A pinhole view of a part of `camera`'s image.

    Parameters
    ----------
    camera
        The camera, at the size of its images.
    corner_px
        The window's top left corner, in whole pixels of the undistorted image at that same size.
    size_px
        The window's width and height, in its own pixels.
    zoom
        Its pixels for each of the camera's.
    """

    def __init__(self, camera: Camera, corner_px: np.ndarray, size_px: tuple[int, int], zoom: float) -> None:
        fx, fy = np.multiply(camera.focal_px, zoom).tolist()
        cx, cy = ((camera.centre_px - corner_px + 0.5) * zoom - 0.5).tolist()
        self.camera = replace(
            camera, size_px=size_px, focal_px=(fx, fy), centre_px=(cx, cy), distortion=(0.0,) * 5
        )
        self.seen_at_px, _ = cv2.initUndistortRectifyMap(
            camera.matrix, np.array(camera.distortion), None, self.camera.matrix, size_px, cv2.CV_32FC2
        )
        limits_px = np.subtract(camera.size_px, 1)
        self.is_inside = ((self.seen_at_px > -0.01) & (self.seen_at_px < limits_px + 0.01)).all(-1)

        self._cutter: _Crop | _Resampling
        if not any(camera.distortion) and zoom <= 1:
            self._cutter = _Crop(corner_px, size_px, zoom)
        else:
            self._cutter = _Resampling(self.seen_at_px, camera.size_px, zoom)

    def cut(self, image: np.ndarray) -> np.ndarray:
        """The window's float32 image, from the camera's."""
        return self._cutter.cut(image)

    def cell_centres_px(self, cell_px: int) -> np.ndarray:
        """(row, column, 2): the centres of the window's cells, in the camera's image."""
        centres_px = pixel_grid(self.camera.size_px, cell_px).astype(np.float32)
        return cv2.remap(self.seen_at_px, centres_px, None, cv2.INTER_LINEAR)

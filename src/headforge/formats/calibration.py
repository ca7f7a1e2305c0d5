"""Camera calibrations in OpenCV's YAML or XML, with the names of its stereo sample.

Camera n, counted from 1, has `Mn` and `Dn`. `rvecn` and `tvecn` (mm) place it in the rig's frame.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from headforge.errors import InputError
from headforge.files import write_atomically
from headforge.geometry.camera import Camera

_NEAREST_CAMERA_MM = 50


@dataclass(frozen=True)
class Calibration:
    cameras: list[Camera]
    placed: bool  # whether the file had extrinsics in the rig's frame


def write_calibration(path: Path, cameras: list[Camera], *, placed: bool = True) -> None:
    storage = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("image_width", cameras[0].size_px[0])
    storage.write("image_height", cameras[0].size_px[1])
    for number, camera in enumerate(cameras, 1):
        storage.write(f"M{number}", camera.matrix)
        storage.write(f"D{number}", np.array([camera.distortion], float))
        if placed:
            storage.write(f"rvec{number}", np.array([camera.rvec], float).T)
            storage.write(f"tvec{number}", np.array([camera.tvec_mm], float).T)
    write_atomically(path, storage.releaseAndGetString().encode())


def read_calibration(path: Path, sizes_px: list[tuple[int, int]]) -> Calibration:
    """The cameras that took pictures of these sizes."""
    try:
        text = path.read_text("utf-8-sig")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        cameras = [_read_camera(storage, n, size, path) for n, size in enumerate(sizes_px, 1)]
    except (cv2.error, SystemError, UnicodeDecodeError):
        raise InputError(f"{path} is no OpenCV calibration. Write it with cv2.FileStorage.") from None
    placed = all(not storage.getNode(f"rvec{n + 1}").empty() for n in range(len(cameras)))
    if placed and min(np.linalg.norm(camera.tvec_mm) for camera in cameras) < _NEAREST_CAMERA_MM:
        raise InputError(f"{path} puts a camera inside the head. Give `tvec` in mm, in the rig's frame.")
    return Calibration(cameras, placed)


def _read_camera(storage: cv2.FileStorage, number: int, size_px: tuple[int, int], path: Path) -> Camera:
    def values(name: str, *counts: int) -> tuple:
        matrix = storage.getNode(f"{name}{number}").mat()
        if matrix is None or matrix.size not in counts or not np.isfinite(matrix).all():
            sizes = " or ".join(map(str, counts))
            raise InputError(f"{path}: `{name}{number}` must be a matrix of {sizes} numbers.")
        return tuple(matrix.ravel().tolist())

    fx, _, cx, _, fy, cy, *_ = values("M", 9)
    width, height = (int(storage.getNode(f"image_{side}").real()) for side in ("width", "height"))
    # Without a stated size, a principal point far off centre betrays another resolution.
    stated = width > 0 and height > 0
    if stated and abs(width / height - size_px[0] / size_px[1]) > 0.01:
        raise InputError(
            f"{path} is for {width}×{height} pictures, a shape unlike {size_px[0]}×{size_px[1]}."
        )
    if min(fx, fy) <= 0 or not (stated or np.abs(np.divide((cx, cy), size_px) - 0.5).max() < 0.15):
        raise InputError(
            f"{path}: `M{number}` does not fit pictures of {size_px[0]}×{size_px[1]}. "
            "Add the `image_width` and `image_height` that it was calibrated at."
        )
    placed = not storage.getNode(f"rvec{number}").empty()
    return Camera(
        size_px=(width, height) if stated else size_px,
        focal_px=(fx, fy),
        centre_px=(cx, cy),
        distortion=values("D", 4, 5, 8, 12, 14),
        rvec=values("rvec", 3) if placed else (0, 0, 0),
        tvec_mm=values("tvec", 3) if placed else (0, 0, 0),
    ).resized(size_px)

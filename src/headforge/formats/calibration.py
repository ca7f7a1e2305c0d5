"""Camera calibrations in OpenCV's YAML or XML, with the names of its stereo sample.

Camera n, counted from 1, has `Mn` and `Dn`. `rvecn` and `tvecn` (mm) place it in the rig's frame.
Without them, `R` and `T` (mm) take a point from the first of two cameras' frames to the second's.
"""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np

from headforge.errors import InputError
from headforge.files import write_atomically
from headforge.geometry.camera import Camera
from headforge.measures.frames import rigid_matrix

_NEAREST_CAMERA_MM = 50
_SHORTEST_BASELINE_MM = 10
_GUESSED_FOCAL_SIDES = 0.9  # of the image's longer side: a field of view of 58 degrees
# How much is calibrated: the lenses and their places in the rig's frame; the lenses and their places
# relative to the first camera; only the lenses; or nothing.
Known = Literal["all", "stereo", "intrinsics", "nothing"]


@dataclass(frozen=True)
class Calibration:
    cameras: list[Camera]
    known: Known
    is_metric: bool = True  # False if the extrinsics' scale rests on a head being of average size

    @property
    def placed(self) -> bool:
        """Whether the cameras have extrinsics in the rig's frame."""
        return self.known == "all"

    @property
    def has_extrinsics(self) -> bool:
        """Whether the cameras' places relative to each other are known."""
        return self.known in ("all", "stereo")

    def resized(self, sizes_px: list[tuple[int, int]]) -> Self:
        """For the same cameras' images at these widths and heights."""
        return replace(self, cameras=list(map(Camera.resized, self.cameras, sizes_px, strict=True)))

    def is_close_to(self, other: Calibration) -> bool:
        """Equal but for the images' sizes, and the rounding of a file."""
        if (self.known, len(self.cameras)) != (other.known, len(other.cameras)):
            return False
        resized = self.resized([camera.size_px for camera in other.cameras])
        return all(map(Camera.is_close_to, resized.cameras, other.cameras, strict=True))


def guess_calibration(sizes_px: list[tuple[int, int]]) -> Calibration:
    """Ordinary lenses without distortion, for images of these widths and heights."""
    cameras = []
    for width, height in sizes_px:
        focal_px = _GUESSED_FOCAL_SIDES * max(width, height)
        centre_px = ((width - 1) / 2, (height - 1) / 2)
        cameras.append(Camera(size_px=(width, height), focal_px=(focal_px, focal_px), centre_px=centre_px))
    return Calibration(cameras, "nothing")


def write_calibration(path: Path, cameras: list[Camera], *, known: Known = "all") -> None:
    """Write the part of `cameras` that is `known`. All must have one size."""
    storage = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("image_width", cameras[0].size_px[0])
    storage.write("image_height", cameras[0].size_px[1])
    for number, camera in enumerate(cameras, 1):
        storage.write(f"M{number}", camera.matrix)
        storage.write(f"D{number}", np.array([camera.distortion], float))
        if known == "all":
            storage.write(f"rvec{number}", np.array([camera.rvec], float).T)
            storage.write(f"tvec{number}", np.array([camera.tvec_mm], float).T)
    if known == "stereo":
        first_to_second = cameras[1].from_rig @ cameras[0].to_rig
        storage.write("R", first_to_second[:3, :3].copy())
        storage.write("T", first_to_second[:3, 3:].copy())
    write_atomically(path, storage.releaseAndGetString().encode())


def read_calibration(path: Path, sizes_px: list[tuple[int, int]]) -> Calibration:
    """The cameras that took images of these widths and heights: the first so many in the file."""
    try:
        text = path.read_text("utf-8-sig")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        if repeated := [key for key, count in Counter(storage.root().keys()).items() if count > 1]:
            raise InputError(f"{path}: `{repeated[0]}` is set twice. Keep one.")
        cameras = [_read_camera(storage, number, sizes_px, path) for number in range(1, len(sizes_px) + 1)]
        if all(not storage.getNode(f"rvec{n + 1}").empty() for n in range(len(cameras))):
            if min(np.linalg.norm(camera.tvec_mm) for camera in cameras) < _NEAREST_CAMERA_MM:
                raise InputError(
                    f"{path} puts a camera inside the head. Give `tvec` in mm, in the rig's frame."
                )
            return Calibration(cameras, "all")
        cameras = [camera.placed(np.eye(4)) for camera in cameras]
        if len(cameras) == 2 and not storage.getNode("R").empty():
            return Calibration([cameras[0], cameras[1].placed(_read_stereo(storage, path))], "stereo")
    except cv2.error, SystemError, UnicodeDecodeError:
        raise InputError(f"{path} is no OpenCV calibration. Write it with cv2.FileStorage.") from None
    return Calibration(cameras, "intrinsics")


def _numbers(storage: cv2.FileStorage, name: str, counts: tuple[int, ...], path: Path) -> tuple:
    matrix = storage.getNode(name).mat()
    if matrix is None or matrix.size not in counts or not np.isfinite(matrix).all():
        raise InputError(f"{path}: `{name}` must be a matrix of {' or '.join(map(str, counts))} numbers.")
    return tuple(matrix.ravel().tolist())


def _read_stereo(storage: cv2.FileStorage, path: Path) -> np.ndarray:
    """The 4×4 from the first camera's frame to the second's."""
    rotation = np.array(_numbers(storage, "R", (3, 9), path))
    rotation = rotation.reshape(3, 3) if rotation.size == 9 else cv2.Rodrigues(rotation)[0]
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0:
        raise InputError(f"{path}: `R` is no rotation. Give the one that cv2.stereoCalibrate returns.")
    translation_mm = np.array(_numbers(storage, "T", (3,), path))
    if (baseline_mm := np.linalg.norm(translation_mm)) < _SHORTEST_BASELINE_MM:
        raise InputError(f"{path} puts the cameras {baseline_mm:.2g} mm apart. Give `T` in mm.")
    return rigid_matrix(rotation, translation_mm)


def _stated_size_px(storage: cv2.FileStorage, suffix: str) -> tuple[int, int]:
    width, height = (int(storage.getNode(f"image_{side}{suffix}").real()) for side in ("width", "height"))
    return width, height


def _read_camera(
    storage: cv2.FileStorage, number: int, sizes_px: list[tuple[int, int]], path: Path
) -> Camera:
    def values(name: str, *counts: int) -> tuple:
        return _numbers(storage, f"{name}{number}", counts, path)

    fx, _, cx, _, fy, cy, *_ = values("M", 9)
    size_px = sizes_px[number - 1]
    # Without a stated size, a principal point far off centre betrays another resolution.
    is_central = np.abs(np.divide((cx, cy), size_px) - 0.5).max() < 0.15
    width, height = _stated_size_px(storage, str(number))
    # One stated size cannot be meant for cameras of several sizes that each fit their own matrix.
    if not width and not (len(set(sizes_px)) > 1 and is_central):
        width, height = _stated_size_px(storage, "")
    stated = width > 0 and height > 0
    if stated and abs(width / height - size_px[0] / size_px[1]) > 0.01:
        raise InputError(
            f"{path} is for {width}×{height} pictures, a shape unlike {size_px[0]}×{size_px[1]}."
        )
    if min(fx, fy) <= 0 or not (stated or is_central):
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

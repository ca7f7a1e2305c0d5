"""A camera in OpenCV's conventions: x right, y down, z ahead, pixel centres at integers."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from headforge.measures.frames import rigid_matrix

_UNDISTORT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-5)


@dataclass(frozen=True, kw_only=True)
class Camera:
    """`rvec` and `tvec_mm` take a point from the rig's frame to the camera's."""

    size_px: tuple[int, int]
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    distortion: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)
    rvec: tuple[float, float, float] = (0.0, 0.0, 0.0)
    tvec_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {name: tuple(value) for name, value in values.items()}
        return cls(**fields)

    @cached_property
    def matrix(self) -> np.ndarray:
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)

    @cached_property
    def from_rig(self) -> np.ndarray:
        return rigid_matrix(cv2.Rodrigues(np.array(self.rvec, float))[0], np.array(self.tvec_mm))

    @cached_property
    def to_rig(self) -> np.ndarray:
        return np.linalg.inv(self.from_rig)

    @property
    def position_mm(self) -> np.ndarray:
        return self.to_rig[:3, 3]

    def is_close_to(self, other: Camera) -> bool:
        """Equal but for the rounding of a file or of resizing."""
        ours, theirs = (np.hstack(astuple(camera)) for camera in (self, other))
        return ours.shape == theirs.shape and np.allclose(ours, theirs, atol=1e-6)

    def placed(self, from_rig: np.ndarray) -> Self:
        """The same lens with other extrinsics."""
        rx, ry, rz = cv2.Rodrigues(from_rig[:3, :3])[0].ravel().tolist()
        tx, ty, tz = from_rig[:3, 3].tolist()
        return replace(self, rvec=(rx, ry, rz), tvec_mm=(tx, ty, tz))

    def rotated(self, rotation_vector: np.ndarray) -> Self:
        """The camera after a rotation about its own centre, which takes its old frame to its new one."""
        return self.placed(rigid_matrix(cv2.Rodrigues(rotation_vector)[0], np.zeros(3)) @ self.from_rig)

    def resized(self, size_px: tuple[int, int]) -> Self:
        """The camera whose pictures are this one's, resized."""
        scale = np.divide(size_px, self.size_px)
        fx, fy = np.multiply(self.focal_px, scale).tolist()
        cx, cy = (np.add(self.centre_px, 0.5) * scale - 0.5).tolist()
        return replace(self, size_px=size_px, focal_px=(fx, fy), centre_px=(cx, cy))

    def project(self, points_mm: np.ndarray) -> np.ndarray:
        """(..., 3) points of the rig as (..., 2) pixels."""
        extrinsics = np.array(self.rvec, float), np.array(self.tvec_mm, float)
        points = np.ascontiguousarray(points_mm, float).reshape(-1, 3)
        pixels, _ = cv2.projectPoints(points, *extrinsics, self.matrix, np.array(self.distortion))
        return pixels.reshape(*points_mm.shape[:-1], 2)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels as (..., 3) points at unit depth in the camera's frame."""
        points = np.ascontiguousarray(pixels, float).reshape(-1, 1, 2)
        plane = cv2.undistortPoints(
            points, self.matrix, np.array(self.distortion, float), criteria=_UNDISTORT_UNTIL
        ).reshape(pixels.shape)
        return np.concatenate([plane, np.ones_like(plane[..., :1])], -1)


def pixel_grid(size_px: tuple[int, int], step_px: int = 1) -> np.ndarray:
    """The (rows, columns, 2) centres of the squares of `step_px` that tile an image."""
    across, down = (np.arange(length // step_px) * step_px + (step_px - 1) / 2 for length in size_px)
    return np.stack(np.meshgrid(across, down), -1)

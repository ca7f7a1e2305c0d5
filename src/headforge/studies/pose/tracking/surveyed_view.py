"""The view that a `keyframe` model learned of its own rig."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from headforge.geometry.camera import Camera
from headforge.studies.pose.tracking.pictures import fixed_edges
from headforge.studies.pose.tracking.view import RigView

# Slow motion one way leaves the broad shape ambiguous, so that is held tightly. The last is wide
# because smooth skin leaves mostly outlines, where depth changes abruptly.
_RELIEF_PRIOR = ((0.03, 40.0), (0.04, 7.0), (0.08, 1.5))
_ARRAYS = ("mask", "depth_mm", "landmarks")


@dataclass(frozen=True, kw_only=True, eq=False)
class SurveyedView:
    cameras: list[Camera]
    mask: np.ndarray  # as in `RigView`
    depth_mm: np.ndarray  # of the usual face
    landmarks: np.ndarray  # (camera, row, column) of raw images: the edges that never move

    @cached_property
    def view(self) -> RigView:
        return RigView(
            cameras=self.cameras,
            mask=self.mask,
            depth_mm=self.depth_mm,
            hints=np.zeros((*self.depth_mm.shape, 0), np.float32),
            relief_priors=[_RELIEF_PRIOR] * len(self.cameras),
        )

    def recalibrated(self, stated: list[Camera], given: list[Camera] | None) -> Self:
        """With the `given` calibration, unless it is the one that training was `stated`, and then checked."""
        if given is None:
            return self
        given = [camera.resized(self.cameras[0].size_px) for camera in given]
        return (
            self if all(map(Camera.is_close_to, given, stated, strict=True)) else replace(self, cameras=given)
        )

    def backgrounds(self) -> list[np.ndarray]:
        """For each camera, the fixed edges and what is beside them, but for skin."""
        near_edges = [
            cv2.dilate((edges != 0).astype(np.uint8), np.ones((9, 9))) > 0 for edges in self.landmarks
        ]
        return list(near_edges & ~self.mask)

    def to_stored(self) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
        return [asdict(camera) for camera in self.cameras], {
            f"view.{name}": getattr(self, name) for name in _ARRAYS
        }

    @classmethod
    def from_stored(cls, cameras: list[dict[str, Any]], arrays: dict[str, np.ndarray]) -> Self:
        own = {name: arrays[f"view.{name}"] for name in _ARRAYS}
        return cls(cameras=[Camera.from_dict(camera) for camera in cameras], **own)

    def resemblance(self, images: np.ndarray) -> np.ndarray:
        """For each camera, the correlation of its image with the rig's fixed edges; 1 if it has none."""
        scores = []
        for image, landmarks in zip(images, self.landmarks, strict=True):
            fixed = landmarks != 0
            seen = fixed_edges(image.astype(np.float32))[fixed]
            expected = landmarks[fixed]
            scale = np.linalg.norm(seen) * np.linalg.norm(expected) + 1e-9
            scores.append(seen @ expected / scale if fixed.mean() > 0.01 else 1.0)
        return np.array(scores)

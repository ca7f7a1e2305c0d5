"""What a model knows of its rig: the cameras, where they see skin, and how far away it is."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from headforge.geometry.camera import Camera
from headforge.studies.pose.tracking.pictures import TextureFilter, fixed_edges


@dataclass(frozen=True, kw_only=True, eq=False)
class RigView:
    cameras: list[Camera]
    mask: np.ndarray  # (camera, row, column) of undistorted pictures: where skin is seen
    depth_mm: np.ndarray  # (camera, cell row, cell column): of the usual face
    landmarks: np.ndarray  # (camera, row, column) of raw pictures: the edges that never move

    @cached_property
    def texture_of(self) -> TextureFilter:
        return TextureFilter(self.cameras, self.mask)

    def to_stored(self) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
        arrays = {f"view.{name}": getattr(self, name) for name in ("mask", "depth_mm", "landmarks")}
        return [asdict(camera) for camera in self.cameras], arrays

    @classmethod
    def from_stored(cls, cameras: list[dict[str, Any]], arrays: dict[str, np.ndarray]) -> Self:
        own = {
            name.removeprefix("view."): array for name, array in arrays.items() if name.startswith("view.")
        }
        return cls(cameras=[Camera.from_dict(camera) for camera in cameras], **own)

    def resemblance(self, images: np.ndarray) -> np.ndarray:
        """For each camera, the correlation of its picture with the rig's fixed edges; 1 if it has none."""
        scores = []
        for image, landmarks in zip(images, self.landmarks, strict=True):
            fixed = landmarks != 0
            seen, expected = fixed_edges(image.astype(np.float32))[fixed], landmarks[fixed]
            scale = np.linalg.norm(seen) * np.linalg.norm(expected) + 1e-9
            scores.append(seen @ expected / scale if fixed.mean() > 0.01 else 1.0)
        return np.array(scores)

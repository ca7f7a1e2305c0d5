"""A scene as plain data: one moving mesh in its surroundings, lights and cameras."""

from dataclasses import dataclass, field

import numpy as np

from headforge.geometry.camera import Camera
from headforge.geometry.mesh import Mesh

# Every surface is (1 − GLOSS) Lambertian plus GLOSS of a white GGX lobe.
GLOSS = 0.04
NEAR_MM = 2.0
LIGHT_REFERENCE_MM = 100.0


@dataclass(frozen=True, kw_only=True)
class Light:
    """A glowing disc, unseen by cameras. White matter 100 mm before it has radiance `intensity`."""

    position_mm: tuple[float, float, float]
    aim_mm: tuple[float, float, float]
    radius_mm: float
    intensity: float

    @property
    def axes(self) -> np.ndarray:
        """Rows: two directions across the disc, then the one it shines in."""
        forward = np.subtract(self.aim_mm, self.position_mm, dtype=float)
        forward /= np.linalg.norm(forward)
        across = np.cross(forward, np.eye(3)[np.abs(forward).argmin()])
        across /= np.linalg.norm(across)
        return np.array([across, np.cross(forward, across), forward])


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    subject: Mesh
    surroundings: Mesh
    lights: tuple[Light, ...]
    cameras: tuple[Camera, ...]
    vibrating: bool = False  # whether shots rotate the cameras


@dataclass(frozen=True, kw_only=True, eq=False)
class Shot:
    """What changes from frame to frame."""

    placement: np.ndarray  # 4×4, of the subject
    morph_weights: np.ndarray
    prop_weights: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the surroundings' morphs
    camera_rotations: np.ndarray | None = None  # (camera, 3): rotation vectors about each camera's centre
    seed: int = 0

    def camera_rotation(self, camera: int) -> np.ndarray | None:
        return None if self.camera_rotations is None else self.camera_rotations[camera]

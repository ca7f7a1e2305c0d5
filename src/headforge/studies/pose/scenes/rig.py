"""The rig: a head coil in a bore, with lights and cameras. `scenes/head_coil.yaml` explains it."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    StringConstraints,
    field_validator,
    model_validator,
)

from headforge.geometry.camera import Camera
from headforge.geometry.mesh import Mesh, grid_triangles, join
from headforge.jobs.recipes import Settings
from headforge.physics.render.scene import Light

Triple = tuple[float, float, float]
Share = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[int, Field(ge=64, le=2048)]
FolderName = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")]
_FACET_MM = 8.0  # the rasteriser lights vertices, so the coil's shadows are this sharp
_COIL_ROUGHNESS = 0.6


class CameraSettings(Settings):
    size_px: tuple[Pixels, Pixels]
    focal_px: tuple[PositiveFloat, PositiveFloat]
    centre_px: tuple[float, float]
    distortion: tuple[float, ...]
    rvec: Triple
    tvec_mm: Triple

    @model_validator(mode="after")
    def _has_opencv_distortion(self) -> Self:
        if len(self.distortion) not in (4, 5, 8, 12, 14):
            raise ValueError("distortion takes OpenCV's 4, 5, 8, 12 or 14 coefficients")
        return self


class LightSettings(Settings):
    position_mm: Triple
    aim_mm: Triple
    radius_mm: PositiveFloat
    intensity: NonNegativeFloat

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if self.position_mm == self.aim_mm:
            raise ValueError("aim_mm must differ from position_mm")
        return self


class Coil(Settings):
    inner_radius_mm: Annotated[float, Field(ge=80, le=300)]
    ends_mm: tuple[float, float]
    rungs: Annotated[int, Field(ge=0, le=64)]
    rung_width_mm: Annotated[float, Field(gt=0, le=100)]
    thickness_mm: Annotated[float, Field(gt=0, le=100)]
    turn_deg: float
    albedo: Share

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if not 0 < self.ends_mm[1] - self.ends_mm[0] <= 1000:
            raise ValueError("ends_mm must rise, by at most 1,000")
        return self


class Bore(Settings):
    radius_mm: Annotated[float, Field(ge=150, le=1000)]
    albedo: Share


class Rig(Settings):
    nose_tip_mm: Triple
    coil: Coil
    bore: Bore
    auto_exposure: Share
    lights: dict[str, LightSettings] = Field(min_length=1, max_length=16)
    cameras: dict[FolderName, CameraSettings] = Field(min_length=1, max_length=8)

    @field_validator("lights", "cameras", mode="before")
    @classmethod
    def _without_nulls(cls, named: Any) -> Any:
        """`rig.cameras.cam1=null` removes that camera."""
        return (
            {name: one for name, one in named.items() if one is not None}
            if isinstance(named, dict)
            else named
        )

    @model_validator(mode="after")
    def _has_usable_cameras(self) -> Self:
        if len({camera.size_px for camera in self.cameras.values()}) > 1:
            raise ValueError("all cameras must have the same size_px")
        for name, camera in self.build_cameras().items():
            if camera.from_rig[2] @ [*self.nose_tip_mm, 1] <= 0:
                raise ValueError(f"the face is behind {name}; tvec_mm is OpenCV's, not the camera's position")
        return self

    def build_cameras(self) -> dict[str, Camera]:
        """Sorted by name, which is the order of a dataset's pictures and a model's inputs."""
        return {name: Camera(**dict(self.cameras[name])) for name in sorted(self.cameras)}

    def build_lights(self) -> tuple[Light, ...]:
        return tuple(Light(**dict(self.lights[name])) for name in sorted(self.lights))


def build_surroundings(coil: Coil, bore: Bore) -> Mesh:
    """Rungs between two rings, a cradle under the head, and the bore around them."""
    radius_mm = coil.inner_radius_mm + coil.thickness_mm / 2
    azimuths = np.radians(coil.turn_deg) + np.linspace(0, 2 * np.pi, coil.rungs, endpoint=False)
    parts = [_rung(coil, radius_mm, azimuth) for azimuth in azimuths]
    parts += [_ring(coil, radius_mm, z_mm) for z_mm in coil.ends_mm]
    return join([*parts, _cradle(coil), _bore(bore)])


def _rounded_section(width_mm: float, depth_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """A superellipse, anticlockwise."""
    angle = np.linspace(0, 2 * np.pi, 28, endpoint=False)
    radius = (np.cos(angle) ** 4 + np.sin(angle) ** 4) ** -0.25 / 2
    return width_mm * radius * np.cos(angle), depth_mm * radius * np.sin(angle)


def _stations(start_mm: float, stop_mm: float, step_mm: float) -> np.ndarray:
    return np.linspace(start_mm, stop_mm, 2 + int((stop_mm - start_mm) / step_mm))[:, None]


def _tube(x: np.ndarray, y: np.ndarray, z: np.ndarray, albedo: float, *, closed: bool = False) -> Mesh:
    grid = np.stack(np.broadcast_arrays(x, y, z), -1)
    triangles = grid_triangles(*grid.shape[:2], close_rows=closed)
    return Mesh.plain(grid.reshape(-1, 3), triangles, albedo, _COIL_ROUGHNESS)


def _rung(coil: Coil, radius_mm: float, azimuth: float) -> Mesh:
    across, outward = _rounded_section(coil.rung_width_mm, coil.thickness_mm)
    turned = (across + 1j * (radius_mm + outward)) * np.exp(-1j * azimuth)
    step_mm = _FACET_MM if np.cos(azimuth) > -0.1 else 5 * _FACET_MM  # the head hides the lower ones
    return _tube(turned.real, turned.imag, _stations(*coil.ends_mm, step_mm), coil.albedo)


def _ring(coil: Coil, radius_mm: float, z_mm: float) -> Mesh:
    along, outward = _rounded_section(2 * coil.rung_width_mm, 1.5 * coil.thickness_mm)
    azimuth = np.linspace(0, 2 * np.pi, 72, endpoint=False)[:, None]
    circle = (radius_mm + outward) * np.exp(1j * azimuth)
    return _tube(circle.real, circle.imag, z_mm + along, coil.albedo, closed=True)


def _cradle(coil: Coil) -> Mesh:
    """A trough that lines the coil's lower half, with a dark cushion's shade."""
    arc = np.exp(1j * np.linspace(np.pi + 0.2, 2 * np.pi - 0.2, 16))
    inner_mm = coil.inner_radius_mm
    section = np.concatenate([(inner_mm - 1) * arc, (inner_mm - 9) * arc[::-1]])
    return _tube(section.real, section.imag, _stations(*coil.ends_mm, 20), 0.4 * coil.albedo)


def _bore(bore: Bore) -> Mesh:
    wall = bore.radius_mm * np.exp(-1j * np.linspace(0, 2 * np.pi, 80, endpoint=False))
    along_mm = 700 * np.sinh(np.linspace(-2, 2, 36))[:, None] / np.sinh(2)  # finest near the head
    return _tube(wall.real, wall.imag, along_mm, bore.albedo)

"""The rig: a head coil in a bore, with lights and cameras. `scenes/head_coil.yaml` explains it."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from headforge.geometry.camera import Camera
from headforge.jobs.recipes import Settings
from headforge.physics.render.scene import Light

Coordinate = Annotated[float, Field(ge=-10_000, le=10_000)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Radians = Annotated[float, Field(ge=-7, le=7)]
FocalLength = Annotated[float, Field(ge=10, le=100_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[int, Field(ge=64, le=2048)]
FolderName = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")]


class CameraSettings(Settings):
    size_px: tuple[Pixels, Pixels]
    focal_px: tuple[FocalLength, FocalLength]
    centre_px: tuple[Coordinate, Coordinate]
    distortion: tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...]
    rvec: tuple[Radians, Radians, Radians]
    tvec_mm: Point

    @model_validator(mode="after")
    def _has_opencv_distortion(self) -> Self:
        if len(self.distortion) not in (4, 5, 8, 12, 14):
            raise ValueError("distortion takes OpenCV's 4, 5, 8, 12 or 14 coefficients")
        return self


class LightSettings(Settings):
    position_mm: Point
    aim_mm: Point
    radius_mm: Annotated[float, Field(ge=0.1, le=300)]
    intensity: Annotated[float, Field(ge=0, le=1e6)]

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if self.position_mm == self.aim_mm:
            raise ValueError("aim_mm must differ from position_mm")
        return self


class Coil(Settings):
    inner_radius_mm: Annotated[float, Field(ge=80, le=300)]
    ends_mm: tuple[Coordinate, Coordinate]
    rungs: Annotated[int, Field(ge=0, le=64)]
    rung_width_mm: Annotated[float, Field(ge=0.1, le=100)]
    thickness_mm: Annotated[float, Field(ge=0.1, le=100)]
    turn_deg: Annotated[float, Field(ge=-360, le=360)]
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
    nose_tip_mm: Point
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

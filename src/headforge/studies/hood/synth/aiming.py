"""Where the headform starts, for a point of first contact or for a point on its centreline."""

from dataclasses import dataclass

import numpy as np

from headforge.compiled import kernel
from headforge.errors import InputError
from headforge.geometry.structure import Structure
from headforge.kernels.triangles import nearest_weights
from headforge.kernels.vectors import add_scaled, dot, row, scale, subtract
from headforge.physics.shell.headform import HEADFORMS, RADIUS_MM

_UNTURNED = np.eye(3)
_LEAD_MS = 0.1  # of flight, before first contact
_BACK_MM = 300  # how far back along its path the search for first contact starts
_SLIDE_MM = 25  # how far behind first contact the sheet works hardest


@dataclass(frozen=True, kw_only=True)
class Shot:
    headform: str = "child"
    speed_km_h: float = 40
    angle_deg: float | None = None  # by default the headform's own
    friction: float = 0.3

    def checked(self, place: str) -> Shot:
        if self.headform not in HEADFORMS:
            raise InputError(
                f"{place}: there is no headform `{self.headform}`. Choose {', '.join(HEADFORMS)}."
            )
        if not (
            1 <= self.speed_km_h <= 100
            and 0 <= self.friction <= 2
            and (self.angle_deg is None or 5 <= self.angle_deg <= 90)
        ):
            raise InputError(
                f"{place}: the speed must be 1 to 100 km/h, the angle 5 to 90°, and friction 0 to 2."
            )
        return self

    @property
    def direction(self) -> np.ndarray:
        angle = np.radians(HEADFORMS[self.headform].angle_deg if self.angle_deg is None else self.angle_deg)
        return np.array([np.cos(angle), 0, -np.sin(angle)])


@dataclass(frozen=True, kw_only=True)
class Launch:
    headform: str
    friction: float
    start_mm: np.ndarray  # its centre
    velocity_mm_ms: np.ndarray
    contact_mm: np.ndarray  # on the mid-surface
    normal: np.ndarray

    @property
    def focus_mm(self) -> np.ndarray:
        sliding = self.velocity_mm_ms - (self.velocity_mm_ms @ self.normal) * self.normal
        return self.contact_mm + _SLIDE_MM / 7 * sliding - 10 * self.normal


class Target:
    """A structure's surfaces, to aim at."""

    def __init__(self, structure: Structure, turn: np.ndarray = _UNTURNED) -> None:
        self._turn = turn  # from the axes that messages use
        triangles, origins = structure.triangles()
        self._corners_mm, self._skins_mm = structure.nodes_mm[triangles], structure.thickness_mm[origins] / 2
        self._lowest_mm, self._highest_mm = self._corners_mm.min(1), self._corners_mm.max(1)

    def along_centreline(self, point_mm: np.ndarray, shot: Shot) -> Launch:
        """The headform's centre flies towards `point_mm`."""
        corners_mm, skins_mm = self._near(point_mm, _BACK_MM + RADIUS_MM)
        centre_mm = point_mm - _BACK_MM * shot.direction
        for _ in range(200):  # it can always fly as far as the nearest surface is away
            contact_mm, gap_mm = _nearest(corners_mm, skins_mm, centre_mm)
            if gap_mm - RADIUS_MM < 1e-3 or (centre_mm - point_mm) @ shot.direction > 0:
                break
            centre_mm = centre_mm + (gap_mm - RADIUS_MM) * shot.direction
        if not abs(gap_mm - RADIUS_MM) < 0.5:
            raise InputError(
                f"The headform cannot fly freely to {self._spelled(point_mm)}. "
                "Choose a point on the hood's top."
            )
        velocity_mm_ms = shot.speed_km_h / 3.6 * shot.direction
        return Launch(
            headform=shot.headform,
            friction=shot.friction,
            start_mm=centre_mm - _LEAD_MS * velocity_mm_ms,
            velocity_mm_ms=velocity_mm_ms,
            contact_mm=contact_mm,
            normal=(centre_mm - contact_mm) / np.linalg.norm(centre_mm - contact_mm),
        )

    def first_touching(self, point_mm: np.ndarray, shot: Shot, *, within_mm: float = 10) -> Launch:
        """The headform first touches the surface at `point_mm`, or as near it as the shape lets it."""
        corners_mm, skins_mm = self._near(point_mm, 2 * RADIUS_MM)
        on_surface_mm, gap_mm = _nearest(corners_mm, skins_mm, point_mm)
        if not gap_mm <= within_mm:
            raise InputError(
                f"No surface lies within {within_mm:g} mm of {self._spelled(point_mm)}. "
                "Give a point on the hood, in mm."
            )
        around = ((corners_mm.min(1) < on_surface_mm + 0.1) & (corners_mm.max(1) > on_surface_mm - 0.1)).all(
            1
        )
        meeting = np.array(
            [one for one in corners_mm[around] if _nearest(one[None], np.zeros(1), on_surface_mm)[1] < 0.1]
        )
        normals = np.cross(meeting[:, 1] - meeting[:, 0], meeting[:, 2] - meeting[:, 0])
        normal = -np.sign(normals @ shot.direction) @ normals
        if not -normal @ shot.direction > 0.05 * np.linalg.norm(normal):
            raise InputError(
                f"The headform would only graze {self._spelled(point_mm)}. "
                "Check `up` and `rearward` in --roles."
            )
        centre_mm = on_surface_mm + (RADIUS_MM + skins_mm[around].max()) * normal / np.linalg.norm(normal)
        launch = self.along_centreline(centre_mm + 5 * shot.direction, shot)
        if np.linalg.norm(launch.contact_mm - on_surface_mm) > 3 * within_mm:
            raise InputError(
                f"The headform would touch {self._spelled(launch.contact_mm)} before "
                f"{self._spelled(point_mm)}. "
                "Choose a point that it can reach."
            )
        return launch

    def _near(self, point_mm: np.ndarray, reach_mm: float) -> tuple[np.ndarray, np.ndarray]:
        reach = np.array([reach_mm, RADIUS_MM + 10, reach_mm])
        near = ((self._lowest_mm < point_mm + reach) & (self._highest_mm > point_mm - reach)).all(1)
        return self._corners_mm[near], self._skins_mm[near]

    def _spelled(self, point_mm: np.ndarray) -> str:
        return ",".join(f"{value + 0:.0f}" for value in point_mm @ self._turn)


@kernel
def _nearest(corners: np.ndarray, skins: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, float]:
    """The nearest point of any triangle, and the distance to the face of the sheet there."""
    place, best, least = (point[0], point[1], point[2]), (0.0, 0.0, 0.0), np.inf
    for index in range(len(corners)):
        first, second, third = row(corners[index], 0), row(corners[index], 1), row(corners[index], 2)
        s, t = nearest_weights(place, first, second, third)
        nearest = add_scaled(add_scaled(scale(1 - s - t, first), s, second), t, third)
        distance = np.sqrt(dot(subtract(place, nearest), subtract(place, nearest))) - skins[index]
        if distance < least:
            best, least = nearest, distance
    return np.array(best), least

"""Rigs drawn at random: cameras all round the face, uneven light, and coils of many shapes."""

import numpy as np

from headforge.geometry.camera import Camera
from headforge.geometry.shapes import normalised
from headforge.measures.frames import pose_to_matrix, rigid_matrix
from headforge.physics.render.scene import LIGHT_REFERENCE_MM, Light
from headforge.studies.pose.scenes.props import FACE_CENTRE_MM
from headforge.studies.pose.scenes.recipe import Placement
from headforge.studies.pose.scenes.rig import Coil

_WALL_CLEARANCE_MM = 15.0
_CHEST_CLEARANCE_MM = 70.0  # above the face's centre
_FACE_IRRADIANCE = 1.3  # about what the default rig's two lights give


def random_cameras(
    placement: Placement, size_px: tuple[int, int], wall_radius_mm: float, rng: np.random.Generator
) -> dict[str, Camera]:
    """Pinhole cameras that look at the face from within `wall_radius_mm` of the rig's axis.

    Each takes its azimuth from its own part of the range, so that no two stand together.
    """
    assert placement.cameras is not None
    edges_deg = np.linspace(*placement.azimuth_deg, placement.cameras + 1)
    cameras = {}
    for index in range(placement.cameras):
        azimuth_deg = rng.uniform(*edges_deg[index : index + 2])
        distance_mm = _log_uniform(placement.distance_mm, rng)
        towards_camera, up = _viewpoint(placement, azimuth_deg, distance_mm, rng)
        aim_mm = FACE_CENTRE_MM + rng.normal(0, placement.aim_mm, 3)
        room_mm = wall_radius_mm - _WALL_CLEARANCE_MM - np.hypot(*aim_mm[:2])
        farthest_mm = room_mm / max(np.hypot(*towards_camera[:2]), 1e-3)
        distance_mm = min(distance_mm, farthest_mm)
        focal_px = size_px[0] * distance_mm / _log_uniform(placement.field_mm, rng)
        lens = Camera(
            size_px=size_px,
            focal_px=(float(focal_px), float(focal_px)),
            centre_px=((size_px[0] - 1) / 2, (size_px[1] - 1) / 2),
        )
        right = normalised(np.cross(up, towards_camera))
        rotation = np.array([right, np.cross(right, towards_camera), -towards_camera])
        upright = rigid_matrix(rotation, -rotation @ (aim_mm + distance_mm * towards_camera))
        roll = pose_to_matrix([0, 0, 0, 0, 0, rng.uniform(-1, 1) * placement.roll_deg])
        cameras[f"cam{index}"] = lens.placed(roll @ upright)
    return cameras


def _viewpoint(
    placement: Placement, azimuth_deg: float, distance_mm: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The unit vector from the face to a camera, and the direction that is up in its image."""
    if rng.uniform() < placement.chin_share:
        least_rise = _CHEST_CLEARANCE_MM / distance_mm
        over_the_chest = np.array([rng.uniform(-0.45, 0.45), least_rise + rng.uniform(0, 0.4), -1])
        return normalised(over_the_chest), np.array([0.0, 1, 0])
    azimuth = np.radians(azimuth_deg)
    elevation = np.radians(rng.uniform(*placement.elevation_deg))
    level = np.cos(elevation)
    towards_camera = np.array([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)])
    return towards_camera, np.array([0.0, 0, 1])


def random_lights(reach_mm: float, rng: np.random.Generator) -> tuple[Light, ...]:
    """Two or three lamps of unequal power, from any side, within `reach_mm` of the face."""
    shares = rng.dirichlet(np.full(rng.integers(2, 4), 1.2))
    lights = []
    for index, share in enumerate(shares):
        direction = normalised(rng.normal([0, 0.8 if index else 1.3, 0], [1, 0.6, 0.9]))
        distance_mm = rng.uniform(170, reach_mm)
        lights.append(
            Light(
                position_mm=tuple(FACE_CENTRE_MM + distance_mm * direction),
                aim_mm=tuple(FACE_CENTRE_MM),
                radius_mm=distance_mm * rng.uniform(0.02, 0.5),
                intensity=share * _FACE_IRRADIANCE * (distance_mm / LIGHT_REFERENCE_MM) ** 2,
            )
        )
    return tuple(lights)


def random_coil(rng: np.random.Generator) -> Coil:
    """From an open cage to a close-fitting helmet with narrow windows."""
    rungs = int(rng.choice([0, 4, 6, 8, 12]))
    return Coil(
        inner_radius_mm=rng.uniform(120, 150),
        ends_mm=(rng.uniform(-190, -40), rng.uniform(60, 140)),
        rungs=rungs,
        rung_width_mm=rng.uniform(8, 200 / max(rungs, 6)),
        thickness_mm=rng.uniform(5, 24),
        turn_deg=rng.uniform(0, 90),
        albedo=rng.uniform(0.1, 0.85),
    )


def _log_uniform(ends: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))

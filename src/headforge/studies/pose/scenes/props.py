"""What else a real camera sees: a torso, hands, tubes, clutter and a room. All are in the rig's frame."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter

from headforge.geometry.mesh import Mesh, join
from headforge.geometry.patterns import random_pattern
from headforge.geometry.shapes import capsule, normalised, painted, sweep
from headforge.measures.frames import pose_to_matrix

# The morphs of the surroundings: a breath in, then the hands' translation along x, y and z.
PROP_MORPHS = 4
FACE_CENTRE_MM = np.array([0.0, 60.0, -10.0])
ROOM_RADIUS_MM = 2600.0
_TILES, _TILE_PX, _MARGIN_PX = 4, 192, 4
_PLAIN_UV = (0.5, 0.5)  # in the white margin between the tiles
_HAND_REACH_MM = 25.0


def with_props(fixtures: list[Mesh], props: list[Mesh], rng: np.random.Generator) -> Mesh:
    """Plain `fixtures` and `props` as one mesh, with the texture and the morphs that props use."""
    inner_px = _TILE_PX - 2 * _MARGIN_PX
    tiles = [np.pad(random_pattern(inner_px, rng), _MARGIN_PX, constant_values=1) for _ in range(_TILES**2)]
    atlas = np.block([tiles[first : first + _TILES] for first in range(0, len(tiles), _TILES)])
    meshes = [mesh if len(mesh.morphs_mm) else _morphing(mesh, 0) for mesh in fixtures + props]
    return replace(join(meshes), texture=atlas.astype(np.float32))


def torso(breathing_mm: float, rng: np.random.Generator) -> Mesh:
    """Clothed shoulders and a chest, which rises by `breathing_mm` at its most."""
    z_mm = -130 - 570 * np.linspace(0, 1, 36) ** 1.7
    depth_mm = rng.uniform(85, 125)
    profile = PchipInterpolator(
        [-700, -330, -230, -185, -150, -130],
        [[150, depth_mm], [200, depth_mm], [205, 0.85 * depth_mm], [150, 72], [72, 60], [48, 48]],
    )
    path_mm = np.stack([np.zeros_like(z_mm), np.full_like(z_mm, -22), z_mm], 1)[::-1]
    body = sweep(path_mm, profile(path_mm[:, 2]), sides=48, squareness=2.6)
    folds_mm = gaussian_filter(rng.normal(0, rng.uniform(2, 14), (36, 48, 3)), (1, 1, 0), mode="wrap")
    body = replace(body, vertices_mm=body.vertices_mm + folds_mm.reshape(-1, 3))
    rise = np.interp(body.vertices_mm[:, 2], [-280, -130], [1, 0.2])
    morphs_mm = np.zeros((PROP_MORPHS, len(rise), 3))
    morphs_mm[0] = max(breathing_mm, 1e-6) * rise[:, None] * [0, 0.9, 0.45]
    return _morphing(_patterned(body, rng, plain_share=0.5), morphs_mm)


def hand(skin_albedo: float, rng: np.random.Generator) -> Mesh:
    """An open hand on its forearm, somewhere before or beside the face."""
    parts = [capsule([0, 0, -50], [0, 0, 50], (42, 14)), capsule([0, 0, -330], [0, 0, -20], (32, 23))]
    spread = rng.uniform(0, 0.3)
    for place, length_mm in zip((-1.5, -0.5, 0.5, 1.5), (72, 90, 97, 88), strict=True):
        root_mm = np.array([20 * place, 0, 30])
        direction = normalised(np.array([spread * place, rng.uniform(0, 0.5), 1]))
        parts.append(capsule(root_mm, root_mm + length_mm * direction, 9))
    parts.append(capsule([25, 0, -30], [rng.uniform(55, 95), rng.uniform(0, 30), 30], 11))
    towards = normalised(rng.normal([0, 1, -0.6], [0.8, 0.3, 0.4]))
    centre_mm = FACE_CENTRE_MM + rng.uniform(140, 300) * towards
    angles_deg = [*rng.normal(0, 25, 2), rng.uniform(0, 360)]
    placed = join(parts).moved(pose_to_matrix([*centre_mm, *angles_deg]))
    morphs_mm = _HAND_REACH_MM * np.eye(PROP_MORPHS, 3, -1)[:, None]
    return _morphing(painted(placed, skin_albedo * rng.uniform(0.9, 1.4), 0.55, _PLAIN_UV), morphs_mm)


def tube(rng: np.random.Generator) -> Mesh:
    """A glossy hose that hangs from the rig and ends near the mouth."""
    end_mm = rng.normal([0, 116, -68], [16, 4, 14])
    start_mm = end_mm + rng.normal([0, 110, 0], [110, 30, 70])
    bend_mm = end_mm + rng.normal([0, 60, 0], 20)
    along = np.linspace(0, 1, 30)[:, None]
    path_mm = (1 - along) ** 2 * start_mm + 2 * along * (1 - along) * bend_mm + along**2 * end_mm
    hose = sweep(path_mm, rng.uniform(1.5, 4.5))
    # Clear plastic shows bright and dark stripes along its length.
    stripes = np.tile(rng.uniform(0.2, 1, 10) ** rng.uniform(0, 3), len(path_mm))
    return painted(hose, rng.uniform(0.3, 0.9) * stripes, 0.2, _PLAIN_UV)


def clutter(camera_positions_mm: np.ndarray, reach_mm: float, rng: np.random.Generator) -> list[Mesh]:
    """Boxes, rods and cushions within `reach_mm` of the head, none between a camera and the face."""
    things = []
    for _ in range(40):
        distance_mm = rng.uniform(170, reach_mm)
        centre_mm = distance_mm * normalised(rng.normal([0, -0.5, 0], 1))
        half_sizes_mm = distance_mm * np.exp(rng.uniform(-3.5, -1.2, 3))
        sight_lines_mm = np.linspace(camera_positions_mm, np.zeros(3), 20)
        if np.linalg.norm(sight_lines_mm - centre_mm, axis=-1).min() < np.linalg.norm(half_sizes_mm) + 100:
            continue
        half_axis_mm = half_sizes_mm[2] * normalised(rng.normal([0, 0, 1], 0.5))
        ends_mm = (centre_mm - half_axis_mm, centre_mm + half_axis_mm)
        things.append(_patterned(capsule(*ends_mm, half_sizes_mm[:2], squareness=rng.uniform(2, 8)), rng))
    return things


def room(rng: np.random.Generator) -> Mesh:
    """A patterned, round wall on every side."""
    latitudes = np.linspace(0.01, np.pi - 0.01, 24)[:, None]
    wall = sweep(ROOM_RADIUS_MM * np.cos(latitudes) * [0, 0, 1], ROOM_RADIUS_MM * np.sin(latitudes), sides=48)
    inside = replace(wall, triangles=wall.triangles[:, ::-1], uv=wall.uv[:, ::-1])
    return _patterned(inside, rng, plain_share=0.1)


def _patterned(mesh: Mesh, rng: np.random.Generator, plain_share: float = 0.25) -> Mesh:
    if rng.uniform() < plain_share:
        return painted(mesh, np.exp(rng.uniform(-4.5, -0.2)), 0.7, _PLAIN_UV)
    corner_px = _TILE_PX * rng.integers(_TILES, size=2) + _MARGIN_PX + 1
    uv = (corner_px + mesh.uv * (_TILE_PX - 2 * _MARGIN_PX - 2)) / (_TILES * _TILE_PX)
    return painted(mesh, rng.uniform(0.3, 0.9), 0.7, uv)


def _morphing(mesh: Mesh, morphs_mm: np.ndarray | float) -> Mesh:
    return replace(mesh, morphs_mm=np.broadcast_to(morphs_mm, (PROP_MORPHS, *mesh.vertices_mm.shape)))

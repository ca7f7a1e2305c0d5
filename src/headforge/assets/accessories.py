"""What an embedded head may wear or grow: lashes, hair, a beard and glasses.

Each builder takes the bare head, whose origin is midway between the eyes, and returns a mesh that
shares its texture and its facial actions.
"""

from dataclasses import replace

import numpy as np

from headforge.assets.people import head_data
from headforge.assets.skin import NECK_UV, TEXELS, region_at_vertices
from headforge.geometry.mesh import Mesh, join
from headforge.geometry.shapes import normalised, painted, spikes, sweep
from headforge.geometry.surface import vertex_normals

_LASHES, _HAIR_TUFTS, _BEARD_TUFTS = 260, 2200, 1400


def lashes(head: Mesh, rng: np.random.Generator) -> Mesh:
    """Hairs along the rims of the lids, longer on the upper ones."""
    roots = rng.choice(head_data()["lid_rim"], _LASHES)
    roots_mm = head.vertices_mm[roots] + rng.normal(0, [0.8, 0.1, 0.2], (_LASHES, 3)) + [0, 0.8, 0]
    is_upper = roots_mm[:, 2] > np.median(roots_mm[:, 2])
    sideways = (roots_mm[:, 0] - np.sign(roots_mm[:, 0]) * 28) / 25
    directions = np.stack([sideways, np.ones(_LASHES), np.where(is_upper, 0.35, -0.6)], 1)
    directions = normalised(directions + rng.normal(0, 0.15, directions.shape))
    lengths_mm = rng.uniform(6, 11) * np.where(is_upper, 1, 0.5) * rng.uniform(0.6, 1, _LASHES)
    hairs = spikes(roots_mm, roots_mm + lengths_mm[:, None] * directions, rng.uniform(0.12, 0.25))
    return _grown_from(head, roots, hairs, np.full(_LASHES, rng.uniform(0.01, 0.05)))


def with_hair(head: Mesh, hair_albedo: float, rng: np.random.Generator) -> Mesh:
    """`head` with a raised scalp, and tufts of hair combed one way. Some styles hang beside the face."""
    scalp = region_at_vertices("scalp", head)
    normals = vertex_normals(head.vertices_mm, head.triangles)
    height = np.interp(head.vertices_mm[:, 2], [-20, 90], [0.3, 1])
    raised_mm = rng.uniform(1, 14) * scalp * height
    head = replace(head, vertices_mm=head.vertices_mm + raised_mm[:, None] * normals)

    roots = rng.choice(np.flatnonzero(scalp > 0.5), _HAIR_TUFTS)
    outward = normals[roots]
    roots_mm = head.vertices_mm[roots] + np.cross(outward, rng.normal(0, 4, outward.shape))
    combing = rng.normal([0, -0.4, -1], 0.5) + rng.normal(0, rng.uniform(0.05, 0.5), outward.shape)
    along_scalp = normalised(combing - (combing * outward).sum(1, keepdims=True) * outward)
    directions = normalised(along_scalp + rng.uniform(0.05, 0.6) * outward)
    if rng.uniform() < 0.3:
        hangs = np.abs(outward[:, 2]) + outward[:, 1].clip(0) < 0.7
        roots_mm[hangs] += 6 * outward[hangs]
        roots_mm[hangs, 2] -= rng.uniform(0, rng.uniform(40, 150), hangs.sum())
        directions[hangs] = normalised(0.15 * directions[hangs] + [0, 0, -1])
    lengths_mm = rng.uniform(12, 42) * rng.uniform(0.6, 1, (_HAIR_TUFTS, 1))
    tufts = spikes(roots_mm, roots_mm + lengths_mm * directions, 0.85)
    albedos = hair_albedo * np.exp(rng.normal(0, 0.5, _HAIR_TUFTS))
    return join([head, _grown_from(head, roots, tufts, albedos)])


def beard(head: Mesh, hair_albedo: float, rng: np.random.Generator) -> Mesh:
    """From a few days' growth to a short beard."""
    roots = rng.choice(np.flatnonzero(region_at_vertices("beard", head) > 0.5), _BEARD_TUFTS)
    outward = vertex_normals(head.vertices_mm, head.triangles)[roots]
    roots_mm = head.vertices_mm[roots] + np.cross(outward, rng.normal(0, 1.5, outward.shape))
    directions = normalised(outward + rng.normal([0, 0, -0.7], 0.4, outward.shape))
    length_mm = rng.uniform(2, 12)
    tufts = spikes(roots_mm, roots_mm + length_mm * directions, length_mm * rng.uniform(0.03, 0.07))
    return _grown_from(head, roots, tufts, hair_albedo * np.exp(rng.normal(0, 0.5, _BEARD_TUFTS)))


def glasses(head: Mesh, rng: np.random.Generator) -> Mesh:
    """Two rims, a bridge and two temples. There are no lenses, so nothing is refracted or reflected."""
    x_mm, y_mm, z_mm = head.vertices_mm.T
    front_mm = y_mm[(np.abs(x_mm) < 8) & (np.abs(z_mm) < 5)].max() + rng.uniform(1, 6)
    temple_mm = np.abs(x_mm[(np.abs(z_mm - 12) < 8) & (y_mm > -50)]).max() + 2
    half_width_mm = rng.uniform(22, 27)
    half_height_mm = rng.uniform(12, 21)
    centre_x_mm = half_width_mm + 8
    centre_z_mm = rng.uniform(-6, 1)
    radius_mm = rng.uniform(0.6, 2.4)

    angles = np.linspace(0, 2 * np.pi, 29)
    outline = np.stack([np.cos(angles), np.sin(angles)])
    outline /= np.linalg.norm(outline, rng.uniform(2, 5), axis=0)
    rim_x_mm = centre_x_mm + half_width_mm * outline[0]
    rim_y_mm = front_mm - np.square(rim_x_mm) / 450
    rim_mm = np.stack([rim_x_mm, rim_y_mm, centre_z_mm + half_height_mm * outline[1]], 1)
    hinge_mm = rim_mm[2]
    temple_path_mm = np.concatenate(
        [
            np.linspace(hinge_mm, [temple_mm, hinge_mm[1] - 12, hinge_mm[2]], 3, endpoint=False),
            np.linspace([temple_mm, hinge_mm[1] - 12, hinge_mm[2]], [temple_mm + 2, -85, 4], 10),
        ]
    )
    paths_mm = [np.linspace(rim_mm[12], rim_mm[12] * [-1, 1, 1], 4)]
    for side in (1, -1):
        paths_mm += [rim_mm * [side, 1, 1], temple_path_mm * [side, 1, 1]]
    frame = join([sweep(path_mm, radius_mm, sides=6) for path_mm in paths_mm])
    albedo = rng.choice([rng.uniform(0.005, 0.04), rng.uniform(0.05, 0.7)], p=[0.7, 0.3])
    frame = painted(frame, albedo / _patch_albedo(head), 0.25, NECK_UV)
    return replace(frame, morphs_mm=np.zeros((len(head.morphs_mm), *frame.vertices_mm.shape)))


def _grown_from(head: Mesh, roots: np.ndarray, hairs: Mesh, albedos: np.ndarray) -> Mesh:
    """Hairs that follow the vertices at their `roots`."""
    tint = np.repeat(albedos.clip(max=0.8), 4) / _patch_albedo(head)
    return replace(painted(hairs, tint, 0.5, NECK_UV), morphs_mm=head.morphs_mm[:, np.repeat(roots, 4)])


def _patch_albedo(head: Mesh) -> float:
    """Of the plain patch of the head's texture, which accessories tint to their own shade."""
    column, row = (int(share * TEXELS) for share in NECK_UV)
    return float(head.texture[row, column])

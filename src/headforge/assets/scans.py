"""A user's head scan, in millimetres and the rig's axes."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from headforge.errors import InputError
from headforge.formats.meshes import read_mesh
from headforge.geometry.mesh import Mesh, area_vectors
from headforge.measures.frames import head_axes_to_rig, rigid_matrix

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_LONGEST_SIDE_MM = (120, 900)  # from an infant's head to an adult's bust
_FINEST_TEXEL_MM = 0.15  # finer detail would alias in the rasteriser, and no camera resolves it


def load_scan(path: Path, *, units: str, axes: str) -> Mesh:
    mesh = read_scan_mm(path, units=units)
    return mesh.moved(rigid_matrix(head_axes_to_rig(axes), np.zeros(3)))


def read_scan_mm(path: Path, *, units: str) -> Mesh:
    """The scan in its own pose. A size that no head has is an error."""
    mesh = read_mesh(path)
    longest = np.ptp(mesh.vertices_mm, axis=0).max()
    least_mm, most_mm = _LONGEST_SIDE_MM
    fitting = [unit for unit, mm in MM_PER_UNIT.items() if least_mm <= longest * mm <= most_mm]
    if units not in fitting:
        cure = f"Set heads_units={fitting[0]}, if that is its unit." if fitting else "Rescale it."
        raise InputError(
            f"{path} measures {longest * MM_PER_UNIT[units]:.4g} mm with heads_units={units}, "
            f"but a head is {least_mm} to {most_mm} mm in size. {cure}"
        )
    return _without_excess_texels(replace(mesh, vertices_mm=mesh.vertices_mm * MM_PER_UNIT[units]))


def _without_excess_texels(mesh: Mesh) -> Mesh:
    height, width = mesh.texture.shape
    first, second = ((mesh.uv[:, corner] - mesh.uv[:, 0]).T for corner in (1, 2))
    texels = np.abs(first[0] * second[1] - first[1] * second[0]).sum() / 2 * width * height
    area_mm2 = np.linalg.norm(area_vectors(mesh.vertices_mm, mesh.triangles), axis=1).sum()
    excess = np.sqrt(texels / area_mm2) * _FINEST_TEXEL_MM
    if excess <= 1:
        return mesh
    size = (int(width / excess) + 1, int(height / excess) + 1)
    return replace(mesh, texture=cv2.resize(mesh.texture, size, interpolation=cv2.INTER_AREA))


def find_nose_tip_mm(head: Mesh) -> np.ndarray:
    """The point that stands out most from the face around it. Lips or a fringe may reach further."""
    points = head.vertices_mm[np.unique(head.triangles)]
    points = points[points[:, 2] > points[:, 2].max() - 220]  # a chest may too
    front = points[points[:, 1] > points[:, 1].max() - 45]
    # The foremost point in each square of a grid: dense and sparse meshes then count alike.
    front = front[np.argsort(-front[:, 1], kind="stable")]
    front = front[np.unique(front[:, [0, 2]] // 3, axis=0, return_index=True)[1]]
    near = cdist(front[:, [0, 2]], front[:, [0, 2]]) < 22
    prominence_mm = front[:, 1] - near @ front[:, 1] / near.sum(1)
    score_mm = front[:, 1] + 2 * prominence_mm
    tip_mm = front[score_mm.argmax()]
    for _ in range(8):  # settle on the summit, so that the grid and the vertices' order leave no trace
        offsets_mm = points - tip_mm
        nearness = offsets_mm[:, 1].clip(max=6) - np.square(offsets_mm).sum(1) / 50
        tip_mm = np.average(points, 0, np.exp(nearness - nearness.max()))
    return tip_mm


def face_albedo(head: Mesh) -> float:
    """The median reflectance within 50 mm of the nose's tip, or of the nearest facet to it."""
    distance_mm = np.linalg.norm(head.vertices_mm[head.triangles[:, 0]] - find_nose_tip_mm(head), axis=1)
    return float(np.median(head.facet_albedo()[distance_mm < 50 + distance_mm.min()]))

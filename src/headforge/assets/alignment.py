"""Bringing a scan in any pose into the rig's axes, by landmarks or by registration."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from headforge.assets.heads import average_head
from headforge.assets.people import head_data
from headforge.assets.scans import find_nose_tip_mm
from headforge.errors import import_extra
from headforge.geometry.mesh import Mesh
from headforge.geometry.surface import vertex_normals
from headforge.measures.frames import rigid_matrix, transform_points

# Of the 68 points: the eyes' corners from the subject's right, the nose's tip, the mouth's corners.
LANDMARKS = (36, 39, 42, 45, 30, 48, 54)
_LANDMARK_MISFIT_MM, _SURFACE_MISFIT_MM = 8.0, 4.5
_NOSE_CANDIDATES, _ROLLS = 16, 8


@cache
def average_landmarks_mm() -> np.ndarray:
    """`LANDMARKS` on the average embedded head."""
    head, data = average_head(), head_data()
    rim = head.vertices_mm[data["lid_rim"]]
    eyes = [
        eye[end(eye[:, 0])]
        for eye in (rim[rim[:, 0] > 0], rim[rim[:, 0] < 0])
        for end in (np.argmax, np.argmin)
    ]
    columns, rows = (data["uv"] * len(data["lips_map"])).astype(int).transpose(2, 0, 1)
    lips = head.vertices_mm[head.triangles[data["lips_map"][rows, columns] > 200]]
    return np.array([*eyes, find_nose_tip_mm(head), lips[lips[:, 0].argmax()], lips[lips[:, 0].argmin()]])


def align_by_landmarks(vertices_mm: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The rigid move onto the average head and the face's size relative to it, or None if no face fits.

    Files count their 68 `indices` from 0 or from 1: whichever gives the better face is taken.
    """
    target = average_landmarks_mm() - average_landmarks_mm().mean(0)
    fits = []
    for counted in (indices, indices - 1):
        if counted.min() >= 0 and counted.max() < len(vertices_mm):
            points = vertices_mm[counted[list(LANDMARKS)]]
            centred = points - points.mean(0)
            if np.linalg.matrix_rank(centred) < 2:
                continue
            size = np.linalg.norm(centred) / np.linalg.norm(target)
            rotation, misfit_mm = Rotation.align_vectors(target, centred / size)[:2]
            move = rigid_matrix(
                rotation.as_matrix(), average_landmarks_mm().mean(0) - rotation.apply(points.mean(0))
            )
            fits.append((misfit_mm / np.sqrt(len(LANDMARKS)), move, float(size)))
    best = min(fits, key=lambda fit: fit[0], default=None)
    return best[1:] if best and best[0] < _LANDMARK_MISFIT_MM else None


def align_by_registration(scan: Mesh) -> np.ndarray | None:
    """The rigid move onto the average head, or None if no face fits.

    The average face is tried on each of the scan's most nose-like points, at several rolls.
    """
    open3d = import_extra("open3d", extra="scans")
    registration, as_vectors = open3d.pipelines.registration, open3d.utility.Vector3dVector
    points, normals = _thinned(scan.vertices_mm, vertex_normals(scan.vertices_mm, scan.triangles), 4)
    cloud = open3d.geometry.PointCloud(as_vectors(points))
    cloud.normals = as_vectors(normals)
    face_mm, nose_mm = _average_face_mm(), average_landmarks_mm()[4]
    face, tree = open3d.geometry.PointCloud(as_vectors(face_mm)), KDTree(points)

    def settled(start: np.ndarray) -> np.ndarray:
        method = registration.TransformationEstimationPointToPlane()
        return registration.registration_icp(face, cloud, 25, start, method).transformation

    def misfit_mm(move: np.ndarray) -> float:
        return float(np.sqrt(np.square(tree.query(transform_points(move, face_mm))[0]).mean()))

    starts = []
    for tip_mm, outward in _peaks(points, normals, tree):
        facing = Rotation.align_vectors([outward], [[0, 0.94, -0.34]])[0]
        for roll in np.linspace(0, 2 * np.pi, _ROLLS, endpoint=False):
            rotation = Rotation.from_rotvec(roll * outward) * facing
            starts.append(rigid_matrix(rotation.as_matrix(), tip_mm - rotation.apply(nose_mm)))
    best = min(map(settled, starts), key=misfit_mm)
    # Rounding hides the last bits, which depend on how Open3D's threads share a sum.
    return np.linalg.inv(best).round(6) if misfit_mm(best) < _SURFACE_MISFIT_MM else None


@cache
def _average_face_mm() -> np.ndarray:
    head = average_head()
    outer = np.unique(head.triangles[head_data()["part"] == 0])
    points = head.vertices_mm[outer]
    points = points[(points[:, 1] > -15) & (np.abs(points[:, 2] + 25) < 70)]
    return _thinned(points, points, 8)[0]


def _thinned(points: np.ndarray, normals: np.ndarray, step_mm: float) -> tuple[np.ndarray, np.ndarray]:
    kept = np.unique(points // step_mm, axis=0, return_index=True)[1]
    return points[kept], normals[kept]


def _peaks(points: np.ndarray, normals: np.ndarray, tree: KDTree) -> list[tuple[np.ndarray, np.ndarray]]:
    """The points that stand furthest out of the surface around them, and the way that they point."""
    near = tree.sparse_distance_matrix(tree, 28, output_type="coo_matrix").tocsr()
    near.data[:] = 1
    offsets = points - near @ points / np.asarray(near.sum(1))
    around = near @ normals
    around /= np.linalg.norm(around, axis=1, keepdims=True) + 1e-9
    height_mm, peaks = (offsets * around).sum(1), []
    for _ in range(_NOSE_CANDIDATES):
        top = height_mm.argmax()
        peaks.append((points[top], around[top]))
        height_mm[near[top].indices] = -np.inf
    return peaks

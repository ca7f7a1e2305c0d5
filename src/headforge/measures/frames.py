"""Rigid poses and coordinate frames.

A pose is six numbers, `POSE_COLUMNS`. It moves a point p to Rz·Ry·Rx·p + t: turns about the fixed
x, y and z axes through the origin, in that order, then a shift.
"""

import re

import numpy as np
from numpy.typing import ArrayLike

from headforge.errors import InputError

POSE_COLUMNS = ("trans_x_mm", "trans_y_mm", "trans_z_mm", "rot_x_deg", "rot_y_deg", "rot_z_deg")
HEAD_RADIUS_MM = 50.0


def pose_to_matrix(pose: ArrayLike) -> np.ndarray:
    """(..., 6) poses as (..., 4, 4) matrices."""
    pose = np.asarray(pose, float)
    angles_rad = np.radians(pose[..., 3:]).T
    (sin_x, sin_y, sin_z), (cos_x, cos_y, cos_z) = np.sin(angles_rad), np.cos(angles_rad)
    columns = [
        [cos_y * cos_z, cos_y * sin_z, -sin_y],
        [sin_x * sin_y * cos_z - cos_x * sin_z, sin_x * sin_y * sin_z + cos_x * cos_z, sin_x * cos_y],
        [cos_x * sin_y * cos_z + sin_x * sin_z, cos_x * sin_y * sin_z - sin_x * cos_z, cos_x * cos_y],
    ]
    return rigid_matrix(np.array(columns).T, pose[..., :3])


def matrix_to_pose(matrix: np.ndarray) -> np.ndarray:
    """(..., 4, 4) rigid matrices as (..., 6) poses."""
    angles_rad = [
        np.arctan2(matrix[..., 2, 1], matrix[..., 2, 2]),
        np.arctan2(-matrix[..., 2, 0], np.hypot(matrix[..., 0, 0], matrix[..., 1, 0])),
        np.arctan2(matrix[..., 1, 0], matrix[..., 0, 0]),
    ]
    return np.concatenate([matrix[..., :3, 3], np.degrees(np.stack(angles_rad, -1))], -1)


def rigid_matrix(rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    matrix = np.zeros((*rotation.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, translation, 1
    return matrix


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ np.swapaxes(matrix[..., :3, :3], -1, -2) + matrix[..., None, :3, 3]


def relative_pose(pose: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The motion that takes a body from `reference` to `pose`."""
    return matrix_to_pose(pose_to_matrix(pose) @ np.linalg.inv(pose_to_matrix(reference)))


def change_frame(pose: np.ndarray, to_new_frame: np.ndarray) -> np.ndarray:
    """The same motion, described in the frame that the 4×4 `to_new_frame` maps points into."""
    return matrix_to_pose(to_new_frame @ pose_to_matrix(pose) @ np.linalg.inv(to_new_frame))


def framewise_displacement_mm(poses: np.ndarray) -> np.ndarray:
    """Power's measure for the n − 1 steps: Σ|Δ shift| + 50 mm × Σ|Δ angle in radians|."""
    steps = np.abs(np.diff(poses, axis=0))
    return steps[:, :3].sum(1) + HEAD_RADIUS_MM * np.radians(steps[:, 3:]).sum(1)


def head_axes_to_rig(axes: str) -> np.ndarray:
    """The rotation into the rig's frame for a head whose axes read like "+Y up, +Z face"."""
    named = re.findall(r"([+-]?)([xyz])[\s:=]*(up|face)?", axes.lower())
    if len(named) != 2 or named[0][1] == named[1][1] or named[0][2] == named[1][2] != "":
        raise InputError(f'Cannot read the axes "{axes}". Write them like "+Y up, +Z face".')
    if named[0][2] == "face" or named[1][2] == "up":
        named.reverse()
    up, face = (np.eye(3)["xyz".index(axis)] * int(sign + "1") for sign, axis, _ in named)
    return np.array([np.cross(face, up), face, up])


def rotation_angle_deg(matrix: np.ndarray) -> float:
    """The angle of a 3×3 rotation, or of a 4×4 rigid motion, about its own axis."""
    return float(np.degrees(np.arccos(np.clip((np.trace(matrix[:3, :3]) - 1) / 2, -1, 1))))


def cross_matrix(vector: np.ndarray) -> np.ndarray:
    """The 3×3 matrix that takes b to `vector` × b."""
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def adjoint(to_new_frame: np.ndarray) -> np.ndarray:
    """The 6×6 matrix that `change_frame` applies to a small pose, for the 4×4 `to_new_frame`."""
    rotation = to_new_frame[:3, :3]
    matrix = np.zeros((6, 6))
    matrix[:3, :3] = rotation
    matrix[3:, 3:] = rotation
    matrix[:3, 3:] = np.radians(cross_matrix(to_new_frame[:3, 3]) @ rotation)
    return matrix

"""The transform between two frames, from one motion measured in both."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from headforge.measures.frames import change_frame, pose_to_matrix, rigid_matrix


class FrameFit(NamedTuple):
    matrix: np.ndarray  # 4×4, from the first frame to the second
    shift_error_mm: float  # standard errors, along the least certain axis
    turn_error_deg: float
    explained: float  # the share of the second measurement's variance


def fit_frame(poses: np.ndarray, in_other_frame: np.ndarray) -> FrameFit:
    """The X that makes X·pose·X⁻¹ the other measurement. Each may have its own error in its first row."""
    from scipy.spatial.transform import Rotation  # slow to import

    ours, theirs = (motion - motion.mean(0) for motion in (poses, in_other_frame))
    left, _, right = np.linalg.svd(theirs[:, 3:].T @ ours[:, 3:])
    start = rigid_matrix(
        Rotation.from_matrix(left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right).as_matrix(),
        np.zeros(3),
    )

    def misfit(change: np.ndarray) -> np.ndarray:
        moved = change_frame(poses, pose_to_matrix(change) @ start)
        return (moved - moved.mean(0) - theirs).ravel()

    fit = least_squares(misfit, np.zeros(6), x_scale=[30, 30, 30, 1, 1, 1])
    covariance = np.linalg.inv(fit.jac.T @ fit.jac + 1e-15 * np.eye(6)) * (np.square(fit.fun).mean() + 1e-10)
    errors = np.sqrt(np.abs(np.diag(covariance)))
    explained = 1 - np.square(fit.fun).sum() / (np.square(theirs).sum() + 1e-12)
    return FrameFit(pose_to_matrix(fit.x) @ start, errors[:3].max(), errors[3:].max(), float(explained))

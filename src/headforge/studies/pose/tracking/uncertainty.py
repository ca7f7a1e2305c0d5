"""Cues to a pose's error. Each is a variance up to a factor, and held-out footage calibrates the factors."""

import numpy as np

from headforge.compiled import kernel
from headforge.formats.calibration import Calibration
from headforge.measures.frames import adjoint, cross_matrix, matrix_to_pose, pose_to_matrix
from headforge.studies.pose.tracking.aligner import Alignment
from headforge.studies.pose.tracking.geometry import POSE_UNKNOWNS, Rays, pull_of
from headforge.studies.pose.tracking.head_fit import HEAD_SIZE_SPREAD
from headforge.studies.pose.tracking.matching import GX_R, GY_R
from headforge.studies.pose.tracking.networks import PLACE_CENTRE_MM

FOUND_CUES = 5
_CLUSTER_CELLS = 5
_NOMINAL_SCALE_SPREAD = np.hypot(HEAD_SIZE_SPREAD, 0.05)  # the finder's own error in distance adds to it
# Standard deviations of what the face alone cannot tell: the head frame's axes and origin, and the log of
# a guessed focal length.
_FRAME_DEG, _FRAME_MM, _LOG_FOCAL = 4.0, 6.0, 0.5


def surveyed_cues(alignment: Alignment) -> np.ndarray:
    """(6, 3): noise and disagreement; error that grows with the motion; and an unlearned face."""
    influences = _influences(alignment)
    size = np.square(matrix_to_pose(alignment.motion)).mean()
    unlearned = size / alignment.relief.flow_seen_px2
    return np.stack([np.square(influences).sum(0) + 1e-10, np.full(6, size), np.full(6, unlearned)], 1)


def found_covariances(alignment: Alignment) -> np.ndarray:
    """(`FOUND_CUES`, 6, 6) covariances of a small further motion, all from this frame's own residuals.

    They are: the cells' disagreement; that of whole regions, such as a brow that moves; that of the cameras,
    as when they are out of step; the error's growth with the motion, as shading fails to follow the skin;
    and the relief that is still unknown.
    """
    evidence = alignment.evidence
    relief = alignment.relief
    matrices, pulls, by_cell, by_region, coupling = _gather_residuals(
        alignment.rays, evidence.slopes, evidence.sums, alignment.weights, len(relief.mean)
    )
    inverses = np.linalg.inv(np.concatenate([matrices, matrices.sum(0)[None]]) + np.eye(POSE_UNKNOWNS))
    inverse = inverses[-1]
    # The χ² for each degree of freedom by which the cameras would fit better with poses of their own.
    disagreement = 0.0
    if len(pulls) > 1:
        disagreement = np.einsum("ci,cij,cj->", pulls, inverses[:-1], pulls) / pulls[1:].size
    by_relief = inverse @ coupling
    return np.array(
        [
            inverse @ by_cell @ inverse + 0.1 * inverse,
            inverse @ by_region.T @ by_region @ inverse,
            disagreement * inverse,
            np.square(evidence.flow_px).mean() * inverse,
            by_relief @ relief.covariance @ by_relief.T,
        ]
    )


@kernel
def _gather_residuals(
    rays: Rays, slopes: np.ndarray, sums: np.ndarray, weights: np.ndarray, nodes: int
) -> tuple[np.ndarray, ...]:
    """Each camera's normal matrix and pull on the pose; the sum of the cells' pulls' outer products; each
    region's pull; and the normal matrix's block between the pose and the relief's `nodes`.
    """
    cameras = len(rays.origins_mm)
    side = rays.cells.max() // _CLUSTER_CELLS + 1
    matrices = np.zeros((cameras, POSE_UNKNOWNS, POSE_UNKNOWNS))
    pulls = np.zeros((cameras, POSE_UNKNOWNS))
    by_cell = np.zeros((POSE_UNKNOWNS, POSE_UNKNOWNS))
    by_region = np.zeros((cameras * side * side, POSE_UNKNOWNS))
    coupling = np.zeros((POSE_UNKNOWNS, nodes))
    own = np.empty(POSE_UNKNOWNS)
    for cell in range(len(weights)):
        camera = rays.cells[cell, 0]
        region = (camera * side + rays.cells[cell, 1] // _CLUSTER_CELLS) * side
        region += rays.cells[cell, 2] // _CLUSTER_CELLS
        for i in range(POSE_UNKNOWNS):
            by_x, by_y, own[i] = pull_of(sums, cell, weights[cell], slopes[cell, 0, i], slopes[cell, 1, i])
            pulls[camera, i] += own[i]
            by_region[region, i] += own[i]
            for j in range(POSE_UNKNOWNS):
                matrices[camera, i, j] += by_x * slopes[cell, 0, j] + by_y * slopes[cell, 1, j]
            by_depth = by_x * slopes[cell, 0, POSE_UNKNOWNS] + by_y * slopes[cell, 1, POSE_UNKNOWNS]
            for corner in range(4):
                coupling[i, rays.nodes[cell, corner]] += by_depth * rays.node_shares[cell, corner]
        for i in range(POSE_UNKNOWNS):
            for j in range(POSE_UNKNOWNS):
                by_cell[i, j] += own[i] * own[j]
    return matrices, pulls, by_cell, by_region, coupling


def _influences(alignment: Alignment) -> np.ndarray:
    """(cell, 6): how far each cell pulls the pose. Their squares sum to the sandwich estimator."""
    evidence = alignment.evidence
    pulls = np.einsum("nai,na->ni", evidence.slopes[..., :POSE_UNKNOWNS], evidence.sums[:, [GX_R, GY_R]])
    inverse = np.linalg.inv(alignment.normal_matrix[:POSE_UNKNOWNS, :POSE_UNKNOWNS])
    return (pulls * alignment.weights[:, None]) @ inverse


def camera_spreads(calibration: Calibration) -> np.ndarray:
    """How far off each camera may be, as standard deviations of the 7 numbers of a `bundle` correction."""
    log_focal = _LOG_FOCAL / 2 if calibration.known == "nothing" else 1e-6
    return np.array([_FRAME_MM] * 3 + [_FRAME_DEG] * 3 + [log_focal])


def rig_covariance(
    motion: np.ndarray, positions_mm: np.ndarray, *, has_scale: bool, has_frame: bool, has_lens: bool
) -> np.ndarray:
    """The 6×6 covariance that is due to what the calibration lacks. No residual shows these errors.

    Parameters
    ----------
    motion
        4×4, in the head frame.
    positions_mm
        (camera, 3), in the head frame.
    has_scale, has_frame, has_lens
        Whether the cameras fix the head's size, the output's frame, and their own focal lengths.
    """
    pose = matrix_to_pose(motion)
    position_mm = positions_mm.mean(0)
    errors = [np.zeros(6)]
    if not has_scale:  # a larger head, further away, moves further
        shift_mm = motion[:3, :3] @ position_mm + pose[:3] - position_mm
        errors.append(_NOMINAL_SCALE_SPREAD * np.concatenate([shift_mm, np.zeros(3)]))
    if not has_frame:
        errors += list((np.eye(6) - adjoint(motion)).T * np.repeat([_FRAME_MM, _FRAME_DEG], 3)[:, None])
    if not has_lens:
        # Another focal length scales motion along the line of sight, and the change in that line's direction.
        sight_mm = PLACE_CENTRE_MM - position_mm
        shift_mm = motion[:3, :3] @ PLACE_CENTRE_MM + pose[:3] - PLACE_CENTRE_MM
        along_mm = sight_mm * (sight_mm @ shift_mm) / (sight_mm @ sight_mm)
        angles_deg = np.degrees(cross_matrix(sight_mm) @ shift_mm / (sight_mm @ sight_mm))
        about_face = adjoint(pose_to_matrix([*PLACE_CENTRE_MM, 0, 0, 0]))
        errors.append(_LOG_FOCAL * about_face @ np.concatenate([along_mm, angles_deg]))
    return np.transpose(errors) @ np.array(errors)

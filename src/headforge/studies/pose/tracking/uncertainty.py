"""Cues to a pose's error. Each is a variance up to a factor, and held-out footage calibrates the factors."""

import numpy as np

from headforge.formats.calibration import Calibration
from headforge.measures.frames import adjoint, cross_matrix, matrix_to_pose, pose_to_matrix
from headforge.studies.pose.tracking.aligner import Alignment
from headforge.studies.pose.tracking.geometry import POSE_UNKNOWNS, normal_equations, pose_normal_equations
from headforge.studies.pose.tracking.head_fit import HEAD_SIZE_SPREAD
from headforge.studies.pose.tracking.matching import GX_R, GY_R
from headforge.studies.pose.tracking.networks import PLACE_CENTRE_MM

FOUND_CUES = 5
_CLUSTER_CELLS = 5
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
    rays = alignment.rays
    influences = _influences(alignment)
    regions = (rays.cells // [1, _CLUSTER_CELLS, _CLUSTER_CELLS]) @ [4096, 64, 1]
    _, region_of_cell = np.unique(regions, return_inverse=True)
    by_region = np.array([np.bincount(region_of_cell, column) for column in influences.T])

    evidence = alignment.evidence
    unknowns = POSE_UNKNOWNS + len(alignment.relief.mean)
    matrix, _ = normal_equations(rays, evidence.slopes, evidence.sums, alignment.weights, unknowns)
    inverse = np.linalg.inv(matrix[:POSE_UNKNOWNS, :POSE_UNKNOWNS] + np.eye(POSE_UNKNOWNS))
    by_relief = inverse @ matrix[:POSE_UNKNOWNS, POSE_UNKNOWNS:]
    flow_px2 = np.square(evidence.flow_px).mean()
    return np.array(
        [
            influences.T @ influences + 0.1 * inverse,
            by_region @ by_region.T,
            _disagreement_of_cameras(alignment) * inverse,
            flow_px2 * inverse,
            by_relief @ alignment.relief.covariance @ by_relief.T,
        ]
    )


def _disagreement_of_cameras(alignment: Alignment) -> float:
    """The χ² for each degree of freedom by which the cameras would fit better with poses of their own."""
    evidence = alignment.evidence
    cameras = alignment.rays.cells[:, 0]
    if cameras[-1] == 0:
        return 0.0
    edges = np.searchsorted(cameras, np.arange(cameras[-1] + 2))
    chi_squared = 0.0
    for own in map(slice, edges[:-1], edges[1:], strict=True):
        matrix, vector = pose_normal_equations(
            evidence.slopes[own], evidence.sums[own], alignment.weights[own]
        )
        chi_squared += vector @ np.linalg.solve(matrix + np.eye(POSE_UNKNOWNS), vector)
    return chi_squared / (POSE_UNKNOWNS * cameras[-1])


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
        errors.append(HEAD_SIZE_SPREAD * np.concatenate([shift_mm, np.zeros(3)]))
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

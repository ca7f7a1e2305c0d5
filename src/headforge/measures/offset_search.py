"""A coarse search for the clock offset between two measurements of one motion, in unknown frames.

For small motions, a change of frame is linear: ω = R·ω′ and t = R·(t′ + d × ω′), where d is the lever arm
between the two origins. So the best R and d at an offset follow from the covariances at that offset.
"""

import math
from typing import NamedTuple

import numpy as np

from headforge.measures.frames import change_frame, cross_matrix, pose_to_matrix, rigid_matrix
from headforge.measures.timing import resampled
from headforge.measures.trajectories import Trajectory

FEWEST_SAMPLES = 5  # that two trajectories must share
_SAMPLES_PER_OFFSET = 400
_OFFSETS_PER_BATCH = 256
_LEAST_OVERLAP = 0.5  # as a share of the most that any offset gives
_RIVAL_SHARE = 0.5  # of the best peak's evidence: a lower peak will not overtake it
_STEPS_PER_WINDOW = 8
_ALTERNATIONS = 4
_RIDGE_RAD2 = 1e-9  # keeps a lever arm at zero where no rotation shows it
# d × ω in mm, for ω in degrees, is the sum over k of d[k] times the k-th of these matrices times ω.
_LEVER_BASIS = np.radians([cross_matrix(axis) for axis in np.eye(3)])


class Candidate(NamedTuple):
    """A place to start an exact fit from."""

    offset_s: float  # the reference's clock less the tracked trajectory's
    to_tracked: np.ndarray  # 4×4, from the reference's frame to the tracked trajectory's
    evidence: float  # grows with the correlation and with the number of samples


def search_step_s(tracked: Trajectory) -> float:
    """The distance between the offsets that are tried, in seconds."""
    return max(tracked.period_s, tracked.window_s / _STEPS_PER_WINDOW)


def search_offsets(tracked: Trajectory, reference: Trajectory, count: int) -> list[Candidate]:
    """The best peaks of the correlation, among all offsets at which the trajectories largely overlap.

    Parameters
    ----------
    tracked
        Dense enough to interpolate, and averaged as `reference` is.
    reference
        The other measurement.
    count
        How many peaks to return at most.
    """
    step_s = search_step_s(tracked)
    first = math.floor((reference.times_s[0] - tracked.times_s[-1]) / step_s)
    last = math.ceil((reference.times_s[-1] - tracked.times_s[0]) / step_s)
    offsets_s = step_s * np.arange(first, last + 1)
    matrices, evidence, overlaps = _linear_fits(tracked, reference, offsets_s)
    evidence[overlaps < max(_LEAST_OVERLAP * overlaps.max(), FEWEST_SAMPLES)] = -1
    padded = np.pad(evidence, 1, constant_values=-1)
    peaks = np.flatnonzero((evidence >= 0) & (evidence > padded[:-2]) & (evidence >= padded[2:]))
    peaks = peaks[evidence[peaks] >= _RIVAL_SHARE * evidence.max()]
    best = peaks[np.argsort(-evidence[peaks])[:count]]
    return [Candidate(float(offsets_s[index]), matrices[index], float(evidence[index])) for index in best]


def candidate_at(tracked: Trajectory, reference: Trajectory, offset_s: float) -> Candidate:
    """The best frame at one offset, given in seconds. The trajectories are as in `search_offsets`."""
    matrices, evidence, _ = _linear_fits(tracked, reference, np.array([offset_s]))
    return Candidate(offset_s, matrices[0], float(evidence[0]))


def _linear_fits(
    tracked: Trajectory, reference: Trajectory, offsets_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each offset: the change of frame, its evidence, and the number of samples that it rests on."""
    shared_s = min(np.ptp(tracked.times_s), np.ptp(reference.times_s))
    stride = math.ceil(shared_s / reference.period_s / _SAMPLES_PER_OFFSET)
    times_s = reference.times_s[reference.is_known][::stride]
    poses = reference.poses[reference.is_known][::stride]
    to_pivot = _to_pivot(poses)
    thinned = Trajectory(times_s, change_frame(poses, to_pivot))

    batches = np.array_split(offsets_s, math.ceil(len(offsets_s) / _OFFSETS_PER_BATCH))
    moments = [_covariances(tracked, thinned, batch) for batch in batches]
    covariances, counts = (np.concatenate(part) for part in zip(*moments, strict=True))
    matrices, correlations = _best_frames(covariances)
    evidence = -counts * np.log1p(-np.square(correlations.clip(0, 1 - 1e-9)))
    return matrices @ to_pivot, evidence, counts


def _to_pivot(poses: np.ndarray) -> np.ndarray:
    """The 4×4 to a frame at the point that moves least. About a distant origin, motion is far from linear."""
    matrices = pose_to_matrix(poses)
    deviations = (matrices - matrices.mean(0))[:, :3].reshape(-1, 4)
    moments = deviations.T @ deviations / len(poses)
    pivot_mm = -np.linalg.solve(moments[:3, :3] + 100 * _RIDGE_RAD2 * np.eye(3), moments[:3, 3])
    return rigid_matrix(np.eye(3), -pivot_mm)


def _covariances(
    tracked: Trajectory, reference: Trajectory, offsets_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(offset, 12, 12) covariances of the tracked pose and the reference's, and the samples in each."""
    slack_s = 0.01 * tracked.period_s
    starts = np.searchsorted(reference.times_s, tracked.times_s[0] + offsets_s - slack_s)
    stops = np.searchsorted(reference.times_s, tracked.times_s[-1] + offsets_s + slack_s)
    rows = starts[:, None] + np.arange(max((stops - starts).max(), 1))
    is_used = rows < stops[:, None]
    rows = rows.clip(max=len(reference.times_s) - 1)

    at_s = (reference.times_s[rows] - offsets_s[:, None]).ravel()
    is_used &= np.interp(at_s, tracked.times_s, tracked.is_known).reshape(rows.shape) > 0.5
    ours = resampled(at_s, tracked.times_s[tracked.is_known], tracked.poses[tracked.is_known])
    both = np.concatenate([ours.reshape(*rows.shape, 6), reference.poses[rows]], -1) * is_used[..., None]
    counts = is_used.sum(1)
    divisors = counts.clip(1)[:, None, None]
    centred = (both - both.sum(1, keepdims=True) / divisors) * is_used[..., None]
    return _transposed(centred) @ centred / divisors, counts


def _best_frames(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 4×4 from the reference's frame to the tracked one, and the correlation that it gives.

    The rotation (a Procrustes problem) and the lever arm (least squares) are solved for in turn.
    """
    ours = covariances[:, :6, :6]
    cross = covariances[:, :6, 6:]
    theirs = covariances[:, 6:, 6:]
    normal_matrix = np.einsum("kai,nij,laj->nkl", _LEVER_BASIS, theirs[:, 3:, 3:], _LEVER_BASIS)
    normal_matrix += _RIDGE_RAD2 * np.eye(3)
    # Translations depend on the unknown lever arm, so at first they only settle what rotations leave open.
    rotation = _procrustes(cross[:, 3:, 3:] + 0.01 * cross[:, :3, :3])
    lever = np.tile(np.eye(6), (len(covariances), 1, 1))
    for _ in range(_ALTERNATIONS):
        unexplained = _transposed(rotation) @ cross[:, :3, 3:] - theirs[:, :3, 3:]
        pull = np.einsum("kai,nai->nk", _LEVER_BASIS, unexplained)
        lever_mm = np.linalg.solve(normal_matrix, pull[..., None])
        lever[:, :3, 3:] = np.einsum("nk,kai->nai", lever_mm[..., 0], _LEVER_BASIS)
        with_lever = cross @ _transposed(lever)
        correlation_matrix = with_lever[:, :3, :3] + with_lever[:, 3:, 3:]
        rotation = _procrustes(correlation_matrix)
    variances = np.einsum("nii->n", ours) * np.einsum("nij,njk,nik->n", lever, theirs, lever)
    correlations = (rotation * correlation_matrix).sum((1, 2)) / np.sqrt(variances.clip(1e-24))
    return rigid_matrix(rotation, (rotation @ lever_mm)[..., 0]), correlations


def _procrustes(matrices: np.ndarray) -> np.ndarray:
    """The rotation nearest to each of (n, 3, 3) matrices."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right


def _transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)

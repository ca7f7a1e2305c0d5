"""The clock offset and the change of frame that bring a reference trajectory onto a tracked one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import OptimizeResult, least_squares
from scipy.spatial.transform import Rotation

from headforge.measures.agreement import Agreement
from headforge.measures.frames import change_frame, rigid_matrix
from headforge.measures.offset_search import (
    FEWEST_SAMPLES,
    Candidate,
    candidate_at,
    search_offsets,
    search_step_s,
)
from headforge.measures.timing import interpolate_poses
from headforge.measures.trajectories import Trajectory, about_mean

_CANDIDATES = 3
_MOST_SAMPLES = 1500
# The standard deviations, in mm and degrees, of a prior that holds the frame where the motion does not.
_FRAME_LEEWAY = np.repeat([300.0, 30.0], 3)
_INDEPENDENT_SAMPLES = 30  # a tracker's errors are slow, so more samples than this add little certainty
_LEAST_ERROR = 0.003  # mm or degrees
_OUTLIER_SD = 3.0
_LARGEST_STANDARD_ERROR = 0.1  # as a share of the leeway: a less certain direction is undetermined
_FIXING_STIFFNESS = 100.0


class Match(NamedTuple):
    """One way to lay the reference over the tracked trajectory."""

    offset_s: float  # the reference's clock less the tracked trajectory's
    to_tracked: np.ndarray  # 4×4, in mm, from the reference's frame to the tracked trajectory's
    agreement: Agreement


@dataclass(frozen=True)
class ReferenceFit:
    """The result of `fit_reference`.

    Attributes
    ----------
    chosen
        The offset and the frame to use: as given, as estimated, or left as they were.
    best
        The best of all offsets and frames. If its agreement is not `is_related`, the two trajectories are
        uncorrelated, and nothing was estimated.
    is_offset_estimated, is_frame_estimated
        Whether `chosen` departs from what was given or assumed.
    """

    chosen: Match
    best: Match
    is_offset_estimated: bool
    is_frame_estimated: bool


def fit_reference(
    tracked: Trajectory,
    reference: Trajectory,
    *,
    offset_s: float | None = None,
    to_tracked: np.ndarray | None = None,
    assumed_frame: np.ndarray | None = None,
    frame_tolerance: float = 0.0,
    offset_step_s: float | None = None,
) -> ReferenceFit | None:
    """Estimate the clock offset and the frame of `reference`, from the motion that `tracked` also shows.

    An offset of zero and the assumed frame are kept exactly, unless the evidence against them is clear.
    The part of a frame that the motion does not determine, such as the rotation about the one axis of a
    nod, stays near the assumed frame.

    Parameters
    ----------
    tracked
        Dense enough to interpolate, and the less noisy of the two.
    reference
        It may be noisy, sparse or averaged, and cover more or less time than `tracked`.
    offset_s
        What the reference's clock reads when the tracked one reads zero. None estimates it.
    to_tracked
        The 4×4, in mm, from the reference's frame to the tracked one. None estimates it.
    assumed_frame
        The 4×4 that stands unless it is clearly wrong; by default the identity.
    frame_tolerance
        The RMS error of `tracked`, in mm and degrees. Another frame must gain more than this.
    offset_step_s
        An estimated offset is rounded to a multiple of this, unless that is clearly worse.

    Returns
    -------
    ReferenceFit or None
        None if the trajectories share too few samples to compare.
    """
    tracked = tracked.averaged(reference.window_s)
    if min(tracked.is_known.sum(), reference.is_known.sum()) < FEWEST_SAMPLES:
        return None
    assumed = next(frame for frame in (to_tracked, assumed_frame, np.eye(4)) if frame is not None)
    fitter = _Fitter(tracked, reference, assumed)
    stated = fitter.frame_at(offset_s or 0.0)
    candidates = search_offsets(tracked, reference, _CANDIDATES)
    matches = [stated, *(fitter.refined(one, move_offset=True) for one in candidates)]
    best = max(filter(None, matches), key=lambda match: match.agreement.evidence, default=None)
    if best is None or (stated is None and offset_s is not None):
        return None
    is_related = best.agreement.is_related

    timed = stated or best
    if offset_s is None and is_related and best.agreement.is_clearly_better(timed.agreement):
        timed = best
    if timed is not stated and offset_step_s:
        rounded = fitter.frame_at(offset_step_s * round(timed.offset_s / offset_step_s))
        if rounded and not timed.agreement.is_clearly_better(rounded.agreement):
            timed = rounded

    chosen = fitter.match(timed.offset_s, assumed)
    may_change_frame = to_tracked is None and is_related and timed.agreement.is_related
    if may_change_frame and timed.agreement.is_clearly_better(chosen.agreement, frame_tolerance):
        chosen = timed
    return ReferenceFit(chosen, best, chosen.offset_s != (offset_s or 0.0), chosen is timed)


class _Fitter:
    """Compares the tracked trajectory with the reference, at the reference's own times.

    Interpolating a noisy reference would smooth it, and so favour offsets that fall between its samples.
    """

    def __init__(self, tracked: Trajectory, reference: Trajectory, assumed_frame: np.ndarray) -> None:
        self._tracked = tracked
        self._reference = reference
        self._assumed_frame = assumed_frame
        self._spline = CubicSpline(tracked.times_s[tracked.is_known], tracked.poses[tracked.is_known])

    def match(self, offset_s: float, to_tracked: np.ndarray) -> Match:
        agreement = self._compare(self._shared_rows(offset_s), offset_s, to_tracked)
        return Match(offset_s, to_tracked, agreement)

    def frame_at(self, offset_s: float) -> Match | None:
        return self.refined(candidate_at(self._tracked, self._reference, offset_s), move_offset=False)

    def refined(self, start: Candidate, *, move_offset: bool) -> Match | None:
        """Robust least squares, in which each axis is weighted by its own residuals."""
        rows = self._shared_rows(start.offset_s)
        if len(rows) < FEWEST_SAMPLES:
            return None
        rows = rows[:: math.ceil(len(rows) / _MOST_SAMPLES)]
        reach_s = search_step_s(self._tracked) * move_offset

        def unpacked(change: np.ndarray) -> tuple[float, np.ndarray]:
            rotation = Rotation.from_rotvec(change[3:6], degrees=True).as_matrix() @ start.to_tracked[:3, :3]
            to_tracked = rigid_matrix(rotation, start.to_tracked[:3, 3] + change[:3])
            return start.offset_s + reach_s * math.tanh(change[6]), to_tracked

        def differences(change: np.ndarray) -> np.ndarray:
            agreement = self._compare(rows, *unpacked(change))
            return agreement.reference - agreement.tracked

        def misfit(change: np.ndarray, weights: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
            departure = unpacked(change)[1] @ np.linalg.inv(self._assumed_frame)
            angles_deg = Rotation.from_matrix(departure[:3, :3]).as_rotvec(degrees=True)
            prior = stiffness @ (np.concatenate([departure[:3, 3], angles_deg]) / _FRAME_LEEWAY)
            return np.concatenate([(weights * differences(change)).ravel(), prior, 0.1 * change[6:]])

        def solve(change: np.ndarray, stiffness: np.ndarray) -> OptimizeResult:
            arguments = (_robust_weights(differences(change)), stiffness)
            scales = [*_FRAME_LEEWAY / 10, 1]
            return least_squares(misfit, change, args=arguments, x_scale=scales, ftol=1e-5, max_nfev=30)

        loose = solve(np.zeros(7), np.eye(6))
        open_directions = _undetermined(loose.jac[:-7, :6], loose.jac[-7:-1, :6], loose.fun[-7:-1])
        change = solve(loose.x, np.eye(6) + _FIXING_STIFFNESS * open_directions.T @ open_directions).x
        offset_s, to_tracked = unpacked(change)
        if len(self._shared_rows(offset_s)) < FEWEST_SAMPLES:
            return None
        return self.match(offset_s, to_tracked)

    def _shared_rows(self, offset_s: float) -> np.ndarray:
        """The reference's samples for which there is a tracked pose."""
        tracked = self._tracked
        poses = interpolate_poses(tracked.times_s, tracked.poses, self._reference.times_s - offset_s)
        return np.flatnonzero(self._reference.is_known & np.isfinite(poses[:, 0]))

    def _compare(self, rows: np.ndarray, offset_s: float, to_tracked: np.ndarray) -> Agreement:
        tracked = self._spline(self._reference.times_s[rows] - offset_s)
        reference = change_frame(self._reference.poses[rows], to_tracked)
        return Agreement(about_mean(tracked), about_mean(reference))


def _undetermined(data_slopes: np.ndarray, prior_slopes: np.ndarray, departure: np.ndarray) -> np.ndarray:
    """(direction, 6) unit vectors along which only noise has moved the frame from the assumed one.

    The slopes are the Jacobians of the weighted differences and of the `departure`, in units of the leeway.
    """
    _, precisions, directions = np.linalg.svd(data_slopes @ np.linalg.pinv(prior_slopes), full_matrices=False)
    is_uncertain = precisions < 1 / _LARGEST_STANDARD_ERROR
    is_insignificant = np.abs(directions @ departure) * precisions < _OUTLIER_SD
    return directions[is_uncertain & is_insignificant]


def _robust_weights(differences: np.ndarray) -> np.ndarray:
    sd = np.maximum(1.4826 * np.median(np.abs(differences), axis=0), _LEAST_ERROR)
    share = min(_INDEPENDENT_SAMPLES / len(differences), 1)
    return np.sqrt(share / (sd**2 + np.square(differences / _OUTLIER_SD)))

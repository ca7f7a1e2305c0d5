"""Aligning each frame with one keyframe. No step is ever summed, so nothing drifts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from headforge.geometry.camera import Camera
from headforge.measures.frames import pose_to_matrix
from headforge.studies.pose.tracking import matching
from headforge.studies.pose.tracking.features import (
    cell_features,
    mean_correlation,
    noise_variance,
    plain_weights,
)
from headforge.studies.pose.tracking.geometry import (
    POSE_UNKNOWNS,
    Rays,
    Relief,
    cast_rays,
    fit_pose_robustly,
    normal_equations,
    pose_normal_equations,
    predict_flow,
)
from headforge.studies.pose.tracking.history import CellHistory
from headforge.studies.pose.tracking.keyframe import Keyframe
from headforge.studies.pose.tracking.pictures import Texture
from headforge.studies.pose.tracking.view import RigView, skin_cells

NEAR_REACH, FAR_REACH = 5, 20  # half-size pixels around the guess
# As shares of each camera's usual agreement: below the first, search wider; below the second, a
# camera is lost. The usual agreement depends on the skin's texture and the sensor's noise.
_GOOD_AGREEMENT, _LEAST_AGREEMENT = 0.8, 0.4
_FAINTEST_AGREEMENT, _AGREEMENT_FRAMES = 0.35, 20
_SETTLED_PX, _MOST_ROUNDS = 0.07, 5
_REHEARSED_FRAMES = 16
_MATCH_ERROR_PX = 0.7
_MATCH_TOLERANCE_PX = 1.5
# From (camera, cell row, cell column, feature) to factors on the weights, likewise. The first factor is for
# the pose and the last for the relief.
Trust = Callable[[np.ndarray], np.ndarray]


class _Estimate(NamedTuple):
    motion: np.ndarray  # 4×4
    relief: np.ndarray


class _Matches(NamedTuple):
    estimate: _Estimate
    slopes: np.ndarray
    sums: np.ndarray


class Evidence(NamedTuple):
    """The cells as measured at one estimate."""

    estimate: _Estimate
    slopes: np.ndarray
    sums: np.ndarray
    flow_px: np.ndarray
    warped: np.ndarray
    noise: float
    weights: np.ndarray
    agreement: np.ndarray  # for each camera, how well the aligned texture correlates


@dataclass(frozen=True)
class Alignment:
    motion: np.ndarray
    seeing: np.ndarray  # whether each camera found the face
    judged: Evidence  # what the network was shown
    features: np.ndarray
    # The last step of the fit:
    rays: Rays
    evidence: Evidence
    weights: np.ndarray
    relief_weights: np.ndarray
    normal_matrix: np.ndarray
    relief: Relief


class Aligner:
    """Tracks from `key_images`. The face's shape is learned from its motion as frames arrive."""

    def __init__(self, view: RigView, key_images: np.ndarray, trust: Trust | None = None) -> None:
        self.view, self._trust = view, trust
        self.rays, self.prior = cast_rays(view, skin_cells(view.mask))
        self.relief = self.prior
        self._steady_projections = self.rays.projections
        cells = self.rays.cells
        self._scouts = self.rays.subset((cells[:, 1] % 4 == 1) & (cells[:, 2] % 3 == 1))
        corners = np.array([cells[cells[:, 0] == camera].min(0) for camera in range(len(view.cameras))])
        on_grid = cells - corners[cells[:, 0]] * [0, 1, 1]  # the network is spared the empty margins
        self.grid_index, self._grid_shape = tuple(on_grid.T), on_grid.max(0) + 1
        self._hints = view.hints[tuple(cells.T)].astype(np.float32)
        self._history = CellHistory(len(cells)) if self._hints.size else None
        key_texture = view.texture_of(key_images)
        self._key = Keyframe(key_texture, cells)
        self._earlier = key_texture, self.rays, np.eye(4), np.zeros((len(cells), 2))
        self._motion = np.eye(4)
        self._usual_agreement = np.full(len(view.cameras), _FAINTEST_AGREEMENT)
        self._usable = np.ones(len(view.cameras), bool)
        self._frames_seen = 0

    def rewind(self, motion: np.ndarray | None = None) -> None:
        """Go back to the keyframe, or to the 4×4 `motion` from it, keeping what was learned of the face."""
        self._motion = np.eye(4) if motion is None else motion

    def align_recording(self, frames: Iterable[np.ndarray]) -> Iterator[Alignment]:
        """Align the opening twice, so that its frames too gain from the face's shape that they teach."""
        textures = map(self.view.texture_of, frames)
        opening = list(islice(textures, _REHEARSED_FRAMES))
        for texture in opening:
            self.align(texture)
        self.rewind()
        return map(self.align, chain(opening, textures))

    def align(
        self, frame: Texture, usable: np.ndarray | bool = True, camera_rotations: np.ndarray | None = None
    ) -> Alignment:
        """The head's motion in `frame`, from the `usable` cameras, which have these rotation vectors."""
        self._rotate_cameras(camera_rotations)
        self._usable = np.broadcast_to(usable, len(self.view.cameras))
        judged = self._locate(frame, self._motion, NEAR_REACH)
        is_doubtful = judged.agreement < _GOOD_AGREEMENT * self._usual_agreement  # a jerk, or a cover
        if (is_doubtful & usable).any() or not self._frames_seen:
            attempts = [judged, *(self._locate(frame, at, FAR_REACH) for at in (self._motion, np.eye(4)))]
            judged = max(attempts, key=lambda attempt: attempt.agreement @ self._usable)
        seeing = usable & (judged.agreement >= _LEAST_AGREEMENT * self._usual_agreement)
        reshape = self.relief.is_too_rough_for(_mean_square(judged.flow_px))
        unmoved = self._key.compare_unmoved(frame)
        evidence, features = judged, self._features(unmoved, judged)
        for round_number in range(_MOST_ROUNDS):  # a face that moved much is judged again
            trust = seeing[self.rays.cells[:, :1]].astype(float)
            if self._trust:
                shown = self._features(unmoved, evidence) if round_number else features
                trust = trust * self._trust(shown)[self.grid_index]
            weights = evidence.weights * trust[:, 0]
            relief_weights = evidence.weights * trust[:, -1]
            estimate, _ = self._step(
                self.rays, evidence, relief_weights if reshape else weights, reshape=reshape
            )
            before_px, evidence = evidence.flow_px, self._measure(frame, estimate)
            if _mean_square(evidence.flow_px - before_px) < _SETTLED_PX**2:
                break
        is_one_factor = trust.shape[1] == 1
        estimate, normal_matrix = self._step(self.rays, evidence, weights, reshape=reshape and is_one_factor)
        if seeing.any():
            self._motion = estimate.motion
        if seeing.all():
            self._learn_agreement(evidence.agreement)
            self._key.average_in(evidence.warped)
            self._learn_relief(frame, evidence, trust[:, -1])
            if self._history:
                self._history.add(features[self.grid_index])
        return Alignment(
            estimate.motion,
            seeing,
            judged,
            features,
            self.rays,
            evidence,
            weights,
            relief_weights,
            normal_matrix,
            self.relief,
        )

    def _rotate_cameras(self, rotations: np.ndarray | None) -> None:
        projections = self._steady_projections
        if rotations is not None and rotations.any():
            cameras = map(Camera.rotated, self.view.cameras, rotations, strict=True)
            projections = np.array([camera.matrix @ camera.from_rig[:3] for camera in cameras])
        self.rays = self.rays._replace(projections=projections)
        self._scouts = self._scouts._replace(projections=projections)

    def _learn_agreement(self, agreement: np.ndarray) -> None:
        self._frames_seen += 1
        change = (agreement - self._usual_agreement) / min(self._frames_seen + 1, _AGREEMENT_FRAMES)
        self._usual_agreement = np.maximum(self._usual_agreement + change, _FAINTEST_AGREEMENT)

    def _learn_relief(self, frame: Texture, now: Evidence, trust: np.ndarray) -> None:
        """From the parallax since a recent frame.

        Measured from the keyframe instead, a brow that was raised there would pass for depth for good.
        """
        earlier_frame, earlier_rays, earlier_motion, earlier_flow_px = self._earlier
        flow_px2 = _mean_square(now.flow_px - earlier_flow_px)
        if not self.relief.gains_from(flow_px2):
            return
        flow_px, earlier_slopes = predict_flow(earlier_rays, earlier_motion, now.estimate.relief)
        sums = self._key.compare(now.warped, self._key.warp(earlier_frame, flow_px))
        slopes = now.slopes.copy()
        slopes[..., POSE_UNKNOWNS] -= earlier_slopes[..., POSE_UNKNOWNS]
        weights = plain_weights(sums, noise_variance(sums)) * trust
        estimate, normal_matrix = self._step(
            self.rays, _Matches(now.estimate, slopes, sums), weights, reshape=True
        )
        self.relief = self.relief.updated(estimate.relief, normal_matrix, flow_px2)
        self._earlier = frame, self.rays, now.estimate.motion, now.flow_px

    def _locate(self, frame: Texture, guess: np.ndarray, reach: int) -> Evidence:
        """Search around `guess`, then refine with plain weights."""
        estimate = _Estimate(guess, self.relief.mean)
        flow_px, slopes = predict_flow(self._scouts, *estimate)
        found_px, correlation = matching.search(
            self._key.coarse, frame.coarse, self._scouts.cells, flow_px, reach
        )
        misses_px = found_px - flow_px
        confidence = correlation.clip(0, 1) ** 2 * self._usable[self._scouts.cells[:, 0]]
        weights = fit_pose_robustly(slopes, misses_px, confidence, _MATCH_TOLERANCE_PX)
        flow_px2 = weights @ np.square(found_px).sum(1) / (weights.sum() + 1e-9)
        reshape = self.relief.is_too_rough_for(flow_px2)
        matches = _Matches(
            estimate, slopes, np.c_[np.broadcast_to([1.0, 0, 1], (len(weights), 3)), misses_px]
        )
        estimate, _ = self._step(self._scouts, matches, weights / _MATCH_ERROR_PX**2, reshape=reshape)
        for _ in range(1 + reshape):
            evidence = self._measure(frame, estimate)
            estimate, _ = self._step(self.rays, evidence, evidence.weights, reshape=reshape)
        return self._measure(frame, estimate)

    def _measure(self, frame: Texture, estimate: _Estimate) -> Evidence:
        flow_px, slopes = predict_flow(self.rays, *estimate)
        warped = self._key.warp(frame, flow_px)
        sums = self._key.compare(warped)
        noise = noise_variance(sums)
        agreement = mean_correlation(sums, self.rays.cells, self._key.contrasts)
        weights = plain_weights(sums, noise)
        if not self._usable.all():
            weights *= self._usable[self.rays.cells[:, 0]]
        return Evidence(estimate, slopes, sums, flow_px, warped, noise, weights, agreement)

    def _features(self, unmoved: np.ndarray, evidence: Evidence) -> np.ndarray:
        of_cells = cell_features(
            evidence.sums, unmoved, evidence.noise, evidence.weights, evidence.flow_px, self._key.shading
        )
        if self._history:
            of_cells = np.hstack([of_cells, self._hints, self._history.features])
        features = np.zeros((*self._grid_shape, of_cells.shape[1]), np.float32)
        features[self.grid_index] = of_cells
        return features

    def _step(
        self, rays: Rays, seen: Evidence | _Matches, weights: np.ndarray, *, reshape: bool
    ) -> tuple[_Estimate, np.ndarray]:
        """One Gauss–Newton step on the pose and, to `reshape`, on the relief with it."""
        (motion, relief), belief, shape = seen.estimate, self.relief, slice(POSE_UNKNOWNS, None)
        if reshape:
            matrix, vector = normal_equations(
                rays, seen.slopes, seen.sums, weights, POSE_UNKNOWNS + len(relief)
            )
            matrix[shape, shape] += belief.information
            vector[shape] += belief.information @ (belief.mean - relief)
        else:
            matrix, vector = pose_normal_equations(seen.slopes, seen.sums, weights)
        matrix[:POSE_UNKNOWNS, :POSE_UNKNOWNS] += np.eye(POSE_UNKNOWNS)  # holds still if nothing is seen
        step = dposv(matrix.T, vector, lower=True)[1]
        moved = pose_to_matrix(step[:POSE_UNKNOWNS]) @ motion
        return _Estimate(moved, relief + step[shape] if reshape else relief), matrix


def _mean_square(flow_px: np.ndarray) -> float:
    return float(np.square(flow_px).sum() / len(flow_px))

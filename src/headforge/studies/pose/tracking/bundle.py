"""Bundle adjustment: one Gauss–Newton step on many frames' poses, the face's relief and the cameras.

Each camera's correction is seven numbers: a pose about a pivot in the face, and the log of a factor on its
focal length.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from headforge.geometry.camera import Camera
from headforge.measures.frames import pose_to_matrix, transform_points
from headforge.studies.pose.tracking.aligner import Alignment
from headforge.studies.pose.tracking.geometry import POSE_UNKNOWNS, Rays, Relief, aim_rays, predict_flow
from headforge.studies.pose.tracking.matching import GX_R, GXX, GXY, GYY, RESIDUAL
from headforge.studies.pose.tracking.view import RigView

CAMERA_UNKNOWNS = 7
WORTH_FRAMES = 24  # a cell's errors recur with the pose, so more frames than this count for no more
_DIFFERENCE_STEPS = np.array([0.01] * 6 + [1e-4])


class Equations(NamedTuple):
    """Normal equations: `matrix` times the step is `vector`."""

    matrix: Any  # numpy's or torch's
    vector: Any

    def marginalised(self, first: int) -> Equations:
        """For the unknowns after the `first` so many, whatever those may be (the Schur complement)."""
        coupling = np.linalg.solve(self.matrix[:first, :first], self.matrix[:first, first:]).T
        matrix = self.matrix[first:, first:] - coupling @ self.matrix[:first, first:]
        return Equations(matrix, self.vector[first:] - coupling @ self.vector[:first])


def corrected_camera(camera: Camera, correction: np.ndarray, pivot: np.ndarray) -> Camera:
    """`camera` after its `correction`. `pivot` is the 4×4 placement of the frame that this is stated in.

    A longer lens also backs away, so that the face keeps its size in the image.
    """
    from_rig = camera.from_rig @ pivot @ pose_to_matrix(correction[:6]) @ np.linalg.inv(pivot)
    from_rig[2, 3] += _backing_mm(camera, correction, pivot)
    fx, fy = (np.exp(correction[6]) * np.array(camera.focal_px)).tolist()
    return replace(camera.placed(from_rig), focal_px=(fx, fy))


def corrected_view(view: RigView, corrections: np.ndarray, pivot: np.ndarray) -> RigView:
    """`view` after (camera, 7) `corrections`. Each camera takes the face that it sees along."""
    pairs = list(zip(view.cameras, corrections, strict=True))
    backing_mm = np.array([_backing_mm(camera, correction, pivot) for camera, correction in pairs])
    cameras = [corrected_camera(camera, correction, pivot) for camera, correction in pairs]
    return replace(view, cameras=cameras, depth_mm=view.depth_mm + backing_mm[:, None, None])


def _backing_mm(camera: Camera, correction: np.ndarray, pivot: np.ndarray) -> float:
    return float(np.expm1(correction[6]) * transform_points(camera.from_rig, pivot[:3, 3])[0, 2])


def relief_equations(alignments: Sequence[Alignment], prior: Relief) -> Equations:
    """For the step from the last alignment's relief, with each frame's pose left free."""
    return _equations(alignments, prior, None, None)


def camera_equations(
    view: RigView,
    alignments: Sequence[Alignment],
    prior: Relief,
    pivot: np.ndarray,
    references: Sequence[Equations] | None = None,
) -> Equations:
    """For all the cameras' corrections, with the relief and the poses left free.

    Parameters
    ----------
    view, alignments
        The frames of one keyframe, as they were aligned through this view.
    prior
        The belief about the relief before any frame.
    pivot
        See `corrected_camera`.
    references
        For each frame, what another tracker says of the step from its pose.
    """
    cells = alignments[0].rays.cells
    relief = alignments[-1].relief.mean

    def flows_px(correction: np.ndarray) -> np.ndarray:
        moved = corrected_view(view, np.tile(correction, (len(view.cameras), 1)), pivot)
        rays = alignments[0].rays._replace(**aim_rays(moved, cells))
        return np.array([predict_flow(rays, alignment.motion, relief)[0] for alignment in alignments])

    unmoved_px = flows_px(np.zeros(CAMERA_UNKNOWNS))
    slopes = np.stack([flows_px(step) - unmoved_px for step in np.diag(_DIFFERENCE_STEPS)], -1)
    return _equations(alignments, prior, slopes / _DIFFERENCE_STEPS, references).marginalised(len(relief))


def _equations(
    alignments: Sequence[Alignment],
    prior: Relief,
    by_camera: np.ndarray | None,
    references: Sequence[Equations] | None,
) -> Equations:
    """Over the relief, then the cameras if there are (frame, cell, 2, 7) derivatives `by_camera`."""
    rays = alignments[0].rays
    relief = alignments[-1].relief.mean
    predicted = [predict_flow(alignment.rays, alignment.motion, relief) for alignment in alignments]
    flows_px, slopes = map(np.array, zip(*predicted, strict=True))
    sums = np.array([one.evidence.sums[:, :RESIDUAL] * one.relief_weights[:, None] for one in alignments])
    sums[..., GX_R:] -= weigh(sums, flows_px - [one.evidence.flow_px for one in alignments])
    sums *= min(WORTH_FRAMES / len(alignments), 1)

    spreads = [node_shares(rays)]
    if by_camera is not None:
        slopes = np.concatenate([slopes, by_camera], -1)
        spreads += [np.eye(len(rays.origins_mm))[rays.cells[:, 0]]] * CAMERA_UNKNOWNS
    pose_prior = Equations(np.eye(POSE_UNKNOWNS), np.zeros(POSE_UNKNOWNS))
    if references:
        pose_prior = Equations(*map(np.array, zip(*references, strict=True)))
    matrix, vector = shared_equations(np, slopes, sums, spreads, pose_prior)
    matrix[: len(relief), : len(relief)] += prior.information
    vector[: len(relief)] += prior.information @ (prior.mean - relief)
    return Equations(matrix, vector)


def node_shares(rays: Rays) -> np.ndarray:
    """(cell, node): what interpolates the relief at each cell."""
    shares = np.zeros((len(rays.cells), rays.nodes.max() + 1))
    np.put_along_axis(shares, rays.nodes, rays.node_shares, 1)
    return shares


def weigh(sums: Any, flows: Any) -> Any:
    """H·f for each cell, from its (..., 5) `sums` and (..., 2) `flows`, in numpy or torch."""
    return sums[..., GXX : GXY + 1] * flows[..., :1] + sums[..., GXY : GYY + 1] * flows[..., 1:]


def shared_equations(xp: Any, slopes: Any, sums: Any, spreads: list[Any], pose_prior: Equations) -> Equations:
    """Normal equations in what the frames share, with each frame's pose marginalised.

    Parameters
    ----------
    xp
        numpy, or torch so that training can differentiate it.
    slopes
        (frame, cell, 2, 6 + k): the flow's derivatives by the pose, then by the cell's k own unknowns.
    sums
        (frame, cell, 5): Hxx, Hxy, Hyy, bx and by, weighted.
    spreads
        For each of those k, the (cell, shared unknown) matrix that it follows from.
    pose_prior
        For each frame, or for all.
    """
    by_unknown = xp.moveaxis(slopes, -1, 0)
    by_pose = by_unknown[:POSE_UNKNOWNS]
    by_own = by_unknown[POSE_UNKNOWNS:]
    pulls = sums[..., GX_R:]

    # Whatever is wrong with the keyframe, such as a raised brow, is a constant offset in each cell's flow.
    # Centring the derivatives over time keeps such offsets out of the fit.
    total = sums.sum(0)
    xx, xy, yy = total[:, GXX] + 1e-3, total[:, GXY], total[:, GYY] + 1e-3
    inverse = xp.stack([yy, -xy, xx], -1) / (xx * yy - xy * xy)[:, None]
    by_own = by_own - weigh(inverse, weigh(sums, by_own).sum(1))[:, None]

    weighted_own = weigh(sums, by_own)
    own_own = xp.einsum("itna,jtna->ijn", weighted_own, by_own)
    own_pull = (by_own * pulls).sum((1, 3))
    own_pose = (
        weighted_own[:, None, ..., 0] * by_pose[..., 0] + weighted_own[:, None, ..., 1] * by_pose[..., 1]
    )
    blocks = [[(a.T * own_own[i, j]) @ b for j, b in enumerate(spreads)] for i, a in enumerate(spreads)]
    matrix = xp.vstack([xp.hstack(row) for row in blocks])
    vector = xp.hstack([pull @ spread for pull, spread in zip(own_pull, spreads, strict=True)])
    couplings = [part @ spread for part, spread in zip(own_pose, spreads, strict=True)]
    coupling = xp.concatenate(couplings, -1).swapaxes(0, 1)  # (frame, 6, shared unknown)

    def by_frame(values: Any) -> Any:
        return values.swapaxes(0, 1).reshape(len(sums), POSE_UNKNOWNS, -1)

    pose_matrices = by_frame(weigh(sums, by_pose)) @ by_frame(by_pose).swapaxes(1, 2) + pose_prior.matrix
    pose_vectors = by_frame(by_pose * pulls).sum(2) + pose_prior.vector
    explained = (xp.linalg.inv(pose_matrices) @ coupling).reshape(-1, len(vector))
    return Equations(
        matrix - explained.T @ coupling.reshape(explained.shape), vector - pose_vectors.ravel() @ explained
    )


def solve_corrections(equations: Equations, spreads: np.ndarray) -> np.ndarray:
    """The (camera, 7) corrections, under a prior with these 7 standard deviations."""
    cameras = len(equations.vector) // CAMERA_UNKNOWNS
    matrix = equations.matrix + np.diag(np.repeat(spreads, cameras) ** -2.0)
    return np.linalg.solve(matrix, equations.vector).reshape(CAMERA_UNKNOWNS, cameras).T

"""How a rigid motion moves the cells of a keyframe, and the least squares that inverts that.

A cell is a point on a camera's ray. Its nearness (1 / depth) is the rig's usual one times
(1 + relief), where the relief is interpolated from a coarse grid of unknowns for each camera.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dposv

from headforge.compiled import inlined, kernel
from headforge.kernels.vectors import add_scaled, cross, dot, rotate, row, transform
from headforge.studies.pose.tracking.matching import CELL_PX
from headforge.studies.pose.tracking.view import ReliefPrior, RigView

POSE_UNKNOWNS = 6
_NODE_STEP_CELLS = 3
_MEAN_RELIEF_SPREAD = 3e-4
_TELLING_FLOW_PX2, _ENOUGH_FLOW_PX2 = (0.2, 20.0), 1500.0


class Rays(NamedTuple):
    cells: np.ndarray  # (cell, 3): camera, row, column
    centres_px: np.ndarray
    origins_mm: np.ndarray  # (camera, 3)
    projections: np.ndarray  # (camera, 3, 4), without distortion
    reaches_mm: np.ndarray  # (cell, 3): from the camera to the usual face
    nodes: np.ndarray  # (cell, 4): the relief unknowns around it
    node_shares: np.ndarray

    def subset(self, chosen: np.ndarray) -> Rays:
        per_cell = ("cells", "centres_px", "reaches_mm", "nodes", "node_shares")
        return self._replace(**{name: getattr(self, name)[chosen] for name in per_cell})


@dataclass(frozen=True)
class Relief:
    """A Gaussian belief about this face's shape."""

    mean: np.ndarray
    information: np.ndarray
    flow_seen_px2: float = 0.05  # the flow that it rests on, squared and summed

    @cached_property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.information)

    def is_too_rough_for(self, flow_px2: float) -> bool:
        """Whether a frame with this mean squared flow must fit the relief along with its pose."""
        return flow_px2 > 2 * self.flow_seen_px2

    def gains_from(self, flow_px2: float) -> bool:
        """Whether a step with this mean squared flow is worth an update. At first a small one is."""
        telling_px2 = np.clip(self.flow_seen_px2 / 2, *_TELLING_FLOW_PX2)
        return bool(flow_px2 > telling_px2) and self.flow_seen_px2 < _ENOUGH_FLOW_PX2

    def updated(self, mean: np.ndarray, normal_matrix: np.ndarray, flow_px2: float) -> Self:
        """After one frame, whose `normal_matrix` includes this belief. Its pose is marginalised."""
        pose, shape = slice(POSE_UNKNOWNS), slice(POSE_UNKNOWNS, None)
        coupling = normal_matrix[pose, shape]
        explained = coupling.T @ np.linalg.solve(normal_matrix[pose, pose], coupling)
        return type(self)(mean, normal_matrix[shape, shape] - explained, self.flow_seen_px2 + flow_px2)


def cast_rays(view: RigView, cells: np.ndarray) -> tuple[Rays, Relief]:
    """The rays through `cells` of undistorted pictures, and the belief before any motion is seen."""
    corners = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1]])
    on_grid = cells / [1, _NODE_STEP_CELLS, _NODE_STEP_CELLS]
    around = np.floor(on_grid)[:, None] + corners
    places, nodes = np.unique(around.reshape(-1, 3), axis=0, return_inverse=True)
    rays = Rays(
        cells=cells,
        nodes=nodes.reshape(-1, 4),
        node_shares=(1 - np.abs(around - on_grid[:, None])).prod(2),
        **aim_rays(view, cells),
    )
    blocks = [
        _prior_information(places[places[:, 0] == index, 1:], view.relief_priors[index])
        for index in np.unique(cells[:, 0])
    ]
    if not view.is_metric:  # left free, the scale would drift with the noise
        blocks[0] += (len(blocks[0]) * _MEAN_RELIEF_SPREAD) ** -2
    return rays, Relief(np.zeros(len(places)), block_diag(*blocks))


def aim_rays(view: RigView, cells: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of `Rays` that follow from the cameras and the depths."""
    cameras = view.cameras
    centres_px = cells[:, :0:-1] * CELL_PX + (CELL_PX - 1) / 2
    unproject = np.array([camera.to_rig[:3, :3] @ np.linalg.inv(camera.matrix) for camera in cameras])
    directions = np.einsum("nij,nj->ni", unproject[cells[:, 0]], np.c_[centres_px, np.ones(len(cells))])
    return {
        "centres_px": centres_px,
        "origins_mm": np.array([camera.position_mm for camera in cameras]),
        "projections": np.array([camera.matrix @ camera.from_rig[:3] for camera in cameras]),
        "reaches_mm": directions * view.depth_mm[tuple(cells.T)][:, None],
    }


def _prior_information(nodes: np.ndarray, prior: ReliefPrior) -> np.ndarray:
    apart = _NODE_STEP_CELLS * np.linalg.norm(nodes[:, None] - nodes, axis=-1)
    covariance = sum(sd**2 * (1 + apart / length) * np.exp(-apart / length) for sd, length in prior)
    return np.linalg.inv(covariance)


@kernel
def predict_flow(rays: Rays, motion: np.ndarray, relief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's flow in pixels, and its (2, 7) derivatives: by a further small pose, and by relief."""
    cells, centres_px, origins_mm, projections, reaches_mm, nodes, node_shares = rays
    flow_px, slopes = np.empty((len(cells), 2)), np.empty((len(cells), 2, POSE_UNKNOWNS + 1))
    rows = projections.reshape(-1, 4)
    for cell in range(len(cells)):
        camera, nearness = cells[cell, 0], 1.0
        for corner in range(4):
            nearness += node_shares[cell, corner] * relief[nodes[cell, corner]]
        nearness, reach = max(nearness, 0.3), row(reaches_mm, cell)
        point = transform(motion, add_scaled(row(origins_mm, camera), 1 / nearness, reach))
        ahead = row(rows, 3 * camera + 2)
        depth = max(dot(ahead, point) + rows[3 * camera + 2, 3], 1.0)
        for axis in range(2):
            along = row(rows, 3 * camera + axis)
            pixel = (dot(along, point) + rows[3 * camera + axis, 3]) / depth
            flow_px[cell, axis] = pixel - centres_px[cell, axis]
            by_shift = add_scaled(along, -pixel, ahead)
            by_turn = cross(point, by_shift)
            for i in range(3):
                slopes[cell, axis, i] = by_shift[i] / depth
                slopes[cell, axis, 3 + i] = math.radians(by_turn[i]) / depth
            slopes[cell, axis, 6] = -dot(by_shift, rotate(motion, reach)) / (depth * nearness**2)
    return flow_px, slopes


@kernel
def normal_equations(
    rays: Rays, slopes: np.ndarray, evidence: np.ndarray, weights: np.ndarray, unknowns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Σ w·JᵀHJ and Σ w·Jᵀb over the pose and the relief. `evidence` is Hxx, Hxy, Hyy, bx, by."""
    matrix, vector = np.zeros((unknowns, unknowns)), np.zeros(unknowns)
    places, by_x, by_y = np.arange(10), np.empty(10), np.empty(10)
    for cell in range(len(weights)):
        for i in range(10):
            share = 1.0 if i < POSE_UNKNOWNS else rays.node_shares[cell, i - POSE_UNKNOWNS]
            by_x[i], by_y[i] = (share * slopes[cell, 0, min(i, 6)], share * slopes[cell, 1, min(i, 6)])
        for corner in range(4):
            places[POSE_UNKNOWNS + corner] = POSE_UNKNOWNS + rays.nodes[cell, corner]
        for i in range(10):
            pulled_x, pulled_y, pull = pull_of(evidence, cell, weights[cell], by_x[i], by_y[i])
            vector[places[i]] += pull
            for j in range(10):
                matrix[np.uint64(places[i]), np.uint64(places[j])] += pulled_x * by_x[j] + pulled_y * by_y[j]
    return matrix, vector


@kernel
def pose_normal_equations(
    slopes: np.ndarray, evidence: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pose's part of `normal_equations`, which is all there is once the relief is known."""
    matrix, vector = np.zeros((POSE_UNKNOWNS, POSE_UNKNOWNS)), np.zeros(POSE_UNKNOWNS)
    for cell in range(len(weights)):
        for i in range(POSE_UNKNOWNS):
            pulled_x, pulled_y, pull = pull_of(
                evidence, cell, weights[cell], slopes[cell, 0, i], slopes[cell, 1, i]
            )
            vector[i] += pull
            for j in range(POSE_UNKNOWNS):
                matrix[i, j] += pulled_x * slopes[cell, 0, j] + pulled_y * slopes[cell, 1, j]
    return matrix, vector


@inlined
def pull_of(evidence: np.ndarray, cell: int, weight: float, x: float, y: float) -> tuple[float, float, float]:
    """w·H·s and w·b·s, for one unknown's flow s = (x, y)."""
    return (
        weight * (evidence[cell, 0] * x + evidence[cell, 1] * y),
        weight * (evidence[cell, 1] * x + evidence[cell, 2] * y),
        weight * (evidence[cell, 3] * x + evidence[cell, 4] * y),
    )


def fit_pose_robustly(
    slopes: np.ndarray, misses_px: np.ndarray, confidence: np.ndarray, tolerance_px: float
) -> np.ndarray:
    """Weights that keep the matches which one rigid step explains. The tolerance shrinks to its own."""
    by_pose = np.ascontiguousarray(slopes[..., :POSE_UNKNOWNS].T)  # (unknown, axis, match)
    flat, misses = by_pose.reshape(POSE_UNKNOWNS, -1), misses_px.T.ravel()
    weights, damping = confidence, 0.01 * np.eye(POSE_UNKNOWNS)
    for loosened in (16, 8, 4, 2, 1, 1, 1):
        weighted = (by_pose * weights).reshape(flat.shape)
        step = dposv(weighted @ flat.T + damping, weighted @ misses)[1]
        x2, y2 = np.square(misses - step @ flat).reshape(2, -1)
        weights = confidence / np.square(1 + (x2 + y2) / (loosened * tolerance_px) ** 2)
    return weights

"""∇·σE = 0, with E = −∂A/∂t − ∇φ and no current through the surface.

φ stands at the corners of voxels, and E along their edges. Lengths are in mm, so φ is in mV.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import polar

from headforge.compiled import inlined, kernel
from headforge.geometry.volume import Volume, grid_affine
from headforge.kernels.columns import place, take, zero_columns
from headforge.kernels.lanes import WIDTH, Real
from headforge.kernels.vectors import row, subtract
from headforge.measures.frames import rigid_matrix, transform_points
from headforge.physics.potential.induction import Inductor
from headforge.physics.potential.multigrid import TOLERANCE, Network

_CHUNK_POINTS = 10_000  # whose stencils stay in cache


class Edges(NamedTuple):
    """Edge 3n + a leaves node n along axis a. An absent one conducts nothing, and ends at its start."""

    ends: np.ndarray
    conductances: np.ndarray
    lengths_mm: np.ndarray  # by axis


class Conductor:
    def __init__(self, conductivity_s_m: Volume, spacing_mm: float | np.ndarray) -> None:
        """Its grid keeps the volume's axes. At the volume's own spacing, it keeps its voxels too."""
        body = conductivity_s_m.cropped(conductivity_s_m.values > 0)
        self.spacing_mm = np.broadcast_to(spacing_mm, 3).astype(float)
        self.axes = polar(body.affine[:3, :3] / body.spacing_mm)[0]
        # Its own frame has the grid's axes, and its origin at the first node.
        corners_mm = transform_points(body.affine, np.indices((2, 2, 2)).reshape(3, -1).T * body.shape - 0.5)
        self.to_world = rigid_matrix(self.axes, self.axes @ (corners_mm @ self.axes).min(0))
        own = np.allclose(body.affine[:3, :3], self.axes * self.spacing_mm, atol=1e-4)
        parts = 1 if own else 2
        cells = np.ceil(np.ptp(corners_mm @ self.axes, axis=0) / self.spacing_mm - 1e-2).astype(int)
        step_mm = self.spacing_mm / parts
        fine = body.nearest_on(self.to_world @ grid_affine(step_mm, step_mm / 2), (parts * cells).tolist())
        self._numbers, cells_of, self.edges = _edges_of(fine.values, parts, self.spacing_mm)
        self.nodes_mm = np.multiply(cells_of, self.spacing_mm, dtype=np.float32, order="C")
        self.network = Network(self.conductances(), cells_of)

    def conductances(self) -> sparse.csr_array:
        """Between each two nodes."""
        # A node's neighbours along z, y and x have rising numbers, which spares sorting its row.
        ends, values = (one.reshape(-1, 3)[:, ::-1].ravel() for one in self.edges[:2])
        starts = np.arange(0, len(ends) + 1, 3, dtype=np.int32)
        upwards = sparse.csr_array((values, ends.view(np.int32), starts), (len(self.nodes_mm),) * 2)
        upwards.eliminate_zeros()
        return upwards + upwards.T

    def induce(self, inductor: Inductor, placements: np.ndarray, tolerance: float = TOLERANCE) -> Solution:
        """At 1 A/µs, for up to WIDTH `matsimnibs` matrices at once."""
        assert 0 < len(placements) <= WIDTH
        count = len(self.nodes_mm)
        primary, injected = zero_columns(3 * count, len(placements)), zero_columns(count, len(placements))
        to_coils = np.linalg.inv(placements) @ self.to_world
        inductor.fill(to_coils, self.nodes_mm, primary.reshape(count, 3, -1))
        _inject(self.edges, primary, injected)
        potential = self.network.solve(injected, tolerance)
        return Solution(self, primary.reshape(3 * count, -1), potential.reshape(count, -1))

    def stencils(self, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(point, axis, 8): the edges around each point, and their weights in its field."""
        own_mm = transform_points(np.linalg.inv(self.to_world), points_mm)
        return _stencils(self._numbers, self.edges.conductances, own_mm / self.spacing_mm)


@dataclass(frozen=True)
class Solution:
    conductor: Conductor
    primary: np.ndarray  # (3 × node, lane)
    potential: np.ndarray  # (node, lane)

    def field_v_m(self, points_mm: np.ndarray, lane: int = 0) -> np.ndarray:
        """At (..., 3) points, in the world's axes. Where nothing conducts, it is zero."""
        flat_mm, own = points_mm.reshape(-1, 3), (self.primary[:, lane], self.potential[:, lane])
        parts = [
            _sum_edge_fields(self.conductor.edges, *own, *self.conductor.stencils(part_mm))
            for part_mm in np.array_split(flat_mm, len(flat_mm) // _CHUNK_POINTS + 1)
        ]
        return (np.concatenate(parts) @ self.conductor.axes.T.astype(np.float32)).reshape(points_mm.shape)


def _edges_of(fine: np.ndarray, parts: int, spacing_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray, Edges]:
    """An edge has the mean conductivity of the box around it."""
    grid = np.zeros((*(np.array(fine.shape) // parts + 1), 3), np.float32)
    _add_to_edges(fine, parts, (spacing_mm.prod() / spacing_mm**2 / (4 * parts)).astype(np.float32), grid)
    leaving = [grid[..., axis] > 0 for axis in range(3)]
    used = np.any([starts | np.roll(starts, 1, axis) for axis, starts in enumerate(leaving)], 0)
    numbers = np.full(used.shape, -1, np.int32)
    numbers[used] = own = np.arange(used.sum(), dtype=np.int32)
    conductances = grid.reshape(-1, 3).compress(used.ravel(), 0)
    ends = np.stack([np.roll(numbers, -1, axis)[used] for axis in range(3)], 1)
    ends = np.where(conductances > 0, ends, own[:, None]).view(np.uint32)
    edges = Edges(ends.ravel(), conductances.ravel(), spacing_mm.astype(np.float32))
    return numbers, np.argwhere(used).astype(np.int16), edges


@kernel
def _add_to_edges(fine: np.ndarray, parts: int, factors: np.ndarray, grid: np.ndarray) -> None:
    """A whole voxel lies beside four edges along each axis, and an eighth of one beside the nearest."""
    for i, j, k in np.ndindex(fine.shape):
        if fine[i, j, k] > 0:
            for one in range(parts - 1, 2):
                for other in range(parts - 1, 2):
                    x, y, z = i >> (parts - 1), j >> (parts - 1), k >> (parts - 1)
                    near_i, near_j = (i + one) >> (parts - 1), (j + one) >> (parts - 1)
                    far_j, far_k = (j + other) >> (parts - 1), (k + other) >> (parts - 1)
                    grid[x, near_j, far_k, 0] += factors[0] * fine[i, j, k]
                    grid[near_i, y, far_k, 1] += factors[1] * fine[i, j, k]
                    grid[near_i, far_j, z, 2] += factors[2] * fine[i, j, k]


@inlined
def _primary_along(edges: Edges, primary: np.ndarray, edge: int) -> Real:
    return np.float32(0.5) * (take(primary, edge) + take(primary, 3 * edges.ends[edge] + edge % 3))


@inlined
def carry(edges: Edges, edge: int, current: Real, injected: np.ndarray) -> None:
    place(injected, edge // 3, take(injected, edge // 3) - current)
    place(injected, edges.ends[edge], take(injected, edges.ends[edge]) + current)


@kernel
def _inject(edges: Edges, primary: np.ndarray, injected: np.ndarray) -> None:
    """The current that the primary field alone would bring to each node."""
    for edge in range(len(edges.ends)):
        current = edges.conductances[edge] * edges.lengths_mm[edge % 3] * _primary_along(edges, primary, edge)
        carry(edges, edge, current, injected)


@kernel
def _sum_edge_fields(
    edges: Edges, primary: np.ndarray, potential: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    sums = np.zeros(chosen.shape[:2], np.float32)
    for point, axis in np.ndindex(sums.shape):
        for side in range(8):
            if weights[point, axis, side] == 0:
                break
            edge = chosen[point, axis, side]
            secondary = (potential[edge // 3] - potential[edges.ends[edge]]) / edges.lengths_mm[axis]
            field = _primary_along(edges, primary, edge) + secondary
            sums[point, axis] += weights[point, axis, side] * field
    return sums


@kernel
def _stencils(
    numbers: np.ndarray, conductances: np.ndarray, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Trilinear between the middles of the edges that conduct."""
    chosen, weights = np.zeros((len(indices), 3, 8), np.int32), np.zeros((len(indices), 3, 8), np.float32)
    for point, axis in np.ndindex(chosen.shape[:2]):
        x, y, z = subtract(row(indices, point), (0.5 * (axis == 0), 0.5 * (axis == 1), 0.5 * (axis == 2)))
        first_i, first_j, first_k, count, total = math.floor(x), math.floor(y), math.floor(z), 0, 0.0
        for i in range(max(first_i, 0), min(first_i + 2, numbers.shape[0])):
            for j in range(max(first_j, 0), min(first_j + 2, numbers.shape[1])):
                for k in range(max(first_k, 0), min(first_k + 2, numbers.shape[2])):
                    edge = 3 * numbers[i, j, k] + axis
                    weight = (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k))
                    if weight > 1e-4 and edge >= 0 and conductances[edge] > 0:
                        chosen[point, axis, count], weights[point, axis, count] = edge, weight
                        count, total = count + 1, total + weight
        for side in range(count):
            weights[point, axis, side] /= total
    return chosen, weights

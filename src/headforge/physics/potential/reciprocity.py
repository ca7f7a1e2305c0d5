"""The mean field in a region under any number of placements, from one solve for each of its components.

A current source in the region drives currents J through the head. The region's field is then Σ J · primary.
"""

from dataclasses import dataclass

import numpy as np

from headforge.compiled import kernel
from headforge.kernels.columns import place, take, zero_columns
from headforge.kernels.lanes import WIDTH
from headforge.physics.potential.conductor import Conductor, Edges, carry
from headforge.physics.potential.induction import Inductor

# Currents are gathered onto coarser grids: the spacing, and how far from the region it is used.
_SHELLS_MM = ((3.0, 12.0), (6.0, 40.0), (12.0, 80.0), (20.0, np.inf))
_AT_ONCE = 16
_TOLERANCE = 1e-4  # a source's energy is nearly all in the region, and the far currents matter too


@dataclass(frozen=True)
class Sensor:
    to_world: np.ndarray
    places_mm: np.ndarray
    currents: np.ndarray  # (3 × place, probe)

    def readings_v_m(self, inductor: Inductor, placements: np.ndarray) -> np.ndarray:
        """(placement, probe)."""
        to_coils, readings = np.linalg.inv(placements) @ self.to_world, []
        for first in range(0, len(placements), _AT_ONCE):
            own = to_coils[first : first + _AT_ONCE]
            fields = np.empty((len(self.places_mm), 3, len(own)), np.float32)
            inductor.fill(own, self.places_mm, fields)
            readings.append(fields.reshape(-1, len(own)).T @ self.currents)
        return np.concatenate(readings)


def build_sensor(conductor: Conductor, points_mm: np.ndarray, probes: np.ndarray) -> Sensor:
    """Up to WIDTH `probes`, as (probe, point, 3). Each reads Σ its weights · the field at the points."""
    edges, (chosen, weights) = conductor.edges, conductor.stencils(points_mm)
    sources = zero_columns(len(edges.ends), WIDTH)
    for lane, probe in enumerate(probes @ conductor.axes):
        sources[:, lane] = np.bincount(chosen.ravel(), (weights * probe[..., None]).ravel(), len(sources))
    injected = zero_columns(len(conductor.nodes_mm), WIDTH)
    _inject(edges, sources, injected)
    potential = conductor.network.solve(injected, _TOLERANCE)

    region_mm = conductor.nodes_mm[np.unique(chosen[weights > 0] // 3)]
    beyond_mm = conductor.nodes_mm - conductor.nodes_mm.clip(region_mm.min(0), region_mm.max(0))
    shells = np.searchsorted([reach for _, reach in _SHELLS_MM], np.linalg.norm(beyond_mm, axis=1))
    places_mm, currents = [], []
    for shell, (step_mm, _) in enumerate(_SHELLS_MM):
        shape = tuple((conductor.nodes_mm.max(0) // step_mm).astype(int) + 3)
        grid = np.zeros((*shape, 3, WIDTH), np.float32)
        nodes = np.flatnonzero(shells == shell)
        _gather(edges, sources, potential, nodes, conductor.nodes_mm, step_mm, shape, grid.reshape(-1, WIDTH))
        places_mm.append(step_mm * np.argwhere(used := grid.any((3, 4))))
        currents.append(grid[used].reshape(-1, WIDTH)[:, : len(probes)])
    return Sensor(conductor.to_world, np.concatenate(places_mm, dtype=np.float32), np.concatenate(currents))


@kernel
def _inject(edges: Edges, sources: np.ndarray, injected: np.ndarray) -> None:
    for edge in range(len(edges.ends)):
        carry(edges, edge, take(sources, edge) / edges.lengths_mm[edge % 3], injected)


@kernel
def _gather(
    edges: Edges,
    sources: np.ndarray,
    potential: np.ndarray,
    nodes: np.ndarray,
    nodes_mm: np.ndarray,
    step_mm: float,
    shape: tuple[int, int, int],
    grid: np.ndarray,
) -> None:
    """Share each edge's current × length among the eight grid points around its middle."""
    for node in nodes:
        for axis in range(3):
            edge, length_mm = 3 * node + axis, edges.lengths_mm[axis]
            drop = take(potential, node) - take(potential, edges.ends[edge])
            moment = take(sources, edge) + edges.conductances[edge] * length_mm * drop
            x = (nodes_mm[node, 0] + (axis == 0) * length_mm / 2) / step_mm
            y = (nodes_mm[node, 1] + (axis == 1) * length_mm / 2) / step_mm
            z = (nodes_mm[node, 2] + (axis == 2) * length_mm / 2) / step_mm
            for i in range(int(x), int(x) + 2):
                for j in range(int(y), int(y) + 2):
                    for k in range(int(z), int(z) + 2):
                        at = 3 * ((i * shape[1] + j) * shape[2] + k) + axis
                        weight = (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k))
                        place(grid, at, take(grid, at) + weight * moment)

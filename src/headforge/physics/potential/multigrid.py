"""Kirchhoff's law on a network of conductances, by conjugate gradients with aggregation multigrid.

Nodes merge only along strong links, so that no coarse node bridges the skull.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from headforge.compiled import kernel
from headforge.interrupts import stop_if_interrupted
from headforge.kernels.columns import place, take, zero_columns
from headforge.kernels.denormals import flush_denormals, restore_mode

TOLERANCE = 1e-3  # of the error's energy norm, against the solution's
_STRONG = 0.25  # of a node's strongest link
_OVERCORRECTION = 1.5  # constant aggregates are too stiff
_MOST_ITERATIONS, _COARSEST_NODES, _MOST_LEVELS = 300, 50, 12
_SUM_ROWS = 2048  # float32 sums no more than these at a time


class Links(NamedTuple):
    """Both ends' views of each link, as sparse rows."""

    starts: np.ndarray
    middles: np.ndarray  # where each row's higher neighbours begin
    others: np.ndarray
    conductances: np.ndarray
    inverse_totals: np.ndarray


@dataclass(frozen=True)
class _Level:
    links: Links
    parents: np.ndarray  # each node's aggregate; empty on the coarsest level


class Network:
    def __init__(self, conductances: sparse.csr_array, cells: np.ndarray) -> None:
        """`conductances` is symmetric, with an empty diagonal. `cells` has each node's grid index."""
        self._levels: list[_Level] = []
        while True:
            links = _links_of(conductances)
            if len(cells) <= _COARSEST_NODES or len(self._levels) == _MOST_LEVELS:
                self._levels.append(_Level(links, np.zeros(0, np.uint32)))
                return
            cells = cells // 2
            leaders = _aggregate(links, np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1))
            leads = leaders == np.arange(len(leaders))
            parents, cells = (np.cumsum(leads) - 1)[leaders].astype(np.uint32), cells[leads]
            self._levels.append(_Level(links, parents))
            conductances = _merged(conductances, parents, len(cells))

    def solve(self, injected: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
        """The potentials, up to a constant, for currents that sum to zero. `injected` is used up."""
        problems, links = 1 if injected.ndim == 1 else injected.shape[1], self._levels[0].links
        work = [
            [zero_columns(len(level.links.middles), problems) for _ in range(4)] for level in self._levels
        ]
        residual, (potential, direction, image, corrected) = injected, work[0]
        product = first = np.zeros(0)
        for iteration in range(_MOST_ITERATIONS):
            stop_if_interrupted()
            self._cycle(0, residual, corrected, work)
            before, product = product, _dot(residual, corrected)
            first = first if iteration else product
            if np.all(product <= tolerance**2 * first):
                return potential
            _scale_and_add(direction, _ratio(product, before if iteration else 0 * product), corrected)
            _apply(links, direction, image)
            step = _ratio(product * (product > 1e-11 * first), _dot(direction, image))
            _advance(potential, residual, step, direction, image)
        raise ArithmeticError("The potential did not converge.")

    def _cycle(
        self, depth: int, injected: np.ndarray, potential: np.ndarray, work: list[list[np.ndarray]]
    ) -> None:
        """A symmetric W-cycle, from zero."""
        level = self._levels[depth]
        _sweep_up(level.links, injected, potential)
        if len(level.parents):
            coarse, correction, left, more = work[depth + 1]
            _restrict(level.links, potential, level.parents, coarse)
            self._cycle(depth + 1, coarse, correction, work)
            if depth % 2 == 0 or depth == 1:
                _apply(self._levels[depth + 1].links, correction, left)
                self._cycle(depth + 1, np.subtract(coarse, left, out=left), more, work)
                correction += more
            _prolong(correction, level.parents, np.float32(_OVERCORRECTION), potential)
        _sweep_down(level.links, injected, potential)


def _merged(conductances: sparse.csr_array, parents: np.ndarray, count: int) -> sparse.csr_array:
    """Between the aggregates: PᵀGP without its diagonal."""
    nodes, parents = len(parents), parents.view(np.int32)
    members = sparse.csc_array(
        (np.ones(nodes, np.float32), parents, np.arange(nodes + 1, dtype=np.int32)), (count, nodes)
    )
    to_aggregates = sparse.csr_array(
        (conductances.data, parents[conductances.indices], conductances.indptr), (nodes, count)
    )
    merged = members.tocsr() @ to_aggregates
    return merged - sparse.diags_array(merged.diagonal())


def _links_of(matrix: sparse.csr_array) -> Links:
    matrix.sum_duplicates()
    starts, others = (np.asarray(one, np.int32).view(np.uint32) for one in (matrix.indptr, matrix.indices))
    totals = matrix @ np.ones(matrix.shape[1])
    inverse = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0).astype(np.float32)
    return Links(starts, _middles(starts, others), others, np.asarray(matrix.data, np.float32), inverse)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A lane that is empty, or solved to round-off, stands still."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0).astype(np.float32)


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """One row of columns."""
    sums = np.zeros((-(-len(one) // _SUM_ROWS), *one.shape[1:]), np.float32)
    _partial_dots(one, other, sums)
    return sums.sum(0, dtype=float, keepdims=True)


@kernel
def _middles(starts: np.ndarray, others: np.ndarray) -> np.ndarray:
    middles = starts[:-1].copy()
    for node in range(len(middles)):
        for link in range(starts[node], starts[node + 1]):
            middles[node] += others[link] < node
    return middles


@kernel
def _aggregate(links: Links, blocks: np.ndarray) -> np.ndarray:
    """Each node's leader: one of those in its block that strong links join it to."""
    starts, _, others, conductances, _ = links
    strongest, leaders = np.zeros(len(blocks), np.float32), np.full(len(blocks), -1)
    for node in range(len(blocks)):
        for link in range(starts[node], starts[node + 1]):
            strongest[node] = max(strongest[node], conductances[link])
    members, alone = np.empty(len(blocks), np.int64), np.zeros(len(blocks), np.bool_)
    for leader in range(len(blocks)):
        if leaders[leader] >= 0:
            continue
        leaders[leader], members[0], visited, count = leader, leader, 0, 1
        while visited < count:
            node, visited = members[visited], visited + 1
            for link in range(starts[node], starts[node + 1]):
                other = others[link]
                strong = conductances[link] >= _STRONG * max(strongest[node], strongest[other])
                if strong and leaders[other] < 0 and blocks[other] == blocks[leader]:
                    leaders[other], members[count], count = leader, other, count + 1
        alone[leader] = count == 1
    for node in range(len(blocks)):  # one that is alone follows a neighbour, and so joins no two aggregates
        for link in range(starts[node], starts[node + 1] if alone[node] else starts[node]):
            if conductances[link] >= 0.7 * strongest[node] and not alone[others[link]]:
                leaders[node] = leaders[others[link]]
    return leaders


@kernel
def _sweep_up(links: Links, injected: np.ndarray, potential: np.ndarray) -> None:
    """Gauss–Seidel from zero."""
    starts, middles, others, conductances, inverse_totals = links
    mode = flush_denormals()
    for node in range(len(middles)):
        inflow = take(injected, node)
        for link in range(starts[node], middles[node]):
            inflow += conductances[link] * take(potential, others[link])
        place(potential, node, inverse_totals[node] * inflow)
    restore_mode(mode)


@kernel
def _sweep_down(links: Links, injected: np.ndarray, potential: np.ndarray) -> None:
    starts, middles, others, conductances, inverse_totals = links
    mode = flush_denormals()
    for node in range(len(middles) - 1, -1, -1):
        inflow = take(injected, node)
        for link in range(starts[node], starts[node + 1]):
            inflow += conductances[link] * take(potential, others[link])
        place(potential, node, inverse_totals[node] * inflow)
    restore_mode(mode)


@kernel
def _restrict(links: Links, potential: np.ndarray, parents: np.ndarray, coarse: np.ndarray) -> None:
    """After `_sweep_up`, a node's residual is what its higher neighbours have since sent it."""
    starts, middles, others, conductances, _ = links
    coarse[:] = 0
    for node in range(len(parents)):
        inflow = take(coarse, parents[node])
        for link in range(middles[node], starts[node + 1]):
            inflow += conductances[link] * take(potential, others[link])
        place(coarse, parents[node], inflow)


@kernel
def _prolong(coarse: np.ndarray, parents: np.ndarray, factor: float, potential: np.ndarray) -> None:
    for node in range(len(parents)):
        place(potential, node, take(potential, node) + factor * take(coarse, parents[node]))


@kernel
def _apply(links: Links, potential: np.ndarray, outflow: np.ndarray) -> None:
    starts, _, others, conductances, _ = links
    for node in range(len(potential)):
        own = take(potential, node)
        total = own - own
        for link in range(starts[node], starts[node + 1]):
            total += conductances[link] * (own - take(potential, others[link]))
        place(outflow, node, total)


@kernel
def _partial_dots(one: np.ndarray, other: np.ndarray, sums: np.ndarray) -> None:
    for block in range(len(sums)):
        total = take(sums, block)
        for node in range(block * _SUM_ROWS, min((block + 1) * _SUM_ROWS, len(one))):
            total += take(one, node) * take(other, node)
        place(sums, block, total)


@kernel
def _scale_and_add(vector: np.ndarray, factor: np.ndarray, other: np.ndarray) -> None:
    for node in range(len(vector)):
        place(vector, node, take(factor, 0) * take(vector, node) + take(other, node))


@kernel
def _advance(
    potential: np.ndarray, residual: np.ndarray, step: np.ndarray, direction: np.ndarray, image: np.ndarray
) -> None:
    for node in range(len(potential)):
        place(potential, node, take(potential, node) + take(step, 0) * take(direction, node))
        place(residual, node, take(residual, node) - take(step, 0) * take(image, node))

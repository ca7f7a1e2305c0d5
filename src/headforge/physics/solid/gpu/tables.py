"""A body as the tables that the GPU's kernels read.

Each table has a column for each element, spring or node, so that neighbouring threads read neighbouring
addresses. Only the nodes that can move are numbered. All fixed nodes share the number after the last,
whose displacement stays zero.
"""

from typing import NamedTuple

import numpy as np

from headforge.kernels.lanes import WIDTH
from headforge.kernels.voxels import CORNERS
from headforge.physics.solid.layout import slots
from headforge.physics.solid.solver import Solver

_ALIGNMENT = 32  # float32 values in a GPU's cache line
# An element's corners as `modes_of_faces` takes them: x changes slowest, then z, and y fastest.
_FACE_ORDER = np.lexsort((CORNERS[:, 1], CORNERS[:, 2], CORNERS[:, 0]))


class Tables(NamedTuple):
    """What all impacts on one body share.

    Elements and springs write the forces that they put on their nodes into numbered slots, and each node
    adds up its own. That needs no atomic addition, so the sums are the same in every run.

    Attributes
    ----------
    corners
        Each element's nodes; shape (8, element).
    elements
        Each element's constants, in the order and the units of `Layout.elements`.
    springs
        Each spring's axis and its two nodes; shape (3, spring).
    spring_rates
        Their stiffness, in Pa per element edge; shape (spring,).
    nodes
        Each moving node's constants, in the order and the units of `Layout.nodes`.
    node_slots
        The slots of the forces on each moving node, padded with a slot that stays zero; shape (slot, node).
    watched
        The nodes whose displacement is recorded.
    """

    corners: np.ndarray
    elements: np.ndarray
    springs: np.ndarray
    spring_rates: np.ndarray
    nodes: np.ndarray
    node_slots: np.ndarray
    watched: np.ndarray


def aligned(count: int) -> int:
    """The least row length that holds `count` float32 values and ends on a cache line.

    Parameters
    ----------
    count
        How many values the row holds.
    """
    return count + -count % _ALIGNMENT


def tabulate(solver: Solver) -> Tables:
    """Rearrange a CPU solver's constants for the GPU, so that both work from the same numbers.

    The slots are a row of `aligned(elements)` for each of the eight corners, then one for each spring's
    first end, then one for each spring's second end, and last the one that stays zero.

    Parameters
    ----------
    solver
        The solver whose body, loads and watched nodes are taken.

    Returns
    -------
    Tables
        Arrays in the host's memory.
    """
    body = solver.body
    mesh = body.mesh
    moving = np.flatnonzero(body.free.any(0))
    fixed = len(moving)
    numbers = np.full(len(mesh.nodes), fixed, np.uint32)
    numbers[moving] = np.arange(len(moving))

    corners = numbers[mesh.connectivity[:, _FACE_ORDER].T]
    spring_ends = numbers[body.springs[:, 1:].T]
    padding = aligned(len(mesh.elements)) - len(mesh.elements)
    corner_owners = np.pad(corners, ((0, 0), (0, padding)), constant_values=fixed)
    owners = np.concatenate([corner_owners.ravel(), spring_ends.ravel()])
    return Tables(
        corners=np.ascontiguousarray(corners),
        elements=_columns(solver, solver.layout.elements, mesh.elements),
        springs=np.ascontiguousarray(np.vstack([body.springs[:, 0], spring_ends]), np.uint32),
        spring_rates=solver.layout.spring_rates,
        nodes=_columns(solver, solver.layout.nodes, mesh.nodes[moving]),
        node_slots=_slots_by_node(owners, len(moving)),
        watched=numbers[np.searchsorted(mesh.nodes, solver.watched)],
    )


def _columns(solver: Solver, blocks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The (quantity, place) values that the CPU keeps in blocks of lanes."""
    block_size = blocks.shape[1]
    quantities = np.arange(0, block_size, WIDTH)
    return blocks.ravel()[quantities[:, None] + slots(solver.layout, places, block_size)]


def _slots_by_node(owners: np.ndarray, nodes: int) -> np.ndarray:
    """Invert `owners`, which gives the node that each slot's force acts on."""
    used = np.flatnonzero(owners < nodes)
    by_node = used[np.argsort(owners[used], kind="stable")]
    node = owners[by_node]
    rank = np.arange(len(node)) - np.searchsorted(node, node)
    table = np.full((rank.max(initial=0) + 1, nodes), len(owners), np.uint32)
    table[rank, node] = by_node
    return table

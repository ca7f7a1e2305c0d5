"""A mesh of equal cubes, and its layout in memory for kernels that take a row of them as lanes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from headforge.compiled import inlined
from headforge.kernels.lanes import WIDTH, load, store

CORNERS = np.array(list(product((0, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class VoxelMesh:
    """Elements and nodes are numbered with x fastest and z slowest, as NIfTI stores them."""

    mask: np.ndarray  # (x, y, z): which voxels are elements
    voxel_mm: float
    corner_mm: np.ndarray  # where the grid's first node is

    @cached_property
    def node_mask(self) -> np.ndarray:
        return around_nodes(self.mask).any(0)

    @cached_property
    def strides(self) -> tuple[int, int, int]:
        """In a flat field: to the next y, the next z and the next component. Lanes never leave a row."""
        x, y, z = np.add(self.mask.shape, [2 + WIDTH, 2, 2]).tolist()
        return x, x * y, x * y * z

    @cached_property
    def elements(self) -> np.ndarray:
        """Each one's lowest corner in a flat field."""
        return self.flat(voxels_of(self.mask))

    @cached_property
    def nodes(self) -> np.ndarray:
        return self.flat(voxels_of(self.node_mask))

    @cached_property
    def nodes_mm(self) -> np.ndarray:
        return self.corner_mm + self.voxel_mm * voxels_of(self.node_mask)

    @cached_property
    def centres_mm(self) -> np.ndarray:
        return self.corner_mm + self.voxel_mm * (voxels_of(self.mask) + 0.5)

    @cached_property
    def connectivity(self) -> np.ndarray:
        """(element, 8) nodes, in the order of CORNERS."""
        return np.searchsorted(self.nodes, self.flat(voxels_of(self.mask)[:, None] + CORNERS))

    @cached_property
    def element_runs(self) -> np.ndarray:
        return runs_of(self.elements)

    @cached_property
    def node_runs(self) -> np.ndarray:
        return runs_of(self.nodes)

    @cached_property
    def blocks(self) -> np.ndarray:
        return self.blocks_through(self.elements)

    def flat(self, voxels: np.ndarray) -> np.ndarray:
        """A spare place comes before each row."""
        return 1 + voxels @ [1, *self.strides[:2]]

    def blocks_through(self, places: np.ndarray) -> np.ndarray:
        """Where, in a flat field, the blocks of WIDTH lanes start that cover these sorted places."""
        firsts = np.flatnonzero(np.diff(places // self.strides[0], prepend=-1))
        rows = zip(places[firsts], places[np.roll(firsts, -1) - 1] + 1, strict=True)
        return np.concatenate([np.arange(start, stop, WIDTH) for start, stop in rows])

    def affine(self, *, of_nodes: bool = False) -> np.ndarray:
        """From an index of `volume` to millimetres."""
        matrix = np.diag([*[self.voxel_mm] * 3, 1.0])
        matrix[:3, 3] = self.corner_mm + (0 if of_nodes else self.voxel_mm / 2)
        return matrix

    def volume(self, values: np.ndarray, *, of_nodes: bool = False, outside: float = 0) -> np.ndarray:
        """(..., element) values as (x, y, z, ...) with the leading axes reversed."""
        mask = self.node_mask if of_nodes else self.mask
        volume = np.full((*values.shape[:-1], *mask.T.shape), outside, values.dtype)
        volume[..., mask.T] = values
        return volume.T


def runs_of(places: np.ndarray) -> np.ndarray:
    """(run, 3): where consecutive places start in their list and in the flat field, and how many they are."""
    firsts = np.flatnonzero(np.diff(places, prepend=-2) != 1)
    return np.stack([firsts, places[firsts], np.diff(firsts, append=len(places))], 1)


@inlined
def onto_field(values: np.ndarray, runs: np.ndarray, field: np.ndarray) -> None:
    for run in range(len(runs)):
        _copy(values, runs[run, 0], field, runs[run, 1], runs[run, 2], 1.0)


@inlined
def from_field(field: np.ndarray, runs: np.ndarray, values: np.ndarray, factor: float) -> None:
    for run in range(len(runs)):
        _copy(field, runs[run, 1], values, runs[run, 0], runs[run, 2], factor)


@inlined
def _copy(source: np.ndarray, start: int, target: np.ndarray, to: int, count: int, factor: float) -> None:
    if count < WIDTH:
        for offset in range(count):
            target[to + offset] = factor * source[start + offset]
        return
    for first in range(0, count, WIDTH):
        offset = min(first, count - WIDTH)  # the last lanes overlap those before
        store(target, to + offset, factor * load(source, start + offset))


def voxels_of(mask: np.ndarray) -> np.ndarray:
    return np.argwhere(mask.T)[:, ::-1]


def values_in(volume: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The inverse of `VoxelMesh.volume`."""
    return volume.T[..., mask.T]


def around_nodes(volume: np.ndarray) -> np.ndarray:
    """(8, x + 1, y + 1, z + 1): the voxels that touch each node; zero beyond the grid."""
    return np.array([np.pad(volume, np.stack([corner, 1 - corner], 1)) for corner in CORNERS])

"""A few hundred displacement patterns that carry nearly all of the brain's strain.

They come from a proper orthogonal decomposition in the norm of the displacement's gradient, so an
error in their coefficients is an error in strain. In a symmetric head each is even or odd under the
mirror, and half the brain is enough to store and multiply.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse

from headforge.compiled import kernel
from headforge.jobs.threads import map_threads
from headforge.kernels.voxels import CORNERS, values_in
from headforge.measures.strain import principal_strain
from headforge.studies.brain.grid import Arrays, BrainGrid

_LENGTH_MM = 40.0  # a displacement of this size weighs as much as a unit strain
_NOISE_SHARE = 1e-7  # of the largest eigenvalue: float32 resolves no less
_CHUNK, _FRAMES_IN_CACHE = 256, 8


class Halves:
    """Splits flat (3 × node) fields into their even and odd parts, on the nodes with y ≥ 0.

    In a head with no symmetry, all of a field is even.
    """

    def __init__(self, grid: BrainGrid) -> None:
        mesh = self.mesh = grid.mesh
        count = len(mesh.nodes)
        own = images = np.arange(count)
        if grid.symmetric:
            images = values_in(mesh.volume(own, of_nodes=True)[:, ::-1], mesh.node_mask)
            own = own[own >= images]
        offsets = count * np.arange(3)[:, None]
        self._own, self._images = (
            (nodes + offsets).ravel().astype(np.uint32) for nodes in (own, images[own])
        )
        self._signs = np.repeat(np.array([1, -1 if grid.symmetric else 1, 1], np.float32), len(own))
        self.size, self._whole_size = len(self._own), 3 * count

    def split(self, fields: np.ndarray) -> np.ndarray:
        """(2, field, size) from (field, 3, node)."""
        parts = np.empty((2, len(fields), self.size), np.float32)  # numpy asks for huge pages; numba does not
        _split(fields.reshape(len(fields), -1), self._own, self._images, self._signs, parts)
        return parts

    def join(self, even: np.ndarray, odd: np.ndarray) -> np.ndarray:
        whole = np.empty((len(even), self._whole_size), np.float32)
        _join(even, odd, self._own, self._images, self._signs, whole)
        return whole.reshape(len(even), 3, -1)

    def weigh(self, parts: np.ndarray, odd: bool, *, by_strain: bool = True) -> np.ndarray:
        """W·part, such that a·W·b is the mean over the brain of ∇a : ∇b, or else of a·b / 3."""
        if not len(parts):
            return parts
        nothing = np.zeros_like(parts)
        whole = self.join(nothing, parts) if odd else self.join(parts, nothing)
        if by_strain:
            whole = (self._strain_norm @ whole.reshape(-1, whole.shape[2]).T).T.reshape(whole.shape)
        else:
            whole /= self._whole_size
        return self.split(np.ascontiguousarray(whole))[int(odd)] * np.float32(1 + (self._own != self._images))

    @cached_property
    def _strain_norm(self) -> sparse.csr_array:
        mesh, slopes = self.mesh, (2 * CORNERS - 1) / (4 * self.mesh.voxel_mm)
        element = (slopes @ slopes.T + np.eye(8) / (8 * _LENGTH_MM**2)) / len(mesh.elements)
        places = np.repeat(mesh.connectivity, 8), np.tile(mesh.connectivity, 8).ravel()
        return sparse.csr_array((np.tile(np.float32(element).ravel(), len(mesh.elements)), places))


@dataclass(frozen=True, eq=False)
class Basis:
    halves: Halves
    modes: np.ndarray  # (mode, halves.size): the even ones, then the odd ones
    evens: int

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Halves(BrainGrid.from_arrays(arrays)), arrays["modes"], int((arrays["parity"] > 0).sum()))

    @classmethod
    def empty(cls, grid: BrainGrid) -> Self:
        halves = Halves(grid)
        return cls(halves, np.zeros((0, halves.size), np.float32), 0)

    def to_arrays(self) -> Arrays:
        return {"modes": self.modes, "parity": self.parity}

    @property
    def parity(self) -> np.ndarray:
        """What the mirror multiplies each coefficient by."""
        return np.where(np.arange(len(self.modes)) < self.evens, np.float32(1), np.float32(-1))

    def project(self, displacement_mm: np.ndarray) -> np.ndarray:
        """(frame, mode) coefficients of (frame, 3, node) displacements."""
        parts = zip(self.halves.split(displacement_mm), self._duals, strict=True)
        return np.hstack([part @ dual.T for part, dual in parts])

    def expand(self, coefficients: np.ndarray) -> np.ndarray:
        parts = zip(np.hsplit(coefficients.astype(np.float32), [self.evens]), self._by_parity, strict=True)
        return self.halves.join(*(part @ modes for part, modes in parts))

    def strain(self, coefficients: np.ndarray) -> np.ndarray:
        """(frame, element) MPS, on all cores, without ever holding all the displacements."""
        parts = np.hsplit(coefficients.astype(np.float32), [self.evens])
        even, odd = map_threads(lambda parity: parts[parity] @ self._by_parity[parity], range(2))
        strain = np.empty((len(coefficients), len(self.halves.mesh.elements)), np.float32)

        def fill(first: int) -> None:
            frames = slice(first, first + _FRAMES_IN_CACHE)
            principal_strain(self.halves.mesh, self.halves.join(even[frames], odd[frames]), strain[frames])

        list(map_threads(fill, range(0, len(strain), _FRAMES_IN_CACHE)))
        return strain

    def displacement_gram_mm2(self) -> np.ndarray:
        """G, such that c·G·c is the mean square of the displacement's components."""
        blocks = (
            modes @ self.halves.weigh(modes, bool(odd), by_strain=False).T
            for odd, modes in enumerate(self._by_parity)
        )
        return linalg.block_diag(*blocks)

    @property
    def _by_parity(self) -> list[np.ndarray]:
        return np.vsplit(self.modes, [self.evens])

    @cached_property
    def _duals(self) -> list[np.ndarray]:
        return [self.halves.weigh(modes, bool(odd)) for odd, modes in enumerate(self._by_parity)]


def principal_frames(displacement_mm: np.ndarray, count: int) -> np.ndarray:
    """The `count` mixtures of an impact's frames that hold the most of it, each at its true weight."""
    flat = displacement_mm.reshape(len(displacement_mm), -1)
    # Differences between neighbours stand in for strain.
    rough = np.diff(flat, axis=1)
    mixtures = np.linalg.eigh(rough @ rough.T)[1][:, ::-1][:, :count]
    return (np.ascontiguousarray(mixtures.T) @ flat).reshape(-1, *displacement_mm.shape[1:])


def fit_basis(grid: BrainGrid, snapshots: Iterable[np.ndarray], most_snapshots: int, modes: int) -> Basis:
    """By the method of snapshots, from batches of (snapshot, 3, node) displacements."""
    halves, count = Halves(grid), 0
    stacks = np.empty((1 + grid.symmetric, most_snapshots, halves.size), np.float32)
    for batch in snapshots:
        stacks[:, count : count + len(batch)] = halves.split(batch)[: len(stacks)]
        count += len(batch)

    def decompose(odd: int) -> tuple[np.ndarray, np.ndarray]:
        stack, gram = stacks[odd, :count], np.zeros((count, count))
        for first in range(0, count, _CHUNK):
            gram[first:, first : first + _CHUNK] = (
                stack[first:] @ halves.weigh(stack[first : first + _CHUNK], bool(odd)).T
            )
        energies, mixtures = linalg.eigh(gram, subset_by_index=(max(count - modes, 0), count - 1))
        return energies[::-1], mixtures[:, ::-1]

    spectra = list(map_threads(decompose, range(len(stacks))))
    ranked = np.sort(np.concatenate([energies for energies, _ in spectra]))
    least = max(ranked[-modes:][0], _NOISE_SHARE * ranked[-1])

    def combine(odd: int) -> np.ndarray:
        energies, mixtures = spectra[odd]
        rough = (mixtures[:, energies >= least] / np.sqrt(energies[energies >= least])).astype(
            np.float32
        ).T @ stacks[odd, :count]
        # Round-off leaves the weak modes a little skew.
        overlap = (rough @ halves.weigh(rough, bool(odd)).T).astype(float)
        return np.linalg.inv(np.linalg.cholesky(overlap)).astype(np.float32) @ rough

    kept = list(map_threads(combine, range(len(stacks))))
    return Basis(halves, np.concatenate(kept), len(kept[0]))


@kernel
def _split(
    fields: np.ndarray, own: np.ndarray, images: np.ndarray, signs: np.ndarray, parts: np.ndarray
) -> None:
    half = np.float32(0.5)
    for field in range(len(fields)):
        for place in range(len(own)):
            here, there = fields[field, own[place]], signs[place] * fields[field, images[place]]
            parts[0, field, place], parts[1, field, place] = half * (here + there), half * (here - there)


@kernel
def _join(
    even: np.ndarray,
    odd: np.ndarray,
    own: np.ndarray,
    images: np.ndarray,
    signs: np.ndarray,
    fields: np.ndarray,
) -> None:
    for field in range(len(even)):
        for place in range(len(own)):
            fields[field, images[place]] = signs[place] * (even[field, place] - odd[field, place])
            fields[field, own[place]] = even[field, place] + odd[field, place]

"""Strain from displacement, and what is summarised from it.

Strain is the engineering strain of finite deformation, ε = V − I with V = √(FFᵀ): equations 3 to 6 of
the brain paper. Its largest eigenvalue is the maximum principal strain (MPS).
"""

import math

import numpy as np

from headforge.compiled import kernel
from headforge.kernels.hexahedra import corner_modes, deformation_gradient
from headforge.kernels.lanes import store
from headforge.kernels.tensors import gram, largest_eigenvalue
from headforge.kernels.voxels import VoxelMesh, from_field, onto_field

STRAIN_MEASURE = "maximum principal engineering strain (largest stretch - 1)"


def principal_strain(
    mesh: VoxelMesh, displacement_mm: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """(frame, element) MPS at the voxels' centres, from (frame, 3, node) displacements."""
    if displacement_mm.shape[1:] != (3, len(mesh.nodes)):
        raise ValueError(f"expected (frame, 3, {len(mesh.nodes)}) displacements, not {displacement_mm.shape}")
    runs = mesh.node_runs, mesh.element_runs
    displacement_mm = np.ascontiguousarray(displacement_mm, np.float32)
    strain = np.empty((len(displacement_mm), len(mesh.elements)), np.float32) if out is None else out
    _principal_strain(displacement_mm, *runs, mesh.blocks, mesh.strides, 1 / mesh.voxel_mm, strain)
    return strain


@kernel
def _principal_strain(
    displacement: np.ndarray,
    node_runs: np.ndarray,
    element_runs: np.ndarray,
    blocks: np.ndarray,
    strides: tuple[int, int, int],
    per_length: float,
    strain: np.ndarray,
) -> None:
    next_y, next_z, apart = strides
    field, on_grid = np.zeros((3, apart), np.float32), np.empty(apart, np.float32)
    for frame in range(len(displacement)):
        for axis in range(3):
            onto_field(displacement[frame, axis], node_runs, field[axis])
        for node in blocks:
            u = corner_modes(field, node, next_y, next_z)[0]
            v = corner_modes(field, node + apart, next_y, next_z)[0]
            w = corner_modes(field, node + 2 * apart, next_y, next_z)[0]
            gradient = deformation_gradient((u, v, w), per_length)
            # FᵀF has the eigenvalues of FFᵀ.
            store(on_grid, node, math.sqrt(largest_eigenvalue(gram(gradient))) - 1)
        from_field(on_grid, element_runs, strain[frame], 1.0)


def peak_strain_rate_per_s(strain: np.ndarray, frame_s: float) -> np.ndarray:
    """Each element's fastest rise of MPS, by forward differences as in the paper."""
    return np.diff(strain, axis=0).max(0, initial=0) / frame_s


def percentile_95(peak: np.ndarray) -> float:
    """MPS95, of each element's peak over time."""
    return float(np.percentile(peak, 95))


def csdm(peak: np.ndarray, threshold: float) -> float:
    """The cumulative strain damage measure: the share of the volume that ever passes `threshold`."""
    return float((peak > threshold).mean())

"""A solid as plain data."""

from dataclasses import dataclass

import numpy as np

from headforge.kernels.voxels import VoxelMesh
from headforge.physics.solid.material import Moduli


@dataclass(frozen=True, kw_only=True, eq=False)
class Body:
    mesh: VoxelMesh
    moduli: Moduli  # each is an array over the elements
    relaxation_s: float
    density_kg_m3: np.ndarray  # (element,)
    free: np.ndarray  # (3, node): whether a node moves along an axis
    springs: np.ndarray  # (spring, 3): an axis, and the two nodes that it ties along that axis
    springs_n_m: np.ndarray  # (spring,)
    hourglass: np.ndarray  # (element,): at 1, its springs complete the exact integral of μ/2 F : F

    def node_density_kg_m3(self) -> np.ndarray:
        """The lumped mass of each node, over a voxel's volume."""
        return np.bincount(self.mesh.connectivity.ravel(), np.repeat(self.density_kg_m3 / 8, 8))

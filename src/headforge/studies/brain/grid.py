"""The voxels at which strain is reported."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headforge.kernels.voxels import VoxelMesh, values_in

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class BrainGrid:
    """In mm from the brain's centroid: x forward, y left, z up."""

    mesh: VoxelMesh
    regions: np.ndarray  # (element,) `Region` numbers
    symmetric: bool  # about y = 0

    def to_arrays(self) -> Arrays:
        return {
            "regions": self.mesh.volume(self.regions.astype(np.uint8)),
            "affine": self.mesh.affine(of_nodes=True),
            "symmetric": np.array([self.symmetric]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        mask, affine = arrays["regions"] > 0, arrays["affine"]
        mesh = VoxelMesh(mask, float(affine[0, 0]), affine[:3, 3])
        return cls(mesh, values_in(arrays["regions"], mask), bool(arrays["symmetric"][0]))

    def is_like(self, other: BrainGrid) -> bool:
        same_place = np.allclose(self.mesh.affine(), other.mesh.affine())
        return same_place and np.array_equal(self.mesh.mask, other.mesh.mask)

"""From labels to what share of each voxel of a mesh they fill."""

import math

import numpy as np

from headforge.assets.anatomy.labels import HEAD_TO_RAS, Anatomy
from headforge.geometry.volume import grid_affine

_SAMPLE_MM = 1.34


class VoxelSamples:
    """Points that fill a grid of voxels around `points_mm`: x forward, y left, z up.

    A plane of its nodes is the midsagittal one.
    """

    def __init__(self, anatomy: Anatomy, voxel_mm: float, points_mm: np.ndarray, margin_mm: float) -> None:
        low, high = points_mm.min(0) - margin_mm, points_mm.max(0) + margin_mm
        high[1] = max(high[1], -low[1])
        low[1] = -high[1]
        first, last = np.floor(low / voxel_mm), np.ceil(high / voxel_mm)
        self._each, self._symmetric = math.ceil(voxel_mm / _SAMPLE_MM), anatomy.symmetric
        self.corner_mm, self.spacing_mm = first * voxel_mm, voxel_mm / self._each
        self.affine = grid_affine(self.spacing_mm, self.corner_mm + self.spacing_mm / 2)
        self.shape = tuple(self._each * (last - first).astype(int))
        self.index = anatomy.at_grid(HEAD_TO_RAS @ self.affine, self.shape)

    def share(self, values: np.ndarray) -> np.ndarray:
        """The mean over each voxel."""
        for _ in range(3):
            layers = (values[first :: self._each] for first in range(self._each))
            values = np.moveaxis(sum(layers, np.zeros(1, np.float32)), 0, -1)
        values = np.ascontiguousarray(values / self._each**3, np.float32)
        return (values + values[:, ::-1]) / 2 if self._symmetric else values

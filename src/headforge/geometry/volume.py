"""Values on a grid of voxels that lies anywhere in space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from headforge.compiled import inlined, kernel
from headforge.kernels.vectors import row, transform
from headforge.measures.frames import transform_points


@dataclass(frozen=True, eq=False)
class Volume:
    values: np.ndarray  # (i, j, k), and perhaps a channel
    affine: np.ndarray  # from an index to its voxel's centre, in mm

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:3]

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(np.linalg.det(self.affine)) / 1000

    def like(self, values: np.ndarray) -> Volume:
        return Volume(values, self.affine)

    def points_mm(self, mask: np.ndarray) -> np.ndarray:
        return transform_points(self.affine, np.argwhere(mask))

    def nearest(self, points_mm: np.ndarray) -> np.ndarray:
        """Of one channel, at (..., 3) points. It is zero outside."""
        found = _nearest(self.values, np.linalg.inv(self.affine), points_mm.reshape(-1, 3))
        return found.reshape(points_mm.shape[:-1])

    def linear(self, points_mm: np.ndarray) -> np.ndarray:
        """Trilinear, in float32. Outside, it goes on as at the edge."""
        channels = np.ascontiguousarray(self.values, np.float32).reshape(*self.shape, -1)
        found = _linear(channels, np.linalg.inv(self.affine), points_mm.reshape(-1, 3))
        return found.reshape(points_mm.shape[:-1] + self.values.shape[3:])

    def nearest_on(self, affine: np.ndarray, shape: Sequence[int]) -> Volume:
        return Volume(_nearest_on(self.values, np.linalg.inv(self.affine) @ affine, tuple(shape)), affine)

    def linear_on(self, affine: np.ndarray, shape: Sequence[int]) -> Volume:
        """One channel, zero outside."""
        inside = self.like(np.broadcast_to(True, self.shape)).nearest_on(affine, shape).values
        return Volume(self.linear(grid_points_mm(affine, shape)) * inside, affine)

    def smoothed(self, sigma_mm: float | np.ndarray, mode: str = "nearest") -> Volume:
        sigmas = sigma_mm / self.spacing_mm
        return self.like(
            ndimage.gaussian_filter(self.values, sigmas, output=np.float32, mode=mode, truncate=3)
        )

    def halved(self) -> Volume:
        """The mean of each 2×2×2 voxels. An odd last layer is dropped."""
        sums = self.values[tuple(slice(size // 2 * 2) for size in self.shape)]
        for axis in range(3):
            even, odd = (sums[(slice(None),) * axis + (slice(first, None, 2),)] for first in (0, 1))
            sums = np.add(even, odd, dtype=np.float32)
        return Volume(sums / 8, self.affine @ grid_affine(2, [0.5] * 3))

    def cropped(self, mask: np.ndarray, margin: int = 0) -> Volume:
        """To the box around `mask`."""
        spans = [np.flatnonzero(mask.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
        first = [max(span[0] - margin, 0) for span in spans]
        box = tuple(slice(start, span[-1] + 1 + margin) for start, span in zip(first, spans, strict=True))
        return Volume(self.values[box], self.affine @ grid_affine(1, first))

    def upright_grid(self, voxel_mm: float) -> tuple[np.ndarray, tuple[int, ...]]:
        """The affine and shape of a grid along the world's axes that covers this one."""
        ends = np.array(list(product(*((-0.5, size - 0.5) for size in self.shape))))
        corners_mm = transform_points(self.affine, ends)
        shape = np.ceil(np.ptp(corners_mm, axis=0) / voxel_mm - 1e-3).astype(int)
        return grid_affine(voxel_mm, corners_mm.min(0) + voxel_mm / 2), tuple(shape.tolist())


def grid_affine(step: float | np.ndarray, first: Sequence[float] | np.ndarray) -> np.ndarray:
    affine = np.diag([*np.broadcast_to(step, 3), 1.0])
    affine[:3, 3] = first
    return affine


def grid_points_mm(affine: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """(*shape, 3)."""
    return _grid_points(affine, tuple(shape))


@kernel
def _grid_points(affine: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    points = np.empty((*shape, 3), np.float32)
    for i, j, k in np.ndindex(shape):
        points[i, j, k, 0], points[i, j, k, 1], points[i, j, k, 2] = transform(affine, (i, j, k))
    return points


@inlined
def _value_near(values: np.ndarray, index: tuple[float, float, float]) -> float:
    # A point midway between two voxels must not fall to either side by round-off.
    i, j, k = math.floor(index[0] + 0.501), math.floor(index[1] + 0.501), math.floor(index[2] + 0.501)
    inside = 0 <= i < values.shape[0] and 0 <= j < values.shape[1] and 0 <= k < values.shape[2]
    return values[i, j, k] if inside else values.dtype.type(0)


@kernel
def _nearest(values: np.ndarray, to_index: np.ndarray, points: np.ndarray) -> np.ndarray:
    found = np.empty(len(points), values.dtype)
    for point in range(len(points)):
        found[point] = _value_near(values, transform(to_index, row(points, point)))
    return found


@kernel
def _nearest_on(values: np.ndarray, to_index: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    found = np.empty(shape, values.dtype)
    for i, j, k in np.ndindex(shape):
        found[i, j, k] = _value_near(values, transform(to_index, (i, j, k)))
    return found


@inlined
def _bracket(index: float, size: int) -> tuple[int, int, float]:
    """The grid lines on either side, and the second one's weight."""
    index = min(max(index, 0.0), size - 1.0)
    return int(index), min(int(index) + 1, size - 1), index - int(index)


@kernel
def _linear(values: np.ndarray, to_index: np.ndarray, points: np.ndarray) -> np.ndarray:
    found = np.empty((len(points), values.shape[3]), np.float32)
    for point in range(len(points)):
        x, y, z = transform(to_index, row(points, point))
        (i, i_up, u), (j, j_up, v) = _bracket(x, values.shape[0]), _bracket(y, values.shape[1])
        k, k_up, w = _bracket(z, values.shape[2])
        for channel in range(values.shape[3]):
            total = 0.0
            for at_i, by_i in ((i, 1 - u), (i_up, u)):
                for at_j, by_j in ((j, 1 - v), (j_up, v)):
                    low, high = values[at_i, at_j, k, channel], values[at_i, at_j, k_up, channel]
                    total += by_i * by_j * (low + w * (high - low))
            found[point, channel] = total
    return found

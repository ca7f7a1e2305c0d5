"""Morphology in millimetres, by default on voxels of that size."""

import math

import numpy as np
from scipy import ndimage

_SULCUS_MM = 5.0


def grown(mask: np.ndarray, by_mm: float, voxel_mm: float = 1.0) -> np.ndarray:
    """A squared distance is a sum over the axes, so the least one is found along one axis after another."""
    reach2 = int((by_mm / voxel_mm) ** 2 + 1e-6)
    squares = ~mask * np.min_scalar_type(2 * reach2 + 1).type(reach2 + 1)
    for axis in range(mask.ndim):
        before, least = np.moveaxis(squares.copy("K"), axis, 0), np.moveaxis(squares, axis, 0)
        for apart in range(1, math.isqrt(reach2) + 1):
            np.minimum(least[apart:], before[:-apart] + apart**2, out=least[apart:])
            np.minimum(least[:-apart], before[apart:] + apart**2, out=least[:-apart])
    return squares <= reach2


def closed(mask: np.ndarray, radius_mm: float) -> np.ndarray:
    """With its holes filled, and its clefts that a ball of this radius cannot enter."""
    margin = int(radius_mm) + 2
    wide = ndimage.binary_fill_holes(grown(np.pad(mask, margin), radius_mm))
    return ~grown(~wide, radius_mm)[(slice(margin, -margin),) * mask.ndim]


def largest_part(mask: np.ndarray) -> np.ndarray:
    parts = ndimage.label(mask)[0]
    return parts == np.bincount(parts[mask]).argmax()


def brain_outline(grey_or_white: np.ndarray) -> np.ndarray:
    return largest_part(closed(grey_or_white, _SULCUS_MM))

"""Morphology in millimetres, by default on voxels of that size."""

import numpy as np
from scipy import ndimage

_SULCUS_MM = 5.0


def grown(mask: np.ndarray, by_mm: float, voxel_mm: float = 1.0) -> np.ndarray:
    return ndimage.distance_transform_edt(~mask, voxel_mm) <= by_mm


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

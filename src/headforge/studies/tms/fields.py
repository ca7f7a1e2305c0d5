"""What a tms dataset holds. A shard is one head."""

from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.datasets.description import FieldInfo
from headforge.geometry.volume import Volume, grid_points_mm

WINDOW_MM = np.array([80, 80, 40])
T1_LEVELS = 80  # stored grey levels in a normalised T1's unit
_HEAD_AXES = ["x right", "y forward", "z up"]
_WINDOW_AXES = ["sample", "along the handle's prolongation", "across it", "from the scalp inwards"]
HEAD_FIELDS = {
    "materials": FieldInfo(
        unit="SimNIBS's labels; 11 diploë, 12 dura, 13 fat, 14 muscle, 15 nuclei", axes=_HEAD_AXES
    ),
    "affine": FieldInfo(unit="from an index to mm", axes=["row", "column"]),
}
SCAN_FIELDS = {"head_t1": FieldInfo(unit="grey level", axes=_HEAD_AXES)}
SOLVED_FIELDS = {
    "placement": FieldInfo(unit="matsimnibs, mm", axes=["sample", "row", "column"]),
    "tissues": FieldInfo(unit="SimNIBS's labels", axes=_WINDOW_AXES),
    "strength": FieldInfo(unit="V/m at 1 A/µs", axes=_WINDOW_AXES),
}
VIEW_FIELDS = {"t1": FieldInfo(unit="grey level", axes=_WINDOW_AXES)}


def window_grid(voxel_mm: float, distance_mm: float) -> tuple[np.ndarray, tuple[int, ...]]:
    """Its affine into the coil's frame, and its shape. The paper's x is the coil's y."""
    shape = (WINDOW_MM // voxel_mm).astype(int)
    affine = np.array([[0, -voxel_mm, 0, 0], [voxel_mm, 0, 0, 0], [0, 0, voxel_mm, 0], [0, 0, 0, 1]], float)
    affine[:3, 3] = (WINDOW_MM[1] - voxel_mm) / 2, (voxel_mm - WINDOW_MM[0]) / 2, distance_mm + voxel_mm / 2
    return affine, tuple(shape.tolist())


def window_points_mm(placement: np.ndarray, voxel_mm: float, distance_mm: float) -> np.ndarray:
    affine, shape = window_grid(voxel_mm, distance_mm)
    return grid_points_mm(placement @ affine, shape)


def t1_windows(t1: Volume, placements: np.ndarray, voxel_mm: float, distance_mm: float) -> np.ndarray:
    """Of a T1 that `for_windows` has prepared."""
    affine, shape = window_grid(voxel_mm, distance_mm)
    return np.array([t1.linear_on(one @ affine, shape).values.round() for one in placements], np.uint8)


def for_windows(t1: Volume, voxel_mm: float) -> Volume:
    """Blurred as far as a window's voxel would, so that a thin sulcus does not slip between samples."""
    return t1.smoothed(0.3 * (voxel_mm**2 - 1) ** 0.5)


def whole_head(dataset: Dataset, head: int) -> tuple[Volume, Volume]:
    """Its materials and its T1."""
    own = dataset.whole("heads", head)
    return Volume(own["materials"], own["affine"]), Volume(
        dataset.whole("scans", head)["head_t1"], own["affine"]
    )


def heads_in(dataset: Dataset, split: str) -> list[int]:
    return [group.span[0] // dataset.description.shard_sizes[0] for group, _ in dataset.spans(split)]


def window_settings(dataset: Dataset) -> dict[str, Any]:
    """What a network that maps windows to fields is tied to."""
    recipe, coil = dataset.description.recipe, dataset.description.provenance["coil"]
    return {"coil": coil["key"], "distance_mm": recipe["distance_mm"], "window_mm": recipe["window_mm"]}

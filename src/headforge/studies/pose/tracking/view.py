"""What the aligner knows of a rig: the cameras, where they see skin, and how far away it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headforge.geometry.camera import Camera
from headforge.studies.pose.tracking.matching import CELL_PX
from headforge.studies.pose.tracking.pictures import TextureFilter

# How faces depart from `depth_mm`, as a sum of Gaussian processes in relative inverse depth. Each has a
# standard deviation, and a correlation length in cells.
ReliefPrior = tuple[tuple[float, float], ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class RigView:
    cameras: list[Camera]
    mask: np.ndarray  # (camera, row, column) of undistorted images: where skin is seen
    depth_mm: np.ndarray  # (camera, cell row, cell column)
    hints: (
        np.ndarray
    )  # (camera, cell row, cell column, hint): for the network; with any, it sees cells' history too
    relief_priors: list[ReliefPrior]  # one for each camera
    is_metric: bool = True  # if not, motion cannot show the scale, and the first camera's depths set it

    @cached_property
    def texture_of(self) -> TextureFilter:
        return TextureFilter(self.cameras, self.mask)


def skin_cells(mask: np.ndarray) -> np.ndarray:
    """(cell, 3): the camera, row and column of each cell that is at least half skin."""
    cameras, height, width = mask.shape
    rows = height // CELL_PX
    columns = width // CELL_PX
    blocks = mask[:, : rows * CELL_PX, : columns * CELL_PX].reshape(cameras, rows, CELL_PX, columns, CELL_PX)
    return np.ascontiguousarray(np.argwhere(blocks.mean((2, 4)) >= 0.5))

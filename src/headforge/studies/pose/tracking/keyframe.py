"""The keyframe's texture, cut into cells."""

import numpy as np

from headforge.studies.pose.tracking import matching
from headforge.studies.pose.tracking.matching import CELL_PX
from headforge.studies.pose.tracking.pictures import Texture

_AVERAGED_FRAMES = 24


class Keyframe:
    """Frames are always compared with the first. Its gradients improve as aligned frames arrive.

    Sensor noise in a gradient would pass for texture, and make every step of the fit too short.
    """

    def __init__(self, texture: Texture, cells: np.ndarray) -> None:
        self.coarse, self._cells, self._shape = texture.coarse, cells, texture.fine.shape
        camera, row, column = cells.T[..., None]
        down, across = np.divmod(np.arange(CELL_PX**2), CELL_PX)
        self._pixels = np.ravel_multi_index(
            (camera, row * CELL_PX + down, column * CELL_PX + across), self._shape
        )
        self.shading = texture.shading[tuple((cells * [1, CELL_PX // 2, CELL_PX // 2] + [0, 2, 2]).T)]
        self._neighbours = _neighbours(cells)
        self._in_place = self._cut(texture.fine)
        self._levels = self.warp(texture, np.zeros((len(cells), 2)))  # blurred as the frames will be
        self._mean, self._averaged = self._levels.copy(), 1
        self._gradient = self._differentiate()
        self.contrasts = np.sqrt(np.nansum(np.square(self._levels), 1)) + 1e-3

    def _cut(self, fine: np.ndarray) -> np.ndarray:
        return fine.take(self._pixels)

    def warp(self, frame: Texture, flow_px: np.ndarray) -> np.ndarray:
        return matching.warp(frame.fine, self._cells, self._neighbours, flow_px)

    def compare(self, warped: np.ndarray, against: np.ndarray | None = None) -> np.ndarray:
        """The sums of `warped` against the keyframe, or `against` another warped frame."""
        return matching.compare(self._levels if against is None else against, self._gradient, warped)

    def compare_unmoved(self, frame: Texture) -> np.ndarray:
        return self.compare(self._cut(frame.fine), self._in_place)

    def average_in(self, warped: np.ndarray) -> None:
        if self._averaged < _AVERAGED_FRAMES:
            self._averaged += 1
            self._mean += np.where(np.isnan(warped), 0, (warped - self._mean) / self._averaged)
            if self._averaged < 5 or self._averaged % 4 == 0:
                self._gradient = self._differentiate()

    def _differentiate(self) -> np.ndarray:
        picture = np.full(self._shape, np.nan, np.float32)
        picture.ravel()[self._pixels] = self._mean
        return np.array([self._cut(np.gradient(picture, axis=axis)) for axis in (2, 1)])


def _neighbours(cells: np.ndarray) -> np.ndarray:
    """(cell, 4): the cells to the left, right, above and below, or the cell itself if there is none."""
    padded, own = cells + np.array([0, 1, 1]), np.arange(len(cells))
    index = np.full(padded.max(0) + 2, -1)
    index[tuple(padded.T)] = own
    steps = np.array([[0, 0, -1], [0, 0, 1], [0, -1, 0], [0, 1, 0]])
    found = np.stack([index[tuple((padded + step).T)] for step in steps], 1)
    return np.where(found < 0, own[:, None], found)

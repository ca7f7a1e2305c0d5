"""How each cell has behaved so far. Many frames show what the noise hides in one, such as a fixed shadow."""

import numpy as np

from headforge.studies.pose.tracking.features import FEATURES

_AVERAGED = ("miss along flow", "residual", "correlation", "correlation unmoved")
HISTORY = (*(f"usual {name}" for name in _AVERAGED), "usual miss", "frames seen")
_AVERAGED_COLUMNS = [FEATURES.index(name) for name in _AVERAGED]
_MISS_COLUMNS = [FEATURES.index("miss x"), FEATURES.index("miss y")]
_MEMORY_FRAMES = 60


class CellHistory:
    """Running means of the features of so many `cells`. `features` is (cell, `HISTORY`)."""

    def __init__(self, cells: int) -> None:
        self.features = np.zeros((cells, len(HISTORY)), np.float32)
        self._frames = 0

    def add(self, features: np.ndarray) -> None:
        """Take in one frame's (cell, `FEATURES`)."""
        self._frames = min(self._frames + 1, _MEMORY_FRAMES)
        miss = np.hypot(*features[:, _MISS_COLUMNS].T)
        newest = np.column_stack([features[:, _AVERAGED_COLUMNS], miss])
        self.features[:, :-1] += (newest - self.features[:, :-1]) / self._frames
        self.features[:, -1] = self._frames / (self._frames + 4)

"""A structure's parts as seen from above."""

import numpy as np

from headforge.geometry.structure import Role, Structure
from headforge.kernels.triangles import highest_below, index_triangles


class Relief:
    """The mid-surfaces of the parts with these roles."""

    def __init__(self, structure: Structure, *roles: Role) -> None:
        self.nodes_mm = structure.nodes_mm
        self.triangles, self.shell_of = structure.triangles(structure.has_role(*roles))
        self._corners = self.triangles.astype(np.uint32, "C")
        self._index = index_triangles(self.nodes_mm, self._corners, 1e-2)

    def under(
        self, places_mm: np.ndarray, below_mm: np.ndarray | float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """The height and the shell of the highest surface at each (..., x and y); NaN and −1 if none."""
        shape = places_mm.shape[:-1]
        starts = np.column_stack(
            [places_mm[..., :2].reshape(-1, 2), np.broadcast_to(below_mm, shape).ravel()]
        )
        heights, found = highest_below(self._index, self.nodes_mm, self._corners, starts)
        return heights.reshape(shape), np.append(self.shell_of, -1)[found].reshape(shape)

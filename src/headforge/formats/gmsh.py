"""Gmsh meshes, as SimNIBS writes them."""

from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.files import require_small

MAX_BYTES = 2_000_000_000


def read_tetrahedra(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, the tetrahedra and their physical tags."""
    import meshio  # slow to import

    require_small(path, MAX_BYTES, "Save it without its fields.")
    try:
        mesh = meshio.gmsh.read(path)
        nodes, tetrahedra = mesh.points, mesh.cells_dict["tetra"]
        if np.isfinite(nodes[tetrahedra]).all():
            return nodes, tetrahedra, mesh.cell_data_dict["gmsh:physical"]["tetra"]
    except meshio.ReadError, ValueError, LookupError, AssertionError, MemoryError, OverflowError:
        pass
    raise InputError(f"{path} is no whole Gmsh mesh of tagged tetrahedra.")

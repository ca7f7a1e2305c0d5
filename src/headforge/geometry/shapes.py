"""Simple solids, from which props and accessories are built."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from headforge.geometry.mesh import Mesh, grid_triangles


def sweep(path_mm: np.ndarray, radii_mm: ArrayLike, *, sides: int = 10, squareness: float = 2) -> Mesh:
    """A white tube around a path. Its texture coordinates run around it and along it.

    Parameters
    ----------
    path_mm
        Points on the tube's axis; shape (n, 3).
    radii_mm
        The section's two semi-axes, broadcast to shape (n, 2). On a path along z, the first is along x.
    sides
        The number of facets around the tube.
    squareness
        The exponent of the superelliptic section: 2 is an ellipse, and 8 is nearly a rectangle.
    """
    tangents = normalised(np.gradient(path_mm, axis=0))
    least_aligned_axis = np.eye(3)[np.abs(tangents).max(0).argmin()]
    second_axes = normalised(np.cross(tangents, least_aligned_axis))
    first_axes = np.cross(second_axes, tangents)

    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    section = np.stack([np.cos(angles), np.sin(angles)], -1)
    section /= np.linalg.norm(section, squareness, axis=1, keepdims=True)
    offsets_mm = section * np.broadcast_to(radii_mm, (len(path_mm), 2))[:, None]
    rings_mm = path_mm[:, None] + offsets_mm @ np.stack([first_axes, second_axes], 1)

    triangles = grid_triangles(len(path_mm), sides)
    # Mirroring the texture half-way round leaves no seam.
    around, along = np.meshgrid(np.abs(angles / np.pi - 1), np.linspace(0, 1, len(path_mm)))
    uv = np.stack([around, along], -1).reshape(-1, 2)
    return replace(Mesh.plain(rings_mm.reshape(-1, 3), triangles), uv=uv[triangles])


def capsule(start_mm: ArrayLike, end_mm: ArrayLike, radii_mm: ArrayLike, *, squareness: float = 2) -> Mesh:
    """A white rod with rounded, closed ends. The arguments are as for `sweep`."""
    along = np.array([0, 0.01, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 0.99, 1])[:, None]
    width = np.array([0.01, 0.5, 0.8, 0.97, 1, 1, 1, 0.97, 0.8, 0.5, 0.01])[:, None]
    path_mm = start_mm + along * np.subtract(end_mm, start_mm)
    return sweep(path_mm, width * np.asarray(radii_mm), sides=12, squareness=squareness)


def spikes(roots_mm: np.ndarray, tips_mm: np.ndarray, radius_mm: float) -> Mesh:
    """White three-sided pyramids, which stand in for hairs. Each has four vertices, the tip last."""
    directions = normalised(tips_mm - roots_mm)
    first_axes = normalised(np.cross(directions, [0.48, 0.6, 0.64]))
    second_axes = np.cross(directions, first_axes)
    bases_mm = [
        roots_mm + radius_mm * (np.cos(angle) * first_axes + np.sin(angle) * second_axes)
        for angle in np.radians([0, 120, 240])
    ]
    vertices_mm = np.stack([*bases_mm, tips_mm], 1).reshape(-1, 3)
    triangles = 4 * np.arange(len(roots_mm))[:, None, None] + [[0, 1, 3], [1, 2, 3], [2, 0, 3]]
    return Mesh.plain(vertices_mm, triangles.reshape(-1, 3))


def painted(mesh: Mesh, tint: ArrayLike, roughness: float, uv: ArrayLike) -> Mesh:
    """`mesh` with another material. Each argument is broadcast to its vertices or corners."""
    count = len(mesh.vertices_mm)
    return replace(
        mesh,
        tint=np.broadcast_to(tint, count).astype(float),
        roughness=np.full(count, roughness),
        uv=np.broadcast_to(uv, mesh.uv.shape).astype(float),
    )


def normalised(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors along the last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

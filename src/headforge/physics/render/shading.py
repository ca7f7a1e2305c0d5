"""Light at the vertices of a moving body, for one frame."""

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.vectors import Vector, row, subtract, unit
from headforge.physics.render.lighting import Discs, disc_irradiance, gloss, visible_share
from headforge.physics.render.rays import Tree
from headforge.physics.render.scene import GLOSS

_GRID_NODES, _GRID_STEP_MM = 160, 3.0  # a cube about the origin, 480 mm wide
_UNTRACED, _FULLY_LIT = 0, 241


def empty_shadow_grid(lights: int) -> np.ndarray:
    """The surroundings' shadows, which are fixed in space. Nodes are traced when first needed."""
    return np.zeros((_GRID_NODES, _GRID_NODES, _GRID_NODES, lights), np.uint8)


@kernel
def shadows_at(
    grid: np.ndarray, tree: Tree, samples: np.ndarray, points: np.ndarray, needed: np.ndarray
) -> np.ndarray:
    """The (vertex, light) shares of the discs that the `needed` points see past `tree`."""
    shares = np.zeros((len(points), grid.shape[3]))
    for vertex in np.flatnonzero(needed):
        x, y, z = (_to_grid(points[vertex, 0]), _to_grid(points[vertex, 1]), _to_grid(points[vertex, 2]))
        for corner in range(8):
            i, j, k = int(x) + (corner >> 2), int(y) + (corner >> 1 & 1), int(z) + (corner & 1)
            weight = (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k)) / (_FULLY_LIT - 1)
            for light in range(grid.shape[3]):
                if grid[i, j, k, light] == _UNTRACED:
                    share = visible_share(tree, samples, light, _from_grid(i, j, k))
                    grid[i, j, k, light] = 1 + round(share * (_FULLY_LIT - 1))
                shares[vertex, light] += weight * (grid[i, j, k, light] - 1)
    return shares


@inlined
def _to_grid(coordinate_mm: float) -> float:
    return min(max(coordinate_mm / _GRID_STEP_MM + _GRID_NODES / 2, 0.0), _GRID_NODES - 1.001)


@inlined
def _from_grid(i: int, j: int, k: int) -> Vector:
    half = _GRID_NODES / 2
    return (i - half) * _GRID_STEP_MM, (j - half) * _GRID_STEP_MM, (k - half) * _GRID_STEP_MM


@kernel
def shade(
    points: np.ndarray,
    normals: np.ndarray,
    tint: np.ndarray,
    roughness: np.ndarray,
    unshadowed: np.ndarray,
    bounced: np.ndarray,
    discs: Discs,
    eye: Vector,
    needed: np.ndarray,
) -> np.ndarray:
    """(vertex, 2): radiance is the texture times the first, plus the second."""
    centres, directions, radii, powers, _ = discs
    shades = np.empty((len(points), 2))
    for vertex in np.flatnonzero(needed):
        point, normal = row(points, vertex), unit(row(normals, vertex))
        matte, shine = bounced[vertex], GLOSS * bounced[vertex]
        for light in range(len(radii)):
            if unshadowed[vertex, light] > 0:
                to_light, radius = subtract(row(centres, light), point), radii[light]
                irradiance = unshadowed[vertex, light] * disc_irradiance(
                    to_light, row(directions, light), radius, powers[light], normal
                )
                matte += irradiance
                shine += irradiance * gloss(normal, to_light, subtract(eye, point), roughness[vertex], radius)
        shades[vertex, 0], shades[vertex, 1] = (1 - GLOSS) * tint[vertex] * matte, shine
    return shades

"""Scan conversion: perspective-correct, depth-tested, textured triangles."""

import math

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.vectors import Vector, row, transform
from headforge.physics.render.scene import NEAR_MM

f32 = np.float32


@kernel
def project(points: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """(vertex, 3): pixel x, pixel y and nearness (1 / depth), which is linear across a picture."""
    screen = np.empty_like(points)
    for vertex in range(len(points)):
        x, y, depth = transform(projection, row(points, vertex))
        nearness = 1 / depth if depth > NEAR_MM else 0.0
        screen[vertex, 0], screen[vertex, 1], screen[vertex, 2] = (x * nearness, y * nearness, nearness)
    return screen


@kernel
def cull(screen: np.ndarray, triangles: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The triangles that face the camera inside its picture, and a mask of their vertices."""
    kept, count = np.empty(len(triangles), np.int32), 0
    needed = np.zeros(len(screen), np.bool_)
    for triangle in range(len(triangles)):
        i, j, k = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        a, b, c = row(screen, i), row(screen, j), row(screen, k)
        if (
            _twice_area(a, b, c) < 0
            and min(a[2], b[2], c[2]) > 0
            and max(a[0], b[0], c[0]) >= 0
            and min(a[0], b[0], c[0]) < width
            and max(a[1], b[1], c[1]) >= 0
            and min(a[1], b[1], c[1]) < height
        ):
            kept[count], count = triangle, count + 1
            needed[i] = needed[j] = needed[k] = True
    return kept[:count], needed


@kernel
def draw(
    radiance: np.ndarray,
    nearness: np.ndarray,
    screen: np.ndarray,
    shades: np.ndarray,
    triangles: np.ndarray,
    texels: np.ndarray,
    texture: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Draw the `kept` triangles wherever they are nearer than what the buffers hold.

    `texels` are each corner's (column, row), at least one short of the texture's last.
    """
    height, width = radiance.shape
    for triangle in kept:
        i, j, k = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        a, b, c = row(screen, i), row(screen, j), row(screen, k)
        top = max(math.ceil(min(a[1], b[1], c[1])), 0)
        bottom = min(math.ceil(max(a[1], b[1], c[1])), height)
        if top >= bottom:
            continue
        near = _plane(a, b, c, 1.0, 1.0, 1.0)
        u = _plane(a, b, c, texels[triangle, 0, 0], texels[triangle, 1, 0], texels[triangle, 2, 0])
        v = _plane(a, b, c, texels[triangle, 0, 1], texels[triangle, 1, 1], texels[triangle, 2, 1])
        matte = _plane(a, b, c, shades[i, 0], shades[j, 0], shades[k, 0])
        shine = _plane(a, b, c, shades[i, 1], shades[j, 1], shades[k, 1])
        for y in range(top, bottom):
            left, right = _span(a, b, c, y)
            down = f32(y - a[1])
            for column in range(max(math.ceil(left), 0), min(math.ceil(right), width)):
                x, across = np.uint32(column), f32(column) - f32(a[0])
                here = _at(near, across, down)
                if here > nearness[np.uint32(y), x]:
                    depth = f32(1) / here
                    albedo = _bilinear(texture, _at(u, across, down) * depth, _at(v, across, down) * depth)
                    lit = albedo * _at(matte, across, down) + _at(shine, across, down)
                    radiance[np.uint32(y), x], nearness[np.uint32(y), x] = lit * depth, here


@kernel
def draw_indices(
    screen: np.ndarray, triangles: np.ndarray, kept: np.ndarray, width: int, height: int
) -> np.ndarray:
    """(row, column): the nearest of the `kept` triangles at each pixel's centre, or -1."""
    indices = np.full((height, width), -1, np.int32)
    inverse_depth = np.zeros((height, width), f32)
    for triangle in kept:
        a = row(screen, triangles[triangle, 0])
        b = row(screen, triangles[triangle, 1])
        c = row(screen, triangles[triangle, 2])
        plane = _plane(a, b, c, 1.0, 1.0, 1.0)
        top = max(math.ceil(min(a[1], b[1], c[1])), 0)
        for y in range(top, min(math.ceil(max(a[1], b[1], c[1])), height)):
            left, right = _span(a, b, c, y)
            for x in range(max(math.ceil(left), 0), min(math.ceil(right), width)):
                here = _at(plane, f32(x - a[0]), f32(y - a[1]))
                if here > inverse_depth[y, x]:
                    inverse_depth[y, x] = here
                    indices[y, x] = triangle
    return indices


@inlined
def _twice_area(a: Vector, b: Vector, c: Vector) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])


@inlined
def _plane(a: Vector, b: Vector, c: Vector, at_a: float, at_b: float, at_c: float) -> tuple:
    """A quantity times nearness: its value at `a`, and its slopes across and down."""
    start = at_a * a[2]
    to_b, to_c, scale = at_b * b[2] - start, at_c * c[2] - start, 1 / _twice_area(a, b, c)
    across = (to_b * (c[1] - a[1]) - to_c * (b[1] - a[1])) * scale
    down = (to_c * (b[0] - a[0]) - to_b * (c[0] - a[0])) * scale
    return f32(start), f32(across), f32(down)


@inlined
def _at(plane: tuple, across: f32, down: f32) -> f32:
    return plane[0] + plane[2] * down + plane[1] * across


@inlined
def _span(a: Vector, b: Vector, c: Vector, y: int) -> tuple[float, float]:
    """Where row `y` enters and leaves a front-facing triangle."""
    left = right = 0.0
    for start, end in ((a, b), (b, c), (c, a)):
        # Both from the upper end, so that two triangles agree on the edge that they share.
        if start[1] <= y < end[1]:
            left = start[0] + (y - start[1]) * ((end[0] - start[0]) / (end[1] - start[1]))
        elif end[1] <= y < start[1]:
            right = end[0] + (y - end[1]) * ((start[0] - end[0]) / (start[1] - end[1]))
    return left, right


@inlined
def _bilinear(texture: np.ndarray, u: f32, v: f32) -> f32:
    # Unsigned indices spare numba's check for negative ones. The clamp guards against slivers.
    left = min(np.uint32(np.int32(u)), np.uint32(texture.shape[1] - 2))
    top = min(np.uint32(np.int32(v)), np.uint32(texture.shape[0] - 2))
    right, bottom, across = left + np.uint32(1), top + np.uint32(1), u - f32(np.int32(u))
    upper = texture[top, left] + across * (texture[top, right] - texture[top, left])
    lower = texture[bottom, left] + across * (texture[bottom, right] - texture[bottom, left])
    return upper + (v - f32(np.int32(v))) * (lower - upper)

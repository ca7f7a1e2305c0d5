"""Triangles: the nearest point on one, and which ones lie over a place."""

from typing import NamedTuple

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.vectors import Vector, dot, subtract

_MOST_CELLS = 1024  # along a side


class PlanIndex(NamedTuple):
    """Triangles, binned by the square cells of the xy plane that their boxes touch."""

    boxes: np.ndarray  # (triangle, 6): lowest x, y and z, then highest
    corner: tuple[float, float]
    per_cell: float
    shape: tuple[int, int]
    starts: np.ndarray  # of each cell, in `members`
    members: np.ndarray


@inlined
def nearest_weights(point: Vector, first: Vector, second: Vector, third: Vector) -> tuple[float, float]:
    """The weights of the second and third corners at the triangle's point nearest to `point`."""
    one, other, offset = subtract(second, first), subtract(third, first), subtract(point, first)
    ones, mixed, others = dot(one, one), dot(one, other), dot(other, other)
    along_one, along_other = dot(offset, one), dot(offset, other)
    area = ones * others - mixed * mixed
    s, t = others * along_one - mixed * along_other, ones * along_other - mixed * along_one
    if s >= 0 and t >= 0 and s + t <= area:
        return s / area, t / area
    # Otherwise it is on an edge. Each `gain` is how much nearer, squared, that is than the first corner.
    s, t = min(max(along_one / ones, 0.0), 1.0), min(max(along_other / others, 0.0), 1.0)
    gain_one, gain_other = s * (2 * along_one - s * ones), t * (2 * along_other - t * others)
    far_edge, along_far = ones - 2 * mixed + others, along_other - along_one + ones - mixed
    r = min(max(along_far / far_edge, 0.0), 1.0)
    if 2 * along_one - ones + r * (2 * along_far - r * far_edge) > max(gain_one, gain_other):
        return 1 - r, r
    return (s, 0.0) if gain_one > gain_other else (0.0, t)


def index_triangles(points: np.ndarray, triangles: np.ndarray, margin: float) -> PlanIndex:
    """Boxes are widened by `margin`."""
    return _index(
        np.ascontiguousarray(points, float), np.ascontiguousarray(triangles, np.uint32), float(margin)
    )


@kernel
def _index(points: np.ndarray, triangles: np.ndarray, margin: float) -> PlanIndex:
    boxes, side = np.empty((len(triangles), 6), np.float32), 1e-6
    west = south = east = north = 0.0
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        for axis in range(3):
            boxes[index, axis] = min(points[a, axis], points[b, axis], points[c, axis]) - margin
            boxes[index, 3 + axis] = max(points[a, axis], points[b, axis], points[c, axis]) + margin
        side += (boxes[index, 3] - boxes[index, 0] + boxes[index, 4] - boxes[index, 1]) / (2 * len(triangles))
        west, south = min(west, boxes[index, 0]), min(south, boxes[index, 1])
        east, north = max(east, boxes[index, 3]), max(north, boxes[index, 4])
    per_cell = 1 / max(side, max(east - west, north - south) / _MOST_CELLS)
    rows, columns = int((east - west) * per_cell) + 1, int((north - south) * per_cell) + 1
    starts, members = np.zeros(rows * columns + 1, np.int32), np.empty(0, np.int32)
    for filling in (False, True):
        for index in range(len(triangles)):
            first, last = int((boxes[index, 1] - south) * per_cell), int((boxes[index, 4] - south) * per_cell)
            for x in range(
                int((boxes[index, 0] - west) * per_cell), int((boxes[index, 3] - west) * per_cell) + 1
            ):
                for cell in range(x * columns + first, x * columns + last + 1):
                    starts[cell] += -1 if filling else 1
                    if filling:
                        members[starts[cell]] = index
        if not filling:
            for cell in range(1, len(starts)):
                starts[cell] += starts[cell - 1]
            members = np.empty(starts[-1], np.int32)
    return PlanIndex(boxes, (west, south), per_cell, (rows, columns), starts, members)


@inlined
def members_at(index: PlanIndex, x: float, y: float) -> range:
    """Where in `index.members` the triangles stand that may lie over this place."""
    along, across = (x - index.corner[0]) * index.per_cell, (y - index.corner[1]) * index.per_cell
    if not (0 <= along < index.shape[0] and 0 <= across < index.shape[1]):
        return range(0)
    cell = int(along) * index.shape[1] + int(across)
    return range(np.int64(index.starts[cell]), np.int64(index.starts[cell + 1]))


@kernel
def highest_below(
    index: PlanIndex, points: np.ndarray, triangles: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The height and number of the first triangle straight down from each place; NaN and −1 if none."""
    heights, found = np.full(len(places), np.nan), np.full(len(places), -1)
    for place in range(len(places)):
        x, y = places[place, 0], places[place, 1]
        for member in members_at(index, x, y):
            triangle = index.members[member]
            a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
            one_x, one_y = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
            other_x, other_y = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
            area, from_x, from_y = one_x * other_y - one_y * other_x, x - points[a, 0], y - points[a, 1]
            s, t = (from_x * other_y - from_y * other_x) / area, (one_x * from_y - one_y * from_x) / area
            if min(s, t, 1 - s - t) > -1e-9 and abs(area) > 1e-9:
                z = points[a, 2] + s * (points[b, 2] - points[a, 2]) + t * (points[c, 2] - points[a, 2])
                if z <= places[place, 2] and not z <= heights[place]:
                    heights[place], found[place] = z, triangle
    return heights, found

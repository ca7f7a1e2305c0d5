"""Ray casting against triangles, through a bounding volume hierarchy."""

from typing import NamedTuple

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.vectors import Vector, cross, dot, row, subtract

_LEAF_TRIANGLES = 4


class Tree(NamedTuple):
    """Nodes in depth-first order, so that a ray walks them without a stack."""

    boxes: np.ndarray  # (node, 6): the low corner, then the high one
    links: np.ndarray  # (node, 3): the first triangle, one past the last, the node after this branch
    corners: np.ndarray  # (3 × triangle, 3), in the leaves' order
    order: np.ndarray  # each of those triangles' index in the mesh


def build_tree(vertices: np.ndarray, triangles: np.ndarray) -> Tree:
    corners = vertices.astype(np.float32)[triangles]
    boxes, links, order = _split(corners.min(1), corners.max(1))
    return Tree(boxes, links, corners[order].reshape(-1, 3), order)


@kernel
def _split(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve each box along its longest side."""
    order = np.arange(len(low))
    boxes = np.empty((2 * len(low), 6), np.float32)
    links = np.empty((2 * len(low), 3), np.int32)
    pending = [(0, len(low))]
    count = 0
    while pending:
        start, stop = pending.pop()
        longest, longest_mm = 0, -1.0
        for axis in range(3):
            least, most = np.inf, -np.inf
            for index in range(start, stop):
                least, most = (min(least, low[order[index], axis]), max(most, high[order[index], axis]))
            boxes[count, axis], boxes[count, 3 + axis] = least - 1e-3, most + 1e-3
            if most - least > longest_mm:
                longest, longest_mm = axis, most - least
        links[count, 0], links[count, 1] = start, stop
        if stop - start > _LEAF_TRIANGLES:
            twice_middle, divide = boxes[count, longest] + boxes[count, 3 + longest], start
            for index in range(start, stop):
                if low[order[index], longest] + high[order[index], longest] < twice_middle:
                    order[index], order[divide] = order[divide], order[index]
                    divide += 1
            if divide in (start, stop):
                divide = (start + stop) // 2
            pending.append((divide, stop))
            pending.append((start, divide))
        count += 1
    for node in range(count - 1, -1, -1):
        is_leaf = links[node, 1] - links[node, 0] <= _LEAF_TRIANGLES
        links[node, 2] = node + 1 if is_leaf else links[links[node + 1, 2], 2]
    return boxes[:count], links[:count], order


@kernel
def cast(tree: Tree, origin: Vector, direction: Vector, reach: float, any_hit: bool) -> tuple[int, float]:
    """The nearest triangle within `reach` (or -1), and how many `direction`s away it is."""
    boxes, links, corners, order = tree
    inverse = 1 / direction[0], 1 / direction[1], 1 / direction[2]
    node, hit = 0, -1
    while node < len(links):
        enter, leave = 0.0, reach
        for axis in range(3):
            at_low = (boxes[node, axis] - origin[axis]) * inverse[axis]
            at_high = (boxes[node, 3 + axis] - origin[axis]) * inverse[axis]
            enter, leave = max(enter, min(at_low, at_high)), min(leave, max(at_low, at_high))
        if enter > leave:
            node = links[node, 2]
            continue
        if links[node, 2] == node + 1:
            for triangle in range(links[node, 0], links[node, 1]):
                a, b = row(corners, 3 * triangle), row(corners, 3 * triangle + 1)
                distance = _distance_to(a, b, row(corners, 3 * triangle + 2), origin, direction)
                if 0 < distance < reach:
                    hit, reach = order[triangle], distance
                    if any_hit:
                        return hit, reach
        node += 1
    return hit, reach


@inlined
def _distance_to(a: Vector, b: Vector, c: Vector, origin: Vector, direction: Vector) -> float:
    """Solve origin + t·direction = a + u·(b − a) + v·(c − a) by Cramer's rule; -1 for a miss."""
    first, second, offset = subtract(b, a), subtract(c, a), subtract(origin, a)
    normal_to_second, normal_to_first = cross(direction, second), cross(offset, first)
    scale = 1 / dot(first, normal_to_second)
    u, v = scale * dot(offset, normal_to_second), scale * dot(direction, normal_to_first)
    return scale * dot(second, normal_to_first) if u >= 0 and v >= 0 and u + v <= 1 else -1.0

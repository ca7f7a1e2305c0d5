"""A block of trilinear voxel elements as lanes, one component of a field at a time.

On a cube, signed sums of the eight corners give the gradient and the four hourglass modes directly.
They are taken along one axis after another.
"""

import numpy as np

from headforge.compiled import inlined
from headforge.kernels.lanes import Real, load, shifted
from headforge.kernels.tensors import Tensor
from headforge.kernels.vectors import Vector, scale

Four = tuple[Real, Real, Real, Real]


@inlined
def _sum_and_difference(low: Real, high: Real) -> tuple[Real, Real]:
    return high + low, high - low


@inlined
def _face(corners: Four) -> Four:
    """Sums of the node, +y, +z and both, signed by 1, y, z and yz."""
    low, low_y = _sum_and_difference(corners[0], corners[1])
    top, top_y = _sum_and_difference(corners[2], corners[3])
    (whole, by_z), (by_y, by_yz) = _sum_and_difference(low, top), _sum_and_difference(low_y, top_y)
    return whole, by_y, by_z, by_yz


@inlined
def _corners(field: np.ndarray, node: int, next_y: int, next_z: int) -> Four:
    return (
        load(field, node),
        load(field, node + next_y),
        load(field, node + next_z),
        load(field, node + next_z + next_y),
    )


@inlined
def _exact_corners(field: np.ndarray, node: int, next_y: int, next_z: int) -> Four:
    top, exact = node + next_z, np.float64
    return exact(field[node]), exact(field[node + next_y]), exact(field[top]), exact(field[top + next_y])


@inlined
def corner_modes(field: np.ndarray, node: int, next_y: int, next_z: int) -> tuple[Vector, Four]:
    """Sums signed by x, y and z, then by yz, zx, xy and xyz, of the elements that start at `node`."""
    return _modes(_corners(field, node, next_y, next_z), _corners(field, node + 1, next_y, next_z))


@inlined
def element_modes(field: np.ndarray, node: int, next_y: int, next_z: int) -> tuple[Vector, float]:
    """Of one element, in float64: the linear modes, and the others' squares as their springs weigh them."""
    near, far = _exact_corners(field, node, next_y, next_z), _exact_corners(field, node + 1, next_y, next_z)
    linear, (by_yz, by_zx, by_xy, by_xyz) = _modes(near, far)
    return linear, by_yz**2 + by_zx**2 + by_xy**2 + 0.5 * by_xyz**2


@inlined
def _modes(near_corners: Four, far_corners: Four) -> tuple[Vector, Four]:
    near, far = _face(near_corners), _face(far_corners)
    by_y, by_xy = _sum_and_difference(near[1], far[1])
    by_z, by_zx = _sum_and_difference(near[2], far[2])
    by_yz, by_xyz = _sum_and_difference(near[3], far[3])
    return (far[0] - near[0], by_y, by_z), (by_yz, by_zx, by_xy, by_xyz)


@inlined
def deformation_gradient(linear_modes: Tensor, per_length: Real) -> Tensor:
    """F = I + ∂u/∂X at the centre, from each component's modes. `per_length` is 1 / edge."""
    quarter = 0.25 * per_length
    u = scale(quarter, linear_modes[0])
    v = scale(quarter, linear_modes[1])
    w = scale(quarter, linear_modes[2])
    return (1 + u[0], v[0], w[0]), (u[1], 1 + v[1], w[1]), (u[2], v[2], 1 + w[2])


@inlined
def corner_forces(linear: Vector, hourglass: Four, stiffness: Real, earlier: Four) -> tuple[Four, Four]:
    """The transpose of `corner_modes`, with springs on the hourglass modes.

    It gives the forces at the near corners (the node, +y, +z and both), from each element and the one
    before it; and the far faces' share, which is the next block's `earlier`.
    """
    (by_x, by_y, by_z), (by_yz, by_zx, by_xy, by_xyz) = linear, hourglass
    far = by_x, by_y + stiffness * by_xy, by_z + stiffness * by_zx, stiffness * (by_yz + 0.5 * by_xyz)
    whole = shifted(earlier[0], far[0]) - by_x
    by_y = shifted(earlier[1], far[1]) + by_y - stiffness * by_xy
    by_z = shifted(earlier[2], far[2]) + by_z - stiffness * by_zx
    by_yz = shifted(earlier[3], far[3]) + stiffness * (by_yz - 0.5 * by_xyz)
    (top, low), (top_y, low_y) = _sum_and_difference(by_z, whole), _sum_and_difference(by_yz, by_y)
    return (low - low_y, low + low_y, top - top_y, top + top_y), far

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
    return modes_of_faces(_corners(field, node, next_y, next_z), _corners(field, node + 1, next_y, next_z))


@inlined
def element_modes(field: np.ndarray, node: int, next_y: int, next_z: int) -> tuple[Vector, float]:
    """Of one element, in float64: the linear modes, and the others' squares as their springs weigh them."""
    near, far = _exact_corners(field, node, next_y, next_z), _exact_corners(field, node + 1, next_y, next_z)
    linear, (by_yz, by_zx, by_xy, by_xyz) = modes_of_faces(near, far)
    return linear, by_yz**2 + by_zx**2 + by_xy**2 + 0.5 * by_xyz**2


@inlined
def modes_of_faces(near_corners: Four, far_corners: Four) -> tuple[Vector, Four]:
    """The linear and hourglass modes of one component of an element's displacement.

    Parameters
    ----------
    near_corners, far_corners
        The component on the faces of low and high x, each at its lowest corner, +y, +z and both.

    Returns
    -------
    tuple
        The sums signed by x, y and z, and those signed by yz, zx, xy and xyz, in the corners' unit.
    """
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
    far = _far_face_modes(linear, hourglass, stiffness)
    behind = (
        shifted(earlier[0], far[0]),
        shifted(earlier[1], far[1]),
        shifted(earlier[2], far[2]),
        shifted(earlier[3], far[3]),
    )
    return _face_forces(_add_near_face_modes(behind, linear, hourglass, stiffness)), far


@inlined
def element_forces(linear: Vector, hourglass: Four, stiffness: Real) -> tuple[Four, Four]:
    """One component of the internal forces at the eight corners of a single element.

    Parameters
    ----------
    linear
        That component's row of the first Piola–Kirchhoff stress, in Pa.
    hourglass
        That component's hourglass modes, in element edges.
    stiffness
        The modulus of the hourglass springs, in Pa.

    Returns
    -------
    tuple
        The forces on the near and far faces, with corners ordered as in `modes_of_faces`.
        Each is in Pa, as a stress on a quarter of a face.
    """
    near = _add_near_face_modes((0.0, 0.0, 0.0, 0.0), linear, hourglass, stiffness)
    far = _far_face_modes(linear, hourglass, stiffness)
    return _face_forces(near), _face_forces(far)


@inlined
def _far_face_modes(linear: Vector, hourglass: Four, stiffness: Real) -> Four:
    by_x, by_y, by_z = linear
    by_yz, by_zx, by_xy, by_xyz = hourglass
    return by_x, by_y + stiffness * by_xy, by_z + stiffness * by_zx, stiffness * (by_yz + 0.5 * by_xyz)


@inlined
def _add_near_face_modes(face: Four, linear: Vector, hourglass: Four, stiffness: Real) -> Four:
    by_x, by_y, by_z = linear
    by_yz, by_zx, by_xy, by_xyz = hourglass
    return (
        face[0] - by_x,
        face[1] + by_y - stiffness * by_xy,
        face[2] + by_z - stiffness * by_zx,
        face[3] + stiffness * (by_yz - 0.5 * by_xyz),
    )


@inlined
def _face_forces(modes: Four) -> Four:
    """The transpose of `_face`."""
    whole, by_y, by_z, by_yz = modes
    top, low = _sum_and_difference(by_z, whole)
    top_y, low_y = _sum_and_difference(by_yz, by_y)
    return low - low_y, low + low_y, top - top_y, top + top_y

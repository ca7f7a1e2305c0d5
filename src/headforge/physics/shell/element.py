"""The four-node shell's kinematics, and by their transpose its forces.

A field over the element is f₀ + ξ f_a + η f_b + ξη f_h. Membrane and bending strains are taken at the
centre. The hourglass term f_h adds the strain that varies across the element, as in a bent beam, and
meets the material's own stiffness and yield stress: there is no hourglass coefficient. Transverse shear
is tied at the middles of the edges (MITC4). Every strain is zero for a rigid motion, warped or not.
All modes here, of position too, are kept four times over, as sums of the corners' values.
"""

import math
from typing import NamedTuple

from headforge.compiled import inlined
from headforge.kernels.lanes import Real
from headforge.kernels.vectors import Vector, add, add_scaled, cross, dot, scale, subtract

Axes = tuple[Vector, Vector, Vector]


class Shape(NamedTuple):
    """The half-axes a and b and the taper h, in the element's own axes. x runs along a."""

    ax: Real
    bx: Real
    by: Real
    hx: Real
    hy: Real
    warp: Real
    per_ax: Real
    per_by: Real


class Plane(NamedTuple):
    """Strains in the sheet's plane, or curvatures, or the loads that do work on them."""

    swell: Real  # xx + yy
    stretch: Real  # xx − yy
    shear: Real  # 2 xy
    varying_x: Real  # the part of xx that goes with η
    varying_y: Real  # the part of yy that goes with ξ


class Transverse(NamedTuple):
    """How far the edges slip against the directors, or the forces that resist it."""

    along_a: Real
    along_b: Real
    varying_a: Real
    varying_b: Real
    drill: Real  # the nodes' turn about the normal, beyond the sheet's


@inlined
def modes(
    first: Vector, second: Vector, third: Vector, fourth: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Four times f₀, f_a, f_b and f_h, from the corners' values."""
    one, other = subtract(third, first), subtract(second, fourth)
    odd, even = add(first, third), add(second, fourth)
    return add(odd, even), add(one, other), subtract(one, other), subtract(odd, even)


@inlined
def corner_loads(mean: Vector, a: Vector, b: Vector, h: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """The transpose of `modes`."""
    one, other, odd, even = add(a, b), subtract(a, b), add(mean, h), subtract(mean, h)
    return subtract(odd, one), add(even, other), add(odd, one), subtract(even, other)


@inlined
def frame(a: Vector, b: Vector, h: Vector) -> tuple[Axes, Shape]:
    normal = cross(a, b)
    ax, area = math.sqrt(dot(a, a)), math.sqrt(dot(normal, normal))
    per_ax, per_area = 1 / ax, 1 / area
    x, z = scale(per_ax, a), scale(per_area, normal)
    y = cross(z, x)
    return (x, y, z), Shape(
        ax, dot(b, x), area * per_ax, dot(h, x), dot(h, y), dot(h, z), per_ax, ax * per_area
    )


@inlined
def to_local(axes: Axes, vector: Vector) -> Vector:
    return dot(axes[0], vector), dot(axes[1], vector), dot(axes[2], vector)


@inlined
def to_world(axes: Axes, vector: Vector) -> Vector:
    return add_scaled(add_scaled(scale(vector[0], axes[0]), vector[1], axes[1]), vector[2], axes[2])


@inlined
def along(axis: Vector, vectors: tuple[Vector, ...]) -> tuple[Real, ...]:
    return dot(axis, vectors[0]), dot(axis, vectors[1]), dot(axis, vectors[2]), dot(axis, vectors[3])


@inlined
def _slopes(shape: Shape, f_a: Real, f_b: Real, f_h: Real) -> Vector:
    """∂f/∂x and ∂f/∂y at the centre, and what a linear field leaves of f_h."""
    f_x = f_a * shape.per_ax
    f_y = (f_b - shape.bx * f_x) * shape.per_by
    return f_x, f_y, f_h - shape.hx * f_x - shape.hy * f_y


@inlined
def _slope_loads(shape: Shape, on_x: Real, on_y: Real, on_rest: Real) -> Vector:
    """The transpose of `_slopes`."""
    on_b = (on_y - shape.hy * on_rest) * shape.per_by
    return (on_x - shape.hx * on_rest - shape.bx * on_b) * shape.per_ax, on_b, on_rest


@inlined
def membrane_strain(shape: Shape, a: Vector, b: Vector, h: Vector) -> tuple[Plane, Real]:
    """From the modes of one step's shifts, in local axes. Also the sheet's spin about its normal."""
    u_x, u_y, u_rest = _slopes(shape, a[0], b[0], h[0])
    v_x, v_y, v_rest = _slopes(shape, a[1], b[1], h[1])
    w_x, w_y, _ = _slopes(shape, a[2], b[2], h[2])
    spin = 0.5 * (v_x - u_y)
    # To second order, so that turning stretches nothing.
    xx, yy = u_x - 0.5 * w_x * w_x, v_y - 0.5 * w_y * w_y
    varying_x = (u_rest + shape.warp * w_x) * shape.per_ax
    varying_y = (v_rest + shape.warp * w_y) * shape.per_by
    return Plane(xx + yy - spin * spin, xx - yy, u_y + v_x - w_x * w_y, varying_x, varying_y), spin


@inlined
def curvature(shape: Shape, p: tuple[Real, ...], q: tuple[Real, ...]) -> Plane:
    """From the modes of the directors' tilts along x and along y."""
    p_x, p_y, p_rest = _slopes(shape, p[1], p[2], p[3])
    q_x, q_y, q_rest = _slopes(shape, q[1], q[2], q[3])
    return Plane(p_x + q_y, p_x - q_y, p_y + q_x, p_rest * shape.per_ax, q_rest * shape.per_by)


@inlined
def slip(shape: Shape, rise: Vector, p: tuple[Real, ...], q: tuple[Real, ...], drill: Real) -> Transverse:
    """`rise` holds the modes a, b and h of the shifts along the normal."""
    twist = 4 * rise[2] + p[0] * shape.hx + q[0] * shape.hy
    return Transverse(
        4 * rise[0] + p[0] * shape.ax + p[2] * shape.hx + q[2] * shape.hy,
        4 * rise[1] + p[0] * shape.bx + q[0] * shape.by + p[1] * shape.hx + q[1] * shape.hy,
        twist + p[2] * shape.ax,
        twist + p[1] * shape.bx + q[1] * shape.by,
        drill,
    )


@inlined
def shift_loads(shape: Shape, force: Plane, grip: Transverse) -> tuple[Vector, Vector, Vector]:
    """The transpose of `membrane_strain` and `slip`: what acts on the shifts' modes, in local axes."""
    on_u_rest, on_v_rest = force.varying_x * shape.per_ax, force.varying_y * shape.per_by
    u = _slope_loads(shape, force.swell + force.stretch, force.shear + 2 * grip.drill, on_u_rest)
    v = _slope_loads(shape, force.shear - 2 * grip.drill, force.swell - force.stretch, on_v_rest)
    w_b = shape.warp * on_v_rest * shape.per_by
    w_a = (shape.warp * on_u_rest - shape.bx * w_b) * shape.per_ax
    w_h = 4 * (grip.varying_a + grip.varying_b)
    return (u[0], v[0], w_a + 4 * grip.along_a), (u[1], v[1], w_b + 4 * grip.along_b), (u[2], v[2], w_h)


@inlined
def tilt_loads(shape: Shape, moment: Plane, grip: Transverse) -> tuple[tuple[Real, ...], tuple[Real, ...]]:
    """The transpose of `curvature` and `slip`: what acts on the tilts' modes."""
    p = _slope_loads(shape, moment.swell + moment.stretch, moment.shear, moment.varying_x * shape.per_ax)
    q = _slope_loads(shape, moment.shear, moment.swell - moment.stretch, moment.varying_y * shape.per_by)
    twist = grip.varying_a + grip.varying_b
    p_0 = grip.along_a * shape.ax + grip.along_b * shape.bx + twist * shape.hx
    q_0 = grip.along_b * shape.by + twist * shape.hy
    p_a = p[0] + grip.along_b * shape.hx + grip.varying_b * shape.bx
    q_a = q[0] + grip.along_b * shape.hy + grip.varying_b * shape.by
    p_b, q_b = p[1] + grip.along_a * shape.hx + grip.varying_a * shape.ax, q[1] + grip.along_a * shape.hy
    return (p_0, p_a, p_b, p[2]), (q_0, q_a, q_b, q[2])

"""A node's equation of motion in a moving frame, for any number type.

    a = −a₀ − α × x − ω × (ω × x) − 2ω × v − f / m

The frame has the acceleration a₀, the angular velocity ω and the angular acceleration α.
Lengths are in element edges.
"""

from headforge.compiled import inlined
from headforge.kernels.lanes import Real
from headforge.kernels.vectors import Vector, add_scaled, cross, dot, multiply, subtract


@inlined
def inertial_acceleration(
    position: Vector, by_position: tuple[Vector, Vector, Vector], frame_acceleration: Vector
) -> Vector:
    """The terms that depend on the position alone: −a₀ − α × x − ω × (ω × x).

    Parameters
    ----------
    position
        The node's present position x, in edges.
    by_position
        The rows of the matrix that takes x to −α × x − ω × (ω × x), in 1/s².
    frame_acceleration
        a₀, in edges/s².

    Returns
    -------
    Vector
        The acceleration, in edges/s².
    """
    rotational = dot(by_position[0], position), dot(by_position[1], position), dot(by_position[2], position)
    return subtract(rotational, frame_acceleration)


@inlined
def next_velocity(
    velocity: Vector,
    inertial: Vector,
    twice_angular_velocity: Vector,
    internal_force: Vector,
    inverse_mass: Real,
    free: Vector,
    elapsed_s: Real,
) -> Vector:
    """The velocity after one central-difference step.

    Parameters
    ----------
    velocity
        The velocity half a step ago, in edges/s.
    inertial
        The result of `inertial_acceleration`, in edges/s².
    twice_angular_velocity
        2ω, in rad/s.
    internal_force
        f, in Pa, as a stress on a quarter of a face.
    inverse_mass
        The acceleration that a unit of that force causes, in edges/s² per Pa.
    free
        1 for each axis along which the node may move, and 0 for the others.
    elapsed_s
        The time between the two velocities.

    Returns
    -------
    Vector
        The velocity half a step ahead, in edges/s.
    """
    acceleration = subtract(inertial, cross(twice_angular_velocity, velocity))
    acceleration = add_scaled(acceleration, -inverse_mass, internal_force)
    return multiply(free, add_scaled(velocity, elapsed_s, acceleration))

"""One central-difference step of many impacts, as CUDA kernels.

A step is two kernels: `internal_forces` has a thread for each element, and `move_nodes` one for each node.
The grid's second axis is the impact. These kernels only fetch and store. The mathematics is in the
functions that the CPU's step calls too, which run here on `single` numbers.
"""

import warnings

import numpy as np
from numba import cuda

from headforge.compiled import inlined
from headforge.kernels.hexahedra import Four, deformation_gradient, element_forces, modes_of_faces
from headforge.kernels.lanes import WIDTH, Real
from headforge.kernels.single import plain, single
from headforge.kernels.vectors import Vector, add, add_scaled, dot
from headforge.physics.solid import step as cpu
from headforge.physics.solid.dynamics import inertial_acceleration, next_velocity
from headforge.physics.solid.material import Moduli, respond

# numba-cuda 0.30 looks this alias up before it compiles anything, and numpy 2.5 has removed it.
vars(np).setdefault("row_stack", np.vstack)
# A coarse mesh or a last, small batch cannot fill a GPU, and the user can do nothing about that.
warnings.filterwarnings("ignore", ".*Grid size .* GPU under-utilization")

# A quantity that takes up one register of a block on the CPU is one row of a table here.
_MODULI = cpu.MODULI // WIDTH
_INVERSE_DENSITY = cpu.LIGHTNESS // WIDTH
_TENSION = cpu.TENSION // WIDTH
_HOURGLASS = cpu.HOURGLASS // WIDTH
_MASS = cpu.MASS // WIDTH
_INVERSE_MASS = cpu.MOBILITY // WIDTH
_POSITION = cpu.PLACE // WIDTH
_FREE = cpu.FREE // WIDTH
_ANGULAR_ACCELERATION = cpu.SPIN_UP // WIDTH
_TWICE_ANGULAR_VELOCITY = cpu.TWICE_SPIN // WIDTH
_BY_POSITION = cpu.BY_PLACE // WIDTH
_FRAME_ACCELERATION = cpu.SPEED_UP // WIDTH
_KICK_S = cpu.KICK_S // WIDTH
_DRIFT_S = cpu.DRIFT_S // WIDTH
_RELAXED_SHARE = cpu.FORGOTTEN // WIDTH

# The rows of an impact's state. The last name of each line is their number.
DISPLACEMENT, VELOCITY, WORK, ENERGY, NODE_ROWS = 0, 3, 6, 7, 8
MEMORY, MEMORY_SHEAR, WAVE_SPEED2, ELEMENT_ROWS = 0, 3, 6, 7


@cuda.jit(cache=True)
def internal_forces(
    corners: np.ndarray,
    elements: np.ndarray,
    springs: np.ndarray,
    spring_rates: np.ndarray,
    node_state: np.ndarray,
    element_state: np.ndarray,
    forces: np.ndarray,
    drives: np.ndarray,
    step: int,
) -> None:
    """Update each element's stress, and write the forces of the elements and springs into their slots.

    Parameters
    ----------
    corners, elements, springs, spring_rates
        The body; see `Tables`.
    node_state
        Displacements in element edges, among others; shape (impact, NODE_ROWS, node).
    element_state
        Each element's viscoelastic memory, and its squared wave speed in m²/s²;
        shape (impact, ELEMENT_ROWS, aligned(elements)).
    forces
        The result, in Pa; shape (impact, 3, slot).
    drives
        What `set_drive` gives for each step of this frame; shape (impact, quantity, step).
        An impact sits out the steps whose length is zero.
    step
        Which step of the frame this is.
    """
    item, impact = cuda.grid(2)
    drive = drives[impact]
    if drive[_DRIFT_S, step] == 0:
        return
    displacement = node_state[impact]
    spring = item - corners.shape[1]
    if spring < 0:
        _update_element(
            corners, elements, displacement, element_state[impact], forces[impact], drive, step, item
        )
    elif spring < len(spring_rates):
        first_slot = 8 * element_state.shape[2]
        _update_spring(springs, spring_rates, displacement, forces[impact], first_slot, spring)


@cuda.jit(cache=True)
def move_nodes(
    nodes: np.ndarray,
    node_slots: np.ndarray,
    node_state: np.ndarray,
    forces: np.ndarray,
    drives: np.ndarray,
    step: int,
) -> None:
    """Add up the forces on each node, and advance its velocity and displacement.

    Parameters
    ----------
    nodes, node_slots
        The body; see `Tables`.
    node_state
        Displacements in edges and velocities in edges/s. It also holds each node's share of the load's
        work in this frame and of the kinetic energy, in the units of `StepControl.finish_frame`.
    forces, drives, step
        As for `internal_forces`.
    """
    node, impact = cuda.grid(2)
    drive = drives[impact]
    if node < nodes.shape[1] and drive[_DRIFT_S, step] != 0:
        _update_node(nodes, node_slots, node_state[impact], forces[impact], drive, step, node)


@cuda.jit(cache=True)
def summarise(node_state: np.ndarray, element_state: np.ndarray, summaries: np.ndarray) -> None:
    """Reduce what the energy check and the time step need to a few parts, which the host combines.

    Parameters
    ----------
    node_state, element_state
        As the frame's last step left them.
    summaries
        The result; shape (impact, 3, part). Its rows are sums of work, sums of kinetic energy,
        and maxima of the squared wave speed.
    """
    part, impact = cuda.grid(2)
    parts = summaries.shape[2]
    if part >= parts:
        return
    work = single(0)
    energy = single(0)
    for node in range(part, node_state.shape[2], parts):
        work = work + node_state[impact, WORK, node]
        energy = energy + node_state[impact, ENERGY, node]
    speed2 = single(0)
    for element in range(part, element_state.shape[2], parts):
        speed2 = max(speed2, single(element_state[impact, WAVE_SPEED2, element]))
    _put_vector(summaries[impact], 0, part, (work, energy, speed2))


@cuda.jit(cache=True)
def record(
    watched: np.ndarray, node_state: np.ndarray, edge_mm: float, displacement_mm: np.ndarray, frame: int
) -> None:
    """Keep the watched nodes' present displacements.

    Parameters
    ----------
    watched
        See `Tables`.
    node_state
        As for `move_nodes`.
    edge_mm
        The length of an element's edge.
    displacement_mm
        The result; shape (impact, frame, 3, watched node).
    frame
        Which frame is written.
    """
    index, impact = cuda.grid(2)
    if index < len(watched):
        for axis in range(3):
            in_edges = single(node_state[impact, DISPLACEMENT + axis, watched[index]])
            displacement_mm[impact, frame, axis, index] = plain(edge_mm * in_edges)


@cuda.jit(cache=True)
def reset(state: np.ndarray, rows_of_ones: int) -> None:
    """Fill an array on the GPU, which is much faster than sending it from the host.

    Parameters
    ----------
    state
        The array; shape (impact, row, column).
    rows_of_ones
        How many rows, from the first, are set to 1. The others are set to 0.
    """
    column, impact = cuda.grid(2)
    if column < state.shape[2]:
        for row in range(state.shape[1]):
            state[impact, row, column] = 1 if row < rows_of_ones else 0


@inlined
def _update_element(
    corners: np.ndarray,
    elements: np.ndarray,
    node_state: np.ndarray,
    state: np.ndarray,
    forces: np.ndarray,
    drive: np.ndarray,
    step: int,
    element: int,
) -> None:
    # Everything is read before anything is written, so that the reads can be in flight together.
    near = corners[0, element], corners[1, element], corners[2, element], corners[3, element]
    far = corners[4, element], corners[5, element], corners[6, element], corners[7, element]
    linear_x, hourglass_x = _modes(node_state, DISPLACEMENT, near, far)
    linear_y, hourglass_y = _modes(node_state, DISPLACEMENT + 1, near, far)
    linear_z, hourglass_z = _modes(node_state, DISPLACEMENT + 2, near, far)
    long_term, prony, stiffening = _vector(elements, _MODULI, element)
    response = respond(
        deformation_gradient((linear_x, linear_y, linear_z), single(1)),
        (_vector(state, MEMORY, element), _vector(state, MEMORY_SHEAR, element)),
        Moduli(long_term, prony, stiffening, single(elements[_MODULI + 3, element])),
        single(drive[_RELAXED_SHARE, step]),
        dot(_vector(drive, _ANGULAR_ACCELERATION, step), _vector(elements, _TENSION, element)),
    )
    stiffness = elements[_HOURGLASS, element] * response.shear_modulus
    speed2 = elements[_INVERSE_DENSITY, element] * response.wave_modulus

    state[WAVE_SPEED2, element] = plain(speed2)
    _put_vector(state, MEMORY, element, response.memory[0])
    _put_vector(state, MEMORY_SHEAR, element, response.memory[1])
    # The stress is held by columns, and each component of the force takes a row.
    first, second, third = response.stress
    along_x = element_forces((first[0], second[0], third[0]), hourglass_x, stiffness)
    along_y = element_forces((first[1], second[1], third[1]), hourglass_y, stiffness)
    along_z = element_forces((first[2], second[2], third[2]), hourglass_z, stiffness)
    for face in range(2):
        for corner in range(4):
            slot = (4 * face + corner) * state.shape[1] + element
            force = along_x[face][corner], along_y[face][corner], along_z[face][corner]
            _put_vector(forces, 0, slot, force)


@inlined
def _update_spring(
    springs: np.ndarray,
    rates: np.ndarray,
    node_state: np.ndarray,
    forces: np.ndarray,
    first_slot: int,
    spring: int,
) -> None:
    axis = springs[0, spring]
    one_end = node_state[DISPLACEMENT + axis, springs[1, spring]]
    other_end = node_state[DISPLACEMENT + axis, springs[2, spring]]
    force = rates[spring] * (one_end - other_end)
    forces[axis, first_slot + spring] = force
    forces[axis, first_slot + len(rates) + spring] = -force


@inlined
def _update_node(
    nodes: np.ndarray,
    node_slots: np.ndarray,
    state: np.ndarray,
    forces: np.ndarray,
    drive: np.ndarray,
    step: int,
    node: int,
) -> None:
    displacement = _vector(state, DISPLACEMENT, node)
    velocity = _vector(state, VELOCITY, node)
    earlier_work = single(state[WORK, node]) if step else single(0)
    force = single(0), single(0), single(0)
    for row in range(len(node_slots)):
        force = add(force, _vector(forces, 0, node_slots[row, node]))

    position = add(_vector(nodes, _POSITION, node), displacement)
    by_position = (
        _vector(drive, _BY_POSITION, step),
        _vector(drive, _BY_POSITION + 3, step),
        _vector(drive, _BY_POSITION + 6, step),
    )
    inertial = inertial_acceleration(position, by_position, _vector(drive, _FRAME_ACCELERATION, step))
    kick_s = single(drive[_KICK_S, step])
    velocity = next_velocity(
        velocity,
        inertial,
        _vector(drive, _TWICE_ANGULAR_VELOCITY, step),
        force,
        single(nodes[_INVERSE_MASS, node]),
        _vector(nodes, _FREE, node),
        kick_s,
    )
    displacement = add_scaled(displacement, single(drive[_DRIFT_S, step]), velocity)
    mass = single(nodes[_MASS, node])

    _put_vector(state, DISPLACEMENT, node, displacement)
    _put_vector(state, VELOCITY, node, velocity)
    state[WORK, node] = plain(earlier_work + kick_s * mass * dot(inertial, velocity))
    state[ENERGY, node] = plain(0.5 * mass * dot(velocity, velocity))


@inlined
def _modes(table: np.ndarray, row: int, near: Four, far: Four) -> tuple[Vector, Four]:
    return modes_of_faces(_face(table, row, near), _face(table, row, far))


@inlined
def _face(table: np.ndarray, row: int, nodes: Four) -> Four:
    return (
        single(table[row, nodes[0]]),
        single(table[row, nodes[1]]),
        single(table[row, nodes[2]]),
        single(table[row, nodes[3]]),
    )


@inlined
def _vector(table: np.ndarray, row: int, column: int) -> tuple[Real, Real, Real]:
    return single(table[row, column]), single(table[row + 1, column]), single(table[row + 2, column])


@inlined
def _put_vector(table: np.ndarray, row: int, column: int, vector: Vector) -> None:
    table[row, column] = plain(vector[0])
    table[row + 1, column] = plain(vector[1])
    table[row + 2, column] = plain(vector[2])

"""One central-difference step of a body in a moving frame.

Lengths are in voxel edges. A block is WIDTH elements of a row, and the nodes at their low corners. Blocks
are swept in order, so once one is done its nodes have all their forces, and no later block reads them:
they move while still in cache. A few blocks go through each stage together, because short loops keep
their values in registers.
"""

import math
from typing import NamedTuple

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.blocks import (
    load_four,
    load_three_vectors,
    load_vector,
    offsets,
    store_all,
    store_vector,
)
from headforge.kernels.hexahedra import corner_forces, corner_modes, deformation_gradient
from headforge.kernels.lanes import WIDTH, Real, largest, load, spread, store, total
from headforge.kernels.vectors import Vector, add, add_scaled, cross, dot, multiply, scale, subtract
from headforge.physics.solid.material import Moduli, respond

# Where each quantity lies in a block of each array. The last name is the block's size.
PRESENT, MODULI, LIGHTNESS, TENSION, HOURGLASS, ELEMENT = offsets(1, 4, 1, 3, 1)
MASS, MOBILITY, PLACE, FREE, NODE = offsets(1, 1, 3, 3)
MEMORY, MEMORY_SHEAR, HISTORY = offsets(3, 3)
SPIN_UP, TWICE_SPIN, BY_PLACE, SPEED_UP, KICK_S, DRIFT_S, FORGOTTEN, DRIVE = offsets(3, 3, 9, 3, 1, 1, 1)
_LINEAR, _BENDING, _STIFFNESS, _SCRATCH = offsets(9, 12, 1)
_VECTOR, _FOUR, _TOGETHER = 3 * WIDTH, 4 * WIDTH, 24


class Layout(NamedTuple):
    starts: np.ndarray  # each block's first node, in a flat field
    strides: tuple[int, int, int]
    elements: np.ndarray  # (block, ELEMENT)
    nodes: np.ndarray  # (block, NODE)
    spring_ends: np.ndarray  # (spring, 2), in a flat field
    spring_rates: np.ndarray
    relaxation_s: float


class State(NamedTuple):
    displacement: np.ndarray  # a flat field
    resistance: np.ndarray  # a flat field: the forces gathered so far
    velocity: np.ndarray  # (block, 3 × WIDTH)
    history: np.ndarray  # (block, HISTORY)


@kernel
def step(layout: Layout, state: State, drive: np.ndarray) -> tuple[float, float, float]:
    """The inertial load's power, the kinetic energy, and the squared speed of the fastest wave in m²/s².

    `drive` is one block, the same in every lane: the frame's motion and the step's length.
    """
    scratch, zero = np.empty((_TOGETHER, _SCRATCH), np.float32), spread(0.0)
    far_faces, power, energy, fastest = np.zeros((3, _FOUR), np.float32), zero, zero, zero
    _pull_springs(layout, state.displacement.ravel(), state.resistance.ravel())
    for first in range(0, len(layout.starts), _TOGETHER):
        starts = layout.starts[first : first + _TOGETHER]
        for axis in range(3):
            _deform(state.displacement[axis], starts, layout.strides, scratch, axis)
        fastest = _stress(
            layout.elements[first:], state.history[first:], len(starts), scratch, drive, fastest
        )
        for axis in range(3):
            _resist(state.resistance[axis], starts, layout.strides, scratch, axis, far_faces)
        nodes, velocity = layout.nodes[first:], state.velocity[first:]
        power, energy = _move(nodes, state.displacement, velocity, starts, scratch, drive, power, energy)
    return total(power), total(energy) / 2, largest(fastest)


@inlined
def set_motion(drive: np.ndarray, speed_up: Vector, spin: Vector, spin_up: Vector, swirl: Vector) -> None:
    """The frame's. `swirl` is the spin as far as its centrifugal load counts."""
    store_vector(drive, SPEED_UP, speed_up)
    store_vector(drive, SPIN_UP, spin_up)
    store_vector(drive, TWICE_SPIN, scale(2, spin))
    for axis, place in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
        inertial = subtract(cross(place, spin_up), cross(swirl, cross(swirl, place)))
        store_vector(drive, BY_PLACE + axis * WIDTH, inertial, 3 * WIDTH)


@inlined
def set_times(drive: np.ndarray, kick_s: float, drift_s: float, relaxation_s: float) -> None:
    store_vector(drive, KICK_S, (kick_s, drift_s, -math.expm1(-kick_s / relaxation_s)))


@inlined
def _pull_springs(layout: Layout, displacement: np.ndarray, resistance: np.ndarray) -> None:
    for spring in range(len(layout.spring_rates)):
        one, other = layout.spring_ends[spring, 0], layout.spring_ends[spring, 1]
        force = layout.spring_rates[spring] * (displacement[one] - displacement[other])
        resistance[one] += force
        resistance[other] -= force


@inlined
def _deform(field: np.ndarray, starts: np.ndarray, strides: tuple, scratch: np.ndarray, axis: int) -> None:
    """Leaves one component's modes in `scratch`."""
    for block in range(len(starts)):
        linear, hourglass = corner_modes(field, starts[block], strides[0], strides[1])
        store_vector(scratch, block * _SCRATCH + _LINEAR + axis * _VECTOR, linear)
        store_all(scratch, block * _SCRATCH + _BENDING + axis * _FOUR, hourglass)


@inlined
def _stress(
    elements: np.ndarray,
    history: np.ndarray,
    count: int,
    scratch: np.ndarray,
    drive: np.ndarray,
    fastest: Real,
) -> Real:
    """Leaves the stress in place of the linear modes. An absent element counts as undeformed."""
    for block in range(count):
        own, past, slot = block * ELEMENT, block * HISTORY, block * _SCRATCH + _LINEAR
        response = respond(
            deformation_gradient(load_three_vectors(scratch, slot), load(elements, own + PRESENT)),
            (load_vector(history, past + MEMORY), load_vector(history, past + MEMORY_SHEAR)),
            Moduli(*load_four(elements, own + MODULI)),
            load(drive, FORGOTTEN),
            dot(load_vector(drive, SPIN_UP), load_vector(elements, own + TENSION)),
        )
        store_vector(history, past + MEMORY, response.memory[0])
        store_vector(history, past + MEMORY_SHEAR, response.memory[1])
        store_vector(scratch, slot, response.stress[0], _VECTOR)
        store_vector(scratch, slot + WIDTH, response.stress[1], _VECTOR)
        store_vector(scratch, slot + 2 * WIDTH, response.stress[2], _VECTOR)
        store(
            scratch, block * _SCRATCH + _STIFFNESS, load(elements, own + HOURGLASS) * response.shear_modulus
        )
        fastest = max(fastest, response.wave_modulus * load(elements, own + LIGHTNESS))
    return fastest


@inlined
def _resist(
    field: np.ndarray,
    starts: np.ndarray,
    strides: tuple,
    scratch: np.ndarray,
    axis: int,
    far_faces: np.ndarray,
) -> None:
    """Leaves one component of the whole force on each block's nodes, and adds to the rows yet to come."""
    (next_y, next_z, _), far = strides, load_four(far_faces, axis * _FOUR)
    for block in range(len(starts)):
        node, slot = starts[block], block * _SCRATCH
        stress = load_vector(scratch, slot + _LINEAR + axis * _VECTOR)
        hourglass = load_four(scratch, slot + _BENDING + axis * _FOUR)
        forces, far = corner_forces(stress, hourglass, load(scratch, slot + _STIFFNESS), far)
        store(scratch, slot + _LINEAR + axis * _VECTOR, forces[0] + load(field, node))
        store(field, node, 0.0)
        store(field, node + next_y, forces[1] + load(field, node + next_y))
        store(field, node + next_z, forces[2] + load(field, node + next_z))
        store(field, node + next_y + next_z, forces[3] + load(field, node + next_y + next_z))
    store_all(far_faces, axis * _FOUR, far)


@inlined
def _move(
    nodes: np.ndarray,
    displacement: np.ndarray,
    velocities: np.ndarray,
    starts: np.ndarray,
    scratch: np.ndarray,
    drive: np.ndarray,
    power: Real,
    energy: Real,
) -> tuple[Real, Real]:
    """a = −a₀ − α × x − ω × (ω × x) − 2ω × v − f / m. Adds up the load's power, and m v²."""
    apart = displacement.shape[1]
    for block in range(len(starts)):
        own, moved = block * NODE, load_vector(displacement, starts[block], apart)
        place, by_place = add(load_vector(nodes, own + PLACE), moved), load_three_vectors(drive, BY_PLACE)
        inertial = dot(by_place[0], place), dot(by_place[1], place), dot(by_place[2], place)
        inertial = subtract(inertial, load_vector(drive, SPEED_UP))
        velocity = load_vector(velocities, block * _VECTOR)
        acceleration = subtract(inertial, cross(load_vector(drive, TWICE_SPIN), velocity))
        resistance = load_vector(scratch, block * _SCRATCH + _LINEAR, _VECTOR)
        acceleration = add_scaled(acceleration, -load(nodes, own + MOBILITY), resistance)
        velocity = add_scaled(velocity, load(drive, KICK_S), acceleration)
        velocity = multiply(load_vector(nodes, own + FREE), velocity)
        store_vector(velocities, block * _VECTOR, velocity)
        store_vector(displacement, starts[block], add_scaled(moved, load(drive, DRIFT_S), velocity), apart)
        mass = load(nodes, own + MASS)
        power, energy = power + mass * dot(inertial, velocity), energy + mass * dot(velocity, velocity)
    return power, energy

"""All shells' forces for one step. Lanes are WIDTH shells of one metal, so that one impact fills them.

The work is cut into passes over a few blocks. Each pass fits the registers, and the CPU overlaps one
block's square roots with the next's arithmetic.
"""

from typing import NamedTuple

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.blocks import (
    load_five,
    load_four,
    load_three_vectors,
    load_vector,
    offsets,
    store_all,
    store_vector,
)
from headforge.kernels.lanes import WIDTH, Real, align_stack, load, spread, store, total
from headforge.kernels.records import SECOND, gather, scatter_subtract
from headforge.kernels.vectors import Vector, add, add_scaled, dot, scale
from headforge.physics.shell import element
from headforge.physics.shell.element import Plane, Shape, Transverse, along, to_local, to_world
from headforge.physics.shell.plasticity import (
    LAYER_HEIGHT,
    MIDDLE_WEIGHT,
    OUTER_WEIGHT,
    Moduli,
    update_stress,
)

# Where a block's registers start. Each layer holds five stresses and then its yield stress.
LAYERS, GRIP, THICKNESS, GRIP_RATES, RATE_FACTOR, LEVERS, BLOCK = offsets(9, 18, 5, 1, 3, 1, 2)[1:]
LAYER, VECTOR = 6 * WIDTH, 3 * WIDTH
# And those of its slot in the scratch, which starts with its axes.
_SHAPE, _MEMBRANE, _BENDING, _SHIFTS, _TURNS, SLOT = offsets(9, 8, 5, 5, 9, 12)[1:]
_P, _Q, _DRILL = _TURNS, _TURNS + 4 * WIDTH, _TURNS + 8 * WIDTH
BATCH = 6


class Sheets(NamedTuple):
    blocks: np.ndarray  # (block, BLOCK), each starting with the shells' modes a, b and h of position
    corners: np.ndarray  # (block, 4, WIDTH): where each corner's record starts
    moduli: np.ndarray  # (block, 6)
    scratch: np.ndarray  # (BATCH, SLOT)


@inlined
def _shape(scratch: np.ndarray, slot: int) -> Shape:
    return Shape(*load_four(scratch, slot + _SHAPE), *load_four(scratch, slot + _SHAPE + 4 * WIDTH))


@inlined
def moduli_in(table: np.ndarray, block: int) -> Moduli:
    area, shear, young, at_zero = table[block, 0], table[block, 1], table[block, 2], table[block, 3]
    rest = spread(table[block, 4]), spread(table[block, 5])
    return Moduli(spread(area), spread(shear), spread(young), spread(at_zero), *rest)


@inlined
def step_modes(steps: np.ndarray, corners: np.ndarray, block: int, offset: int) -> tuple[Vector, ...]:
    at = 4 * WIDTH * block
    first, second = gather(steps, corners, at, offset), gather(steps, corners, at + WIDTH, offset)
    third = gather(steps, corners, at + 2 * WIDTH, offset)
    return element.modes(first, second, third, gather(steps, corners, at + 3 * WIDTH, offset))


@inlined
def _move(blocks: np.ndarray, at: int, scratch: np.ndarray, slot: int, shifts: tuple[Vector, ...]) -> None:
    """Each shell carries its own shape, which spares gathering positions and keeps float32's digits."""
    for mode in range(3):
        store_vector(scratch, slot + _SHIFTS + mode * VECTOR, shifts[mode + 1])
        store_vector(
            blocks, at + mode * VECTOR, add(load_vector(blocks, at + mode * VECTOR), shifts[mode + 1])
        )


@inlined
def _orient(blocks: np.ndarray, at: int, scratch: np.ndarray, slot: int) -> None:
    axes, shape = element.frame(*load_three_vectors(blocks, at))
    store_all(scratch, slot, (*axes[0], *axes[1], *axes[2]))
    store_all(scratch, slot + _SHAPE, shape)


@inlined
def _stretch(scratch: np.ndarray, slot: int) -> None:
    axes, (a, b, h) = load_three_vectors(scratch, slot), load_three_vectors(scratch, slot + _SHIFTS)
    a, b, h = to_local(axes, a), to_local(axes, b), to_local(axes, h)
    store_vector(scratch, slot + _SHIFTS, (a[2], b[2], h[2]))
    strain, spin = element.membrane_strain(_shape(scratch, slot), a, b, h)
    store(scratch, slot + _DRILL, spin)
    store_all(scratch, slot + _MEMBRANE, strain)


@inlined
def _tilt(scratch: np.ndarray, slot: int, turns: tuple[Vector, ...]) -> None:
    """A turn about y tilts the director along x, and one about x against y."""
    store_all(scratch, slot + _P, along(load_vector(scratch, slot + VECTOR), turns))
    store_all(scratch, slot + _Q, along(scale(-1.0, load_vector(scratch, slot)), turns))
    about_normal = dot(load_vector(scratch, slot + 2 * VECTOR), turns[0])
    store(scratch, slot + _DRILL, about_normal - 4 * load(scratch, slot + _DRILL))


@inlined
def _bend(blocks: np.ndarray, at: int, scratch: np.ndarray, slot: int) -> None:
    shape, p, q = _shape(scratch, slot), load_four(scratch, slot + _P), load_four(scratch, slot + _Q)
    store_all(scratch, slot + _BENDING, element.curvature(shape, p, q))
    slip = element.slip(shape, load_vector(scratch, slot + _SHIFTS), p, q, load(scratch, slot + _DRILL))
    grip = Transverse(*load_five(blocks, at + GRIP))
    (rate_a, rate_b, rate_drill) = load_vector(blocks, at + GRIP_RATES)
    gripped = (
        grip.along_a + rate_a * slip.along_a,
        grip.along_b + rate_b * slip.along_b,
        grip.varying_a + rate_a * (1 / 3) * slip.varying_a,
        grip.varying_b + rate_b * (1 / 3) * slip.varying_b,
        grip.drill + rate_drill * slip.drill,
    )
    store_all(blocks, at + GRIP, gripped)


@inlined
def _blend(one: Plane, factor: Real, other: Plane) -> Plane:
    """one + factor × other."""
    return Plane(
        one[0] + factor * other[0],
        one[1] + factor * other[1],
        one[2] + factor * other[2],
        one[3] + factor * other[3],
        one[4] + factor * other[4],
    )


@inlined
def _as_load(factor: Real, stress: Plane) -> Plane:
    third = factor * (1 / 3)  # the mean of ξ² over the element
    return Plane(
        factor * stress[0], factor * stress[1], factor * stress[2], third * stress[3], third * stress[4]
    )


@inlined
def _layer(
    blocks: np.ndarray, at: int, layer: int, moduli: Moduli, strain: Plane, gradient: Real
) -> tuple[Plane, Real, Real]:
    start = at + LAYERS + LAYER * layer
    before, strength = Plane(*load_five(blocks, start)), load(blocks, start + 5 * WIDTH)
    stress, strength, work, flow = update_stress(
        moduli, before, strength, load(blocks, at + RATE_FACTOR), strain, gradient
    )
    store_all(blocks, start, stress)
    store(blocks, start + 5 * WIDTH, strength)
    return stress, work, flow


@inlined
def _stress(blocks: np.ndarray, at: int, scratch: np.ndarray, slot: int, moduli: Moduli) -> Real:
    """Turn the strains in the slot into forces and moments. Returns the plastic work."""
    membrane, curvature = (
        Plane(*load_five(scratch, slot + _MEMBRANE)),
        Plane(*load_five(scratch, slot + _BENDING)),
    )
    thickness = load(blocks, at + THICKNESS)
    height = LAYER_HEIGHT * thickness
    a, b, varying_a, varying_b = load_four(blocks, at + GRIP)
    lever_a, lever_b = load(blocks, at + LEVERS), load(blocks, at + LEVERS + WIDTH)
    gradient = lever_a * (a * a + 3 * varying_a * varying_a) + lever_b * (b * b + 3 * varying_b * varying_b)
    below, work_below, flow_below = _layer(
        blocks, at, 0, moduli, _blend(membrane, -height, curvature), gradient
    )
    middle, work_middle, _ = _layer(blocks, at, 1, moduli, membrane, 0.0)
    above, work_above, flow_above = _layer(
        blocks, at, 2, moduli, _blend(membrane, height, curvature), gradient
    )
    shape, middle_share = _shape(scratch, slot), MIDDLE_WEIGHT / OUTER_WEIGHT
    volume = OUTER_WEIGHT / 4 * shape.ax * shape.by * thickness  # of an outer layer
    folded = volume * (flow_below + flow_above) * (1 / 3)
    kept_a = 1 - folded * lever_a * load(blocks, at + GRIP_RATES)
    kept_b = 1 - folded * lever_b * load(blocks, at + GRIP_RATES + WIDTH)
    store_all(blocks, at + GRIP, (kept_a * a, kept_b * b, kept_a * varying_a, kept_b * varying_b))
    store_all(
        scratch, slot + _MEMBRANE, _as_load(volume, _blend(_blend(above, 1.0, below), middle_share, middle))
    )
    store_all(scratch, slot + _BENDING, _as_load(volume * height, _blend(above, -1.0, below)))
    return volume * (work_below + work_above + middle_share * work_middle)


@inlined
def _pull(blocks: np.ndarray, at: int, scratch: np.ndarray, slot: int) -> None:
    force, grip = Plane(*load_five(scratch, slot + _MEMBRANE)), Transverse(*load_five(blocks, at + GRIP))
    on_modes, axes = (
        element.shift_loads(_shape(scratch, slot), force, grip),
        load_three_vectors(scratch, slot),
    )
    for mode in range(3):
        store_vector(scratch, slot + _SHIFTS + mode * VECTOR, to_world(axes, on_modes[mode]))


@inlined
def _twist(blocks: np.ndarray, at: int, scratch: np.ndarray, slot: int) -> None:
    moment, grip = Plane(*load_five(scratch, slot + _BENDING)), Transverse(*load_five(blocks, at + GRIP))
    (p, q), axes = element.tilt_loads(_shape(scratch, slot), moment, grip), load_three_vectors(scratch, slot)
    store_vector(scratch, slot + _TURNS, to_world(axes, (-q[0], p[0], grip.drill)))
    for mode in range(1, 4):
        store_vector(
            scratch, slot + _TURNS + mode * VECTOR, add_scaled(scale(p[mode], axes[1]), -q[mode], axes[0])
        )


@inlined
def _push(forces: np.ndarray, corners: np.ndarray, at: int, scratch: np.ndarray, slot: int) -> None:
    shifts = element.corner_loads((0.0, 0.0, 0.0), *load_three_vectors(scratch, slot + _SHIFTS))
    turns = element.corner_loads(
        load_vector(scratch, slot + _TURNS), *load_three_vectors(scratch, slot + _TURNS + VECTOR)
    )
    scatter_subtract(forces, corners, at, shifts[0], turns[0])
    scatter_subtract(forces, corners, at + 2 * WIDTH, shifts[2], turns[2])
    scatter_subtract(forces, corners, at + WIDTH, shifts[1], turns[1])
    scatter_subtract(forces, corners, at + 3 * WIDTH, shifts[3], turns[3])


@kernel
def add_shell_forces(sheets: Sheets, steps: np.ndarray, forces: np.ndarray) -> float:
    """Strain the shells by the nodes' last `steps`. Returns the plastic work that took."""
    blocks, corners, moduli, scratch = sheets
    align_stack()
    work = spread(0.0)
    for first in range(0, len(blocks), BATCH):
        batch, at = range(min(BATCH, len(blocks) - first)), first * BLOCK
        for i in batch:
            _move(blocks, at + i * BLOCK, scratch, i * SLOT, step_modes(steps, corners, first + i, 0))
        for i in batch:
            _orient(blocks, at + i * BLOCK, scratch, i * SLOT)
        for i in batch:
            _stretch(scratch, i * SLOT)
        for i in batch:
            _tilt(scratch, i * SLOT, step_modes(steps, corners, first + i, SECOND))
        for i in batch:
            _bend(blocks, at + i * BLOCK, scratch, i * SLOT)
        for i in batch:
            work = work + _stress(blocks, at + i * BLOCK, scratch, i * SLOT, moduli_in(moduli, first + i))
        for i in batch:
            _pull(blocks, at + i * BLOCK, scratch, i * SLOT)
        for i in batch:
            _twist(blocks, at + i * BLOCK, scratch, i * SLOT)
        for i in batch:
            _push(forces, corners, 4 * WIDTH * (first + i), scratch, i * SLOT)
    return total(work)

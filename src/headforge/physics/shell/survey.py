"""What is read off the shells now and then: their stored energy, and their strain rates."""

import math

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.blocks import load_five, load_three_vectors, load_vector
from headforge.kernels.lanes import WIDTH, Real, load, spread, store, total
from headforge.kernels.records import SECOND
from headforge.kernels.vectors import scale
from headforge.physics.shell import element
from headforge.physics.shell.element import Plane, Transverse, along, to_local
from headforge.physics.shell.plasticity import (
    MIDDLE_WEIGHT,
    OUTER_WEIGHT,
    elastic_energy,
)
from headforge.physics.shell.sheets import (
    BLOCK,
    GRIP,
    GRIP_RATES,
    LAYER,
    LAYERS,
    THICKNESS,
    Sheets,
    moduli_in,
    step_modes,
)


@kernel
def stored_energy(sheets: Sheets) -> float:
    """From the stresses alone, so that the audit does not take the time stepping's word for it."""
    blocks, energy = sheets.blocks, 0.0
    for block in range(len(blocks)):
        at, moduli, density = block * BLOCK, moduli_in(sheets.moduli, block), spread(0.0)
        for layer, weight in enumerate((OUTER_WEIGHT, MIDDLE_WEIGHT, OUTER_WEIGHT)):
            density = density + weight * elastic_energy(
                moduli, Plane(*load_five(blocks, at + LAYERS + LAYER * layer))
            )
        grip = Transverse(*load_five(blocks, at + GRIP))
        (rate_a, rate_b, rate_drill) = load_vector(blocks, at + GRIP_RATES)
        gripped = (
            (grip.along_a * grip.along_a + 3 * grip.varying_a * grip.varying_a) / rate_a
            + (grip.along_b * grip.along_b + 3 * grip.varying_b * grip.varying_b) / rate_b
            + grip.drill * grip.drill / rate_drill
        )
        _, shape = element.frame(*load_three_vectors(blocks, at))
        energy += total(density * shape.ax * shape.by / 4 * load(blocks, at + THICKNESS) + gripped / 2)
    return energy


@kernel
def step_strains(sheets: Sheets, steps: np.ndarray) -> np.ndarray:
    """(block, WIDTH): the equivalent strain of `steps`, as a root mean square through the thickness."""
    blocks, corners = sheets.blocks, sheets.corners
    result = np.empty((len(blocks), WIDTH), np.float32)
    for block in range(len(blocks)):
        axes, shape = element.frame(*load_three_vectors(blocks, block * BLOCK))
        (_, a, b, h), turns = step_modes(steps, corners, block, 0), step_modes(steps, corners, block, SECOND)
        membrane, _ = element.membrane_strain(shape, to_local(axes, a), to_local(axes, b), to_local(axes, h))
        curvature = element.curvature(shape, along(axes[1], turns), along(scale(-1.0, axes[0]), turns))
        thickness = load(blocks, block * BLOCK + THICKNESS)
        square = _equivalent_square(membrane) + thickness * thickness / 12 * _equivalent_square(curvature)
        store(result, block * WIDTH, math.sqrt(square))
    return result


@inlined
def _equivalent_square(strain: Plane) -> Real:
    """⅔ ε:ε at constant volume."""
    return strain.swell * strain.swell + (strain.stretch * strain.stretch + strain.shear * strain.shear) / 3

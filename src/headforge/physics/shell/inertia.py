"""The time step, and the nodal inertia that keeps it stable."""

from dataclasses import dataclass

import numpy as np

from headforge.errors import InputError
from headforge.geometry.structure import Structure, areas_mm2, half_axes, is_triangle

SAMPLE_MS = 0.05  # a whole number of steps
NEAR_MM = 200
_SHORTEST_STEP_MS, _LONGEST_STEP_MS = 1e-5, 0.0125
_SLOW_COST = 0.62  # of a slow shell with its nodes, for each step, against a quick one
# Where slow shells meet quick ones, a resonance can gain energy. Too few save too little time to risk it.
_LEAST_SLOW_SHARE = 0.2
_ROTARY = 0.16  # rotary inertia in mass × (c Δt)²: enough to keep transverse shear stable


@dataclass(frozen=True, kw_only=True)
class Inertia:
    step_ms: float
    slow: np.ndarray  # (shell,): large enough to be strained only every second step
    mass_kg: np.ndarray  # (node,). A hanging node's is counted again in the nodes that carry it.
    rotary_kg_mm2: np.ndarray
    added_share: float  # the mass that scaling has added, as a share of the sheets' own


def find_inertia(
    structure: Structure, *, courant: float, most_added: float, centre_mm: np.ndarray
) -> Inertia:
    """The longest step for which scaling adds at most `most_added` of the mass.

    The bound holds both for the whole structure and for what lies near `centre_mm`.
    """
    soft = ~structure.has_role("rigid")
    shells, thickness_mm = structure.shells[soft], structure.thickness_mm[soft]
    density, poisson, wave = (
        structure.metal_values(name)[soft] for name in ("density_kg_mm3", "poisson", "wave_mm_ms")
    )
    corners_mm = structure.nodes_mm[shells]
    shell_kg = density * thickness_mm * areas_mm2(corners_mm)
    shares = np.where(is_triangle(shells)[:, None], [1 / 3, 1 / 3, 1 / 6, 1 / 6], 1 / 4)

    def on_nodes(values: np.ndarray) -> np.ndarray:
        sums, hanging = np.zeros(len(structure.nodes_mm)), structure.hanging
        np.add.at(sums, shells.ravel(), np.broadcast_to(values, shells.shape).ravel())
        np.add.at(sums, hanging.nodes, hanging.weights * sums[len(sums) - len(hanging.nodes) :, None])
        return sums

    own_kg = on_nodes(shell_kg[:, None] * shares)
    # A step is stable if every node's mass is at least `needed` × Δt².
    stable_ms2 = (2 * courant / wave) ** 2 / _highest_wavenumber_squared(corners_mm, poisson)
    needed = on_nodes((shell_kg / 4 / stable_ms2)[:, None])
    moving = ~structure.fixed[:, :3].all(1) & (own_kg > 0)
    moving[len(moving) - len(structure.hanging.nodes) :] = False
    near = moving & (np.linalg.norm(structure.nodes_mm - centre_mm, axis=1) < NEAR_MM)
    longest_ms = min(_longest_step(own_kg[some], needed[some], most_added) for some in (moving, near))
    if longest_ms < _SHORTEST_STEP_MS:
        place = corners_mm[stable_ms2.argmin()].mean(0).round(1).tolist()
        raise InputError(f"A collapsed shell at {place} mm would need steps under 10 ns. Mend or delete it.")
    step_ms = _cheapest_step_ms(stable_ms2, min(longest_ms, _LONGEST_STEP_MS))
    slow = soft.copy()
    can_be_slow = stable_ms2 >= (2 * step_ms) ** 2
    is_worth_it = can_be_slow.mean() >= _LEAST_SLOW_SHARE
    for allowed in (is_worth_it, False):  # slow shells need a little more mass where they meet quick ones
        slow[soft] = allowed & can_be_slow
        own_step_ms = step_ms * (1 + slow[soft])
        mass_kg = np.maximum(own_kg, on_nodes((shell_kg / 4 * own_step_ms**2 / stable_ms2)[:, None]))
        if all(mass_kg[some].sum() <= (1 + most_added) * own_kg[some].sum() for some in (moving, near)):
            break

    a, b, h = np.square(half_axes(corners_mm)).sum(2)
    gyration_mm2 = _ROTARY * (wave * own_step_ms / courant) ** 2 * (1 + 2 * h / np.minimum(a, b))
    rotary = on_nodes((shell_kg * gyration_mm2)[:, None] * shares)
    rotary += (
        on_nodes((shell_kg * thickness_mm**2 / 8)[:, None] * shares) * mass_kg / np.maximum(own_kg, 1e-30)
    )
    return Inertia(
        step_ms=step_ms,
        slow=slow,
        mass_kg=mass_kg + structure.point_mass_kg,
        rotary_kg_mm2=rotary,
        added_share=float((mass_kg - own_kg)[moving].sum() / max(own_kg[moving].sum(), 1e-30)),
    )


def _cheapest_step_ms(stable_ms2: np.ndarray, longest_ms: float) -> float:
    """A shorter step may let more shells go slow."""
    fewest = np.ceil(SAMPLE_MS / longest_ms)
    steps_ms = SAMPLE_MS / np.arange(fewest, 2 * fewest)
    quick = np.searchsorted(np.sort(stable_ms2), (2 * steps_ms) ** 2)
    return float(steps_ms[np.argmin((quick + _SLOW_COST * (len(stable_ms2) - quick)) / steps_ms)])


def _highest_wavenumber_squared(corners_mm: np.ndarray, poisson: np.ndarray) -> np.ndarray:
    """(ω/c)² of each shell's stiffest mode, with a quarter of its mass at each corner."""
    a, b, _ = half_axes(corners_mm)
    product = 1 / np.square(np.cross(a, b)).sum(1)
    mean = (np.square(a) + np.square(b)).sum(1) * product / 2
    return mean + np.sqrt(np.maximum(mean**2 - (1 - poisson**2) * product, 0))


def _longest_step(own_kg: np.ndarray, needed: np.ndarray, most_added: float) -> float:
    """Solve Σ max(needed × Δt² − own, 0) = most_added × Σ own."""
    order = np.argsort(own_kg / needed)
    squares = (most_added * own_kg.sum() + own_kg[order].cumsum()) / needed[order].cumsum()
    return float(np.sqrt(squares.min(initial=np.inf)))

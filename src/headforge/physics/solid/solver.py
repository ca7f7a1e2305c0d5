"""A body inside a turning rigid shell, through time."""

import math
from dataclasses import dataclass

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.blocks import store_vector
from headforge.kernels.lanes import WIDTH
from headforge.kernels.vectors import Vector, add_scaled, cross, row, scale, subtract
from headforge.kernels.voxels import from_field, runs_of
from headforge.physics.solid import step as at
from headforge.physics.solid.body import Body
from headforge.physics.solid.layout import at_rest, lay_out
from headforge.physics.solid.step import Layout, State, step

_RETRY_FACTORS = (1.0, 0.6, 0.3)
_ENERGY_MARGIN = 1.05
_ROUND_OFF = 1e-5  # float32 keeps every node trembling at under this share of the wave speed
_MOST_STIFFENING = 100  # of the fastest wave's squared speed: beyond it, an element has collapsed


class DivergedError(Exception):
    """No time step gave a solution that passes the energy audit."""


@dataclass(frozen=True)
class Solution:
    displacement_mm: np.ndarray  # (frame, 3, node), in the turning frame
    steps: int


class Solver:
    """`balanced` gives the body the pressure of an incompressible one; see `pressure`.

    That also cancels the centrifugal load, provided that the density is even. `courant` is the time
    step as a share of the stable one, which follows the deformation from frame to frame.
    """

    def __init__(
        self, body: Body, *, balanced: bool, courant: float, watched: np.ndarray | None = None
    ) -> None:
        self._body, self._balanced, self._courant = body, balanced, courant
        self._layout = lay_out(body, balanced)
        self._watched = body.mesh.nodes if watched is None else watched
        self._runs = runs_of(self._watched)
        self._edge_m = body.mesh.voxel_mm / 1000
        moduli = body.moduli
        self._rest_speed2 = np.max(
            (moduli.bulk + 2 * (moduli.lasting + moduli.relaxing)) / body.density_kg_m3
        )
        self._least_energy = len(body.mesh.nodes) * self._rest_speed2 * (_ROUND_OFF / self._edge_m) ** 2
        tied_n_m = np.bincount(body.springs[:, 1:].ravel(), body.springs_n_m.repeat(2), len(body.mesh.nodes))
        self._spring_speed2 = np.max(tied_n_m / body.node_density_kg_m3()) / (2 * self._edge_m)

    def solve(self, spin_rad_s: np.ndarray, frame_s: float) -> Solution:
        """From (frame, 3) angular velocities, linear between frames. The body starts at rest in its shell."""
        for factor in _RETRY_FACTORS:
            if solution := self._attempt(np.asarray(spin_rad_s, float), frame_s, factor * self._courant):
                return solution
        raise DivergedError

    def _attempt(self, spin: np.ndarray, frame_s: float, courant: float) -> Solution | None:
        mesh, state = self._body.mesh, at_rest(self._layout)
        displacement_mm = np.zeros((len(spin), 3, len(self._watched)), np.float32)
        changes = np.diff(spin, axis=0, prepend=spin[:1]).any(1) | (not self._balanced)
        speed2, step_s, work, most_work, total = self._rest_speed2, 0.0, 0.0, 0.0, 0
        for frame in np.flatnonzero(np.maximum.accumulate(changes)[1:]) + 1:
            # The springs' stiffest motion changes no volume, so the two limits do not add.
            stable_s = self._edge_m / math.sqrt(max(speed2, self._spring_speed2))
            steps = math.ceil(frame_s / (courant * stable_s))
            spins = spin[[max(frame - 2, 0), frame - 1, frame]]
            done, energy, speed2 = _advance(
                self._layout, state, spins, frame_s, steps, step_s, not self._balanced
            )
            step_s, work, total = frame_s / steps, work + done, total + steps
            most_work = max(most_work, work)
            # Motion can only come from the load's work. An unstable step makes energy out of nothing.
            accounted_for = energy <= _ENERGY_MARGIN * most_work + self._least_energy
            if not (accounted_for and speed2 < _MOST_STIFFENING * self._rest_speed2):
                return None
            _record(state.displacement, self._runs, displacement_mm[frame], mesh.voxel_mm)
        return Solution(displacement_mm, total)


@kernel
def _advance(
    layout: Layout,
    state: State,
    spins: np.ndarray,
    frame_s: float,
    steps: int,
    earlier_step_s: float,
    centrifugal: bool,
) -> tuple[float, float, float]:
    """One frame. `spins` are at the frame before it, at its start and at its end."""
    step_s, start, work, energy, speed2 = frame_s / steps, row(spins, 1), 0.0, 0.0, 0.0
    earlier_spin_up = scale(1 / frame_s, subtract(start, row(spins, 0)))
    spin_up = scale(1 / frame_s, subtract(row(spins, 2), start))
    drive = np.empty(at.DRIVE, np.float32)
    for index in range(steps):
        # The first kick reaches back into the frame before.
        back_s = 0.5 * (step_s if index else earlier_step_s)
        kick_s = back_s + 0.5 * step_s
        mean = add_scaled(spin_up, 0.0 if index else back_s / kick_s, subtract(earlier_spin_up, spin_up))
        spin = add_scaled(start, index * step_s, spin_up)
        _set_motion(drive, spin, mean, scale(centrifugal, spin))
        store_vector(drive, at.KICK_S, (kick_s, step_s, -math.expm1(-kick_s / layout.relaxation_s)))
        power, energy, speed2 = step(layout, state, drive)
        work += power * kick_s
    return work, energy, speed2


@kernel
def _record(field: np.ndarray, runs: np.ndarray, displacement_mm: np.ndarray, voxel_mm: float) -> None:
    for axis in range(3):
        from_field(field[axis], runs, displacement_mm[axis], voxel_mm)


@inlined
def _set_motion(drive: np.ndarray, spin: Vector, spin_up: Vector, swirl: Vector) -> None:
    """`swirl` is the spin as far as its centrifugal load counts."""
    store_vector(drive, at.SPIN_UP, spin_up)
    store_vector(drive, at.TWICE_SPIN, scale(2, spin))
    for axis, place in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
        inertial = subtract(cross(place, spin_up), cross(swirl, cross(swirl, place)))
        store_vector(drive, at.BY_PLACE + axis * WIDTH, inertial, 3 * WIDTH)

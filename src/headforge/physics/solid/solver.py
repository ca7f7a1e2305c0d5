"""A body inside a turning rigid shell, through time."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from headforge.compiled import kernel
from headforge.interrupts import interruptible_runs
from headforge.kernels.vectors import add_scaled, row, scale, subtract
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


def with_shorter_steps[Result](attempt: Callable[[float], Result], courant: float) -> Result:
    """Try again where `attempt`, given its share of the stable time step, diverges."""
    for factor in _RETRY_FACTORS[:-1]:
        with suppress(DivergedError):
            return attempt(factor * courant)
    return attempt(_RETRY_FACTORS[-1] * courant)


def require_intact(body: Body, speed2: float) -> None:
    if not speed2 < _MOST_STIFFENING * body.wave_speed2:
        raise DivergedError


class Solver:
    """`balanced` gives the body the pressure of an incompressible one; see `pressure`.

    That also cancels the centrifugal load, provided that the density is even. `courant` is the time
    step as a share of the stable one, which follows the deformation from frame to frame.
    """

    def __init__(
        self, body: Body, *, balanced: bool, courant: float, watched: np.ndarray | None = None
    ) -> None:
        self.body, self.balanced, self.courant = body, balanced, courant
        self.layout = lay_out(body, balanced)
        self._watched = body.mesh.nodes if watched is None else watched
        self._runs = runs_of(self._watched)

    def solve(self, spin_rad_s: np.ndarray, frame_s: float) -> Solution:
        """From (frame, 3) angular velocities, linear between frames. The body starts at rest in its shell."""
        return with_shorter_steps(
            partial(self._attempt, np.asarray(spin_rad_s, float), frame_s), self.courant
        )

    def _attempt(self, spin: np.ndarray, frame_s: float, courant: float) -> Solution:
        turning = Turning(self, frame_s, courant)
        displacement_mm = np.zeros((len(spin), 3, len(self._watched)), np.float32)
        changes = np.diff(spin, axis=0, prepend=spin[:1]).any(1) | (not self.balanced)
        for frame in (np.flatnonzero(np.maximum.accumulate(changes)[1:]) + 1).tolist():
            turning.advance(spin[[max(frame - 2, 0), frame - 1, frame]])
            _record(turning.state.displacement, self._runs, displacement_mm[frame], self.body.mesh.voxel_mm)
        return Solution(displacement_mm, turning.steps)


class Turning:
    """One run of a solver, frame by frame."""

    def __init__(self, solver: Solver, frame_s: float, courant: float) -> None:
        self.state, self.steps = at_rest(solver.layout), 0
        self._solver, self._frame_s, self._courant = solver, frame_s, courant
        self._speed2, self._step_s, self._work, self._most_work = solver.body.wave_speed2, 0.0, 0.0, 0.0

    def advance(self, spins: np.ndarray) -> None:
        """`spins` are at the frame before, at this one's start and at its end."""
        solver, body = self._solver, self._solver.body
        steps = math.ceil(self._frame_s / (self._courant * body.stable_step_s(self._speed2)))
        for run in interruptible_runs(steps, len(body.mesh.elements)):
            work, energy, self._speed2 = _advance(
                solver.layout, self.state, spins, self._frame_s, steps, run, self._step_s, not solver.balanced
            )
            self._work += work
        self._step_s = self._frame_s / steps
        self.steps += steps
        self._most_work = max(self._most_work, self._work)
        trembling = len(body.mesh.nodes) * body.wave_speed2 * (_ROUND_OFF / body.edge_m) ** 2
        # Motion can only come from the load's work. An unstable step makes energy out of nothing.
        if not energy <= _ENERGY_MARGIN * self._most_work + trembling:
            raise DivergedError
        require_intact(body, self._speed2)


@kernel
def _advance(
    layout: Layout,
    state: State,
    spins: np.ndarray,
    frame_s: float,
    steps: int,
    run: tuple[int, int],
    earlier_step_s: float,
    centrifugal: bool,
) -> tuple[float, float, float]:
    step_s, start, work, energy, speed2 = frame_s / steps, row(spins, 1), 0.0, 0.0, 0.0
    earlier_spin_up = scale(1 / frame_s, subtract(start, row(spins, 0)))
    spin_up = scale(1 / frame_s, subtract(row(spins, 2), start))
    drive = np.empty(at.DRIVE, np.float32)
    for index in range(run[0], run[1]):
        # The first kick reaches back into the frame before.
        back_s = 0.5 * (step_s if index else earlier_step_s)
        kick_s = back_s + 0.5 * step_s
        mean = add_scaled(spin_up, 0.0 if index else back_s / kick_s, subtract(earlier_spin_up, spin_up))
        spin = add_scaled(start, index * step_s, spin_up)
        at.set_motion(drive, (0.0, 0.0, 0.0), spin, mean, scale(centrifugal, spin))
        at.set_times(drive, kick_s, step_s, layout.relaxation_s)
        power, energy, speed2 = step(layout, state, drive)
        work += power * kick_s
    return work, energy, speed2


@kernel
def _record(field: np.ndarray, runs: np.ndarray, displacement_mm: np.ndarray, voxel_mm: float) -> None:
    for axis in range(3):
        from_field(field[axis], runs, displacement_mm[axis], voxel_mm)

"""A body inside a turning rigid shell, through time."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from headforge.compiled import inlined, kernel
from headforge.kernels.vectors import add_scaled, row, scale, subtract
from headforge.kernels.voxels import from_field, runs_of
from headforge.physics.solid import step as at
from headforge.physics.solid.body import Body
from headforge.physics.solid.layout import at_rest, lay_out
from headforge.physics.solid.step import Layout, State, step

Result = TypeVar("Result")
RETRY_FACTORS = (1.0, 0.6, 0.3)  # of the time step, in one attempt after another
_ENERGY_MARGIN = 1.05
_ROUND_OFF = 1e-5  # float32 keeps every node trembling at under this share of the wave speed
_MOST_STIFFENING = 100  # of the fastest wave's squared speed: beyond it, an element has collapsed


class DivergedError(Exception):
    """No time step gave a solution that passes the energy audit."""


@dataclass(frozen=True)
class Solution:
    displacement_mm: np.ndarray  # (frame, 3, node), in the turning frame
    steps: int


def with_shorter_steps(attempt: Callable[[float], Result], courant: float) -> Result:
    """Try again where `attempt`, given its share of the stable time step, diverges."""
    for factor in RETRY_FACTORS[:-1]:
        with suppress(DivergedError):
            return attempt(factor * courant)
    return attempt(RETRY_FACTORS[-1] * courant)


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
        self.watched = body.mesh.nodes if watched is None else watched
        self._runs = runs_of(self.watched)

    def solve(self, spin_rad_s: np.ndarray, frame_s: float) -> Solution:
        """From (frame, 3) angular velocities, linear between frames. The body starts at rest in its shell."""
        return with_shorter_steps(
            partial(self._attempt, np.asarray(spin_rad_s, float), frame_s), self.courant
        )

    def first_loaded_frame(self, spin_rad_s: np.ndarray) -> int:
        """The first frame that needs solving. Until then the body stays at rest.

        Parameters
        ----------
        spin_rad_s
            The shell's angular velocity; shape (frame, 3).

        Returns
        -------
        int
            An index of 1 or more. It is the number of frames if the body is never loaded.
        """
        # The balancing pressure carries all of a steady rotation's load.
        loaded = np.diff(spin_rad_s, axis=0).any(1) | (not self.balanced)
        return 1 + int(loaded.argmax()) if loaded.any() else len(spin_rad_s)

    def _attempt(self, spin: np.ndarray, frame_s: float, courant: float) -> Solution:
        turning = Turning(self, frame_s, courant)
        displacement_mm = np.zeros((len(spin), 3, len(self.watched)), np.float32)
        for frame in range(self.first_loaded_frame(spin), len(spin)):
            turning.advance(spin[[max(frame - 2, 0), frame - 1, frame]])
            _record(turning.state.displacement, self._runs, displacement_mm[frame], self.body.mesh.voxel_mm)
        return Solution(displacement_mm, turning.steps)


class StepControl:
    """Chooses the time step of one run, and checks its energy balance, on the CPU and the GPU alike.

    Parameters
    ----------
    body
        The solid that is simulated.
    frame_s
        The time between frames.
    courant
        The time step, as a share of the stable one.

    Attributes
    ----------
    steps
        How many steps have been taken.
    step_s
        The length of the last of them, or 0 before the first.
    """

    def __init__(self, body: Body, frame_s: float, courant: float) -> None:
        self.steps = 0
        self.step_s = 0.0
        self._body = body
        self._frame_s = frame_s
        self._courant = courant
        self._speed2 = body.wave_speed2
        self._work = 0.0
        self._most_work = 0.0
        self._round_off_energy = len(body.mesh.nodes) * body.wave_speed2 * (_ROUND_OFF / body.edge_m) ** 2

    def steps_in_next_frame(self) -> int:
        """The fewest equal steps that are short enough for the present deformation."""
        return math.ceil(self._frame_s / (self._courant * self._body.stable_step_s(self._speed2)))

    def finish_frame(self, steps: int, work: float, energy: float, speed2: float) -> None:
        """Take in the outcome of a frame.

        Parameters
        ----------
        steps
            How many steps it took.
        work, energy
            The inertial load's work during the frame, and the kinetic energy at its end.
            Both are per mass of the heaviest node, in (element edges / s)².
        speed2
            The squared speed of the fastest wave at its end, in m²/s².

        Raises
        ------
        DivergedError
            If the kinetic energy exceeds the work done, or an element has collapsed.
        """
        self.steps += steps
        self.step_s = self._frame_s / steps
        self._speed2 = speed2
        self._work += work
        self._most_work = max(self._most_work, self._work)
        # Motion can only come from the load's work. An unstable step makes energy out of nothing.
        if not energy <= _ENERGY_MARGIN * self._most_work + self._round_off_energy:
            raise DivergedError
        require_intact(self._body, speed2)


class Turning(StepControl):
    """One run of a solver on the CPU, frame by frame."""

    def __init__(self, solver: Solver, frame_s: float, courant: float) -> None:
        super().__init__(solver.body, frame_s, courant)
        self.state = at_rest(solver.layout)
        self._solver = solver

    def advance(self, spins: np.ndarray) -> None:
        """`spins` are at the frame before, at this one's start and at its end."""
        solver, steps = self._solver, self.steps_in_next_frame()
        work, energy, speed2 = _advance(
            solver.layout, self.state, spins, self._frame_s, steps, self.step_s, not solver.balanced
        )
        self.finish_frame(steps, work, energy, speed2)


@inlined
def set_drive(
    drive: np.ndarray,
    spins: np.ndarray,
    frame_s: float,
    steps: int,
    index: int,
    earlier_step_s: float,
    centrifugal: bool,
    relaxation_s: float,
) -> float:
    """Describe one step of a frame: the shell's motion during it, and its length.

    Parameters
    ----------
    drive
        The block that is filled, as `step` reads it; shape (DRIVE,).
    spins
        Angular velocities in rad/s at the frame before, at this one's start and at its end; shape (3, 3).
    frame_s
        The time between frames.
    steps, index
        How many steps the frame has, and which of them this is.
    earlier_step_s
        The length of the previous frame's steps.
    centrifugal
        Whether the centrifugal load is applied.
    relaxation_s
        The tissue's relaxation time.

    Returns
    -------
    float
        The time in seconds over which this step changes the velocities.
    """
    step_s = frame_s / steps
    start = row(spins, 1)
    earlier_spin_up = scale(1 / frame_s, subtract(start, row(spins, 0)))
    spin_up = scale(1 / frame_s, subtract(row(spins, 2), start))
    # The first kick reaches back into the frame before.
    back_s = 0.5 * (step_s if index else earlier_step_s)
    kick_s = back_s + 0.5 * step_s
    mean = add_scaled(spin_up, 0.0 if index else back_s / kick_s, subtract(earlier_spin_up, spin_up))
    spin = add_scaled(start, index * step_s, spin_up)
    at.set_motion(drive, (0.0, 0.0, 0.0), spin, mean, scale(centrifugal, spin))
    at.set_times(drive, kick_s, step_s, relaxation_s)
    return kick_s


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
    work, energy, speed2 = 0.0, 0.0, 0.0
    drive = np.empty(at.DRIVE, np.float32)
    for index in range(steps):
        kick_s = set_drive(
            drive, spins, frame_s, steps, index, earlier_step_s, centrifugal, layout.relaxation_s
        )
        power, energy, speed2 = step(layout, state, drive)
        work += power * kick_s
    return work, energy, speed2


@kernel
def _record(field: np.ndarray, runs: np.ndarray, displacement_mm: np.ndarray, voxel_mm: float) -> None:
    for axis in range(3):
        from_field(field[axis], runs, displacement_mm[axis], voxel_mm)

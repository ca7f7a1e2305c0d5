"""The stages: the head, the basis from a pilot, and every impact's coefficients."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from headforge.errors import InputError
from headforge.jobs.runner import Fields, stacked
from headforge.jobs.threads import map_threads
from headforge.physics.solid.solver import DivergedError, Solver
from headforge.progress import progress
from headforge.studies.brain.basis import Basis, fit_basis, principal_frames
from headforge.studies.brain.kinematics import FRAME_S, peak_speed
from headforge.studies.brain.scenes.impacts import Impact
from headforge.studies.brain.synth.compress import compress
from headforge.studies.brain.synth.head import HeadModel

_PILOT_FRAMES = 12  # mixtures kept of each impact


@dataclass(frozen=True)
class Task:
    key: str  # of the basis, so that a worker sets its solver up once
    impacts: list[Impact]


@dataclass(frozen=True)
class _Common:
    key: str
    arrays: Fields = field(compare=False)


def solve(solver: Solver, spin_rad_s: np.ndarray, name: str) -> np.ndarray:
    try:
        return solver.solve(spin_rad_s, FRAME_S).displacement_mm
    except DivergedError:
        raise InputError(
            f"{name}, at up to {peak_speed(spin_rad_s):.0f} rad/s, fails the solver's energy check "
            "even with a small time step. It is too violent for this head: check its units and its speed."
        ) from None


def make_basis(pilot: list[Impact], modes: int, _task: None, common: Fields, _threads: int) -> Fields:
    head = HeadModel.from_arrays(common)
    solver = head.solver()

    def snapshots(impact: Impact) -> np.ndarray:
        return principal_frames(solve(solver, impact.spin_rad_s(), impact.name), _PILOT_FRAMES)

    batches = progress(map_threads(snapshots, pilot), "Simulating the pilot", len(pilot))
    return fit_basis(head.grid, batches, _PILOT_FRAMES * len(pilot), modes).to_arrays()


def make_impacts(task: Task, common: Fields, _threads: int) -> Fields:
    head, solver, basis = _set_up(_Common(task.key, common))
    stored = []
    for impact in task.impacts:
        spin = impact.spin_rad_s()
        stored.append(compress(head.grid, basis, spin, solve(solver, spin, impact.name)))
    return stacked(stored)


@lru_cache(maxsize=1)
def _set_up(common: _Common) -> tuple[HeadModel, Solver, Basis]:
    head = HeadModel.from_arrays(common.arrays)
    return head, head.solver(), Basis.from_arrays(common.arrays)

"""The stages: the head, the basis from a pilot, and every impact's coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial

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
from headforge.studies.brain.synth.gpu import solve_on_gpu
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
        raise _too_violent(spin_rad_s, name) from None


def make_basis(pilot: list[Impact], modes: int, _task: None, common: Fields, _threads: int) -> Fields:
    head = HeadModel.from_arrays(common)
    solver = head.solver()
    snapshots = partial(principal_frames, count=_PILOT_FRAMES)

    def solve_and_reduce(impact: Impact) -> np.ndarray:
        return snapshots(solve(solver, impact.spin_rad_s(), impact.name))

    if pilot[0].recipe.solver_device == "cuda":
        reduced = map_threads(snapshots, _displacements(solver, pilot, [one.spin_rad_s() for one in pilot]))
    else:
        reduced = map_threads(solve_and_reduce, pilot)
    batches = progress(reduced, "Simulating the pilot", len(pilot))
    return fit_basis(head.grid, batches, _PILOT_FRAMES * len(pilot), modes).to_arrays()


def make_impacts(task: Task, common: Fields, _threads: int) -> Fields:
    head, solver, basis = _set_up(_Common(task.key, common))
    spins = [impact.spin_rad_s() for impact in task.impacts]
    displacements = _displacements(solver, task.impacts, spins)
    return stacked(list(map(partial(compress, head.grid, basis), spins, displacements)))


def _displacements(solver: Solver, impacts: list[Impact], spins: list[np.ndarray]) -> Iterator[np.ndarray]:
    """One impact's after another, from the device that their recipe names."""
    if impacts[0].recipe.solver_device == "cuda":
        solutions = solve_on_gpu(solver, spins)
    else:
        solutions = (solver.solve(spin, FRAME_S) for spin in spins)
    for impact, spin in zip(impacts, spins, strict=True):
        try:
            yield next(solutions).displacement_mm
        except DivergedError:
            raise _too_violent(spin, impact.name) from None


def _too_violent(spin_rad_s: np.ndarray, name: str) -> InputError:
    return InputError(
        f"{name}, at up to {peak_speed(spin_rad_s):.0f} rad/s, fails the solver's energy check "
        "even with a small time step. It is too violent for this head: check its units and its speed."
    )


@lru_cache(maxsize=1)
def _set_up(common: _Common) -> tuple[HeadModel, Solver, Basis]:
    head = HeadModel.from_arrays(common.arrays)
    return head, head.solver(), Basis.from_arrays(common.arrays)

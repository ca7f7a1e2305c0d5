"""Impacts solved on a GPU. This file and the GPU's solver enter the keys of GPU datasets only."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from headforge.errors import InputError
from headforge.physics.solid.gpu.device import require_gpu
from headforge.physics.solid.solver import Solution, Solver
from headforge.studies.brain.kinematics import FRAME_S

if TYPE_CHECKING:
    from headforge.physics.solid.gpu.solver import GpuSolver


def check_gpu() -> None:
    """Check that this machine can honour `solver_device: cuda`.

    Raises
    ------
    InputError
        If it has no GPU, or no CUDA target for numba.
    """
    try:
        require_gpu()
    except InputError as error:
        raise InputError(f"solver_device is cuda. {error} Or use --set solver_device=cpu.") from None


def solve_on_gpu(solver: Solver, spins_rad_s: list[np.ndarray]) -> Iterator[Solution]:
    """Solve impacts together on the GPU.

    Parameters
    ----------
    solver
        The CPU solver of the head.
    spins_rad_s
        Each impact's angular velocity at each millisecond; all of one shape (frame, 3).

    Returns
    -------
    Iterator
        The solutions, as `GpuSolver.solve` yields them.
    """
    return _gpu_solver(solver).solve(np.array(spins_rad_s), FRAME_S)


@lru_cache(maxsize=1)
def _gpu_solver(solver: Solver) -> "GpuSolver":
    check_gpu()  # on a cluster, this is the first look at the machine that does the work
    from headforge.physics.solid.gpu.solver import GpuSolver

    return GpuSolver(solver)

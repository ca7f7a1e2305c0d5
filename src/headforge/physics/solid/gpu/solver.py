"""Many impacts on one body, through time. The GPU takes the steps, and the host chooses and checks them."""

import math
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from headforge.compiled import kernel
from headforge.errors import InputError
from headforge.kernels.lanes import WIDTH
from headforge.physics.solid.gpu.batch import Batch, bytes_per_impact
from headforge.physics.solid.gpu.tables import Tables, tabulate
from headforge.physics.solid.solver import (
    RETRY_FACTORS,
    DivergedError,
    Solution,
    Solver,
    StepControl,
    set_drive,
)
from headforge.physics.solid.step import DRIVE

_MEMORY_SHARE = 0.25  # of what is free: two retries may each need as much again
_OUT_OF_MEMORY = 2  # CUDA's error code


class _Solved(NamedTuple):
    displacement_mm: Any  # in the GPU's memory
    steps: int


class GpuSolver:
    """Solves what a `Solver` solves, in batches on a GPU. Call `require_gpu` before importing this.

    Each impact has its own time step and its own checks, so its result does not depend on the others.

    Parameters
    ----------
    solver
        The CPU solver whose body, loads, time step and watched nodes are taken.
    batch_size
        The most impacts that are solved at once. Fewer are, if the GPU's memory is short.
    """

    def __init__(self, solver: Solver, *, batch_size: int = 128) -> None:
        self._solver = solver
        self._batch_size = batch_size
        self._tables = Tables(*map(cuda.to_device, tabulate(solver)))
        self._spare_buffers: dict[int, list[np.ndarray]] = {}

    def solve(self, spins_rad_s: np.ndarray, frame_s: float) -> Iterator[Solution]:
        """Solve each impact as `Solver.solve` does.

        Parameters
        ----------
        spins_rad_s
            The shell's angular velocities, linear between frames; shape (impact, frame, 3).
        frame_s
            The time between frames.

        Yields
        ------
        Solution
            One for each impact, in order. Its array is in page-locked memory, which is slow to allocate
            and is reused once the array is dropped. So reduce each solution, or copy those that you keep.

        Raises
        ------
        DivergedError
            In place of the solution of an impact that fails its checks with every time step.
        InputError
            If the GPU runs out of memory.
        """
        spins = np.asarray(spins_rad_s, float)
        if spins.ndim != 3 or spins.shape[2] != 3:
            raise ValueError(f"expected (impact, frame, 3) angular velocities, not {spins.shape}")
        size = self._impacts_that_fit(spins.shape[1])
        for first in range(0, len(spins), size):
            yield from map(self._download, self._solve_with_retries(spins[first : first + size], frame_s))

    def _impacts_that_fit(self, frames: int) -> int:
        free_bytes = cuda.current_context().get_memory_info().free
        fitting = _MEMORY_SHARE * free_bytes / bytes_per_impact(self._tables, frames)
        return max(int(min(fitting, self._batch_size)), 1)

    def _solve_with_retries(self, spins: np.ndarray, frame_s: float) -> list[_Solved | None]:
        results: list[_Solved | None] = [None] * len(spins)
        for factor in RETRY_FACTORS:
            unsolved = [impact for impact, result in enumerate(results) if result is None]
            if not unsolved:
                break
            solved = self._attempt(spins[unsolved], frame_s, factor * self._solver.courant)
            for index, result in solved.items():
                results[unsolved[index]] = result
        return results

    def _attempt(self, spins: np.ndarray, frame_s: float, courant: float) -> dict[int, _Solved]:
        """The impacts that pass their checks, by index."""
        body = self._solver.body
        impacts, frames, _ = spins.shape
        batch = self._allocate(impacts, frames)
        first_frames = [self._solver.first_loaded_frame(spin) for spin in spins]
        controls = {impact: StepControl(body, frame_s, courant) for impact in range(impacts)}
        for frame in range(frames):
            loaded = {impact: one for impact, one in controls.items() if frame >= first_frames[impact]}
            if loaded:
                nearby_spins = spins[:, [max(frame - 2, 0), frame - 1, frame]]
                for impact in self._advance(batch, loaded, nearby_spins, frame_s):
                    del controls[impact]
            batch.record(frame, body.mesh.voxel_mm)
        return {impact: _Solved(batch.displacement_mm[impact], one.steps) for impact, one in controls.items()}

    def _advance(
        self, batch: Batch, controls: dict[int, StepControl], spins: np.ndarray, frame_s: float
    ) -> list[int]:
        """Take the impacts in `controls` through one frame, and return those that diverge."""
        steps = np.zeros(len(spins), np.int64)
        earlier_steps_s = np.zeros(len(spins))
        for impact, control in controls.items():
            steps[impact] = control.steps_in_next_frame()
            earlier_steps_s[impact] = control.step_s
        drives = _tabulate_drives(
            np.ascontiguousarray(spins),
            frame_s,
            steps,
            earlier_steps_s,
            not self._solver.balanced,
            self._solver.body.relaxation_s,
        )
        outcomes = batch.advance(drives).tolist()
        diverged = []
        for impact, control in controls.items():
            try:
                control.finish_frame(int(steps[impact]), *outcomes[impact])
            except DivergedError:
                diverged.append(impact)
        return diverged

    def _allocate(self, impacts: int, frames: int) -> Batch:
        try:
            return Batch(self._tables, impacts, frames)
        except cuda.cudadrv.driver.CudaAPIError as error:
            if error.code != _OUT_OF_MEMORY:
                raise
            raise InputError(
                f"The GPU has too little free memory: an impact takes "
                f"{bytes_per_impact(self._tables, frames) / 1e6:,.0f} MB. "
                "Use fewer --workers, since they share the GPU, or larger voxels."
            ) from None

    def _download(self, solved: _Solved | None) -> Solution:
        if solved is None:
            raise DivergedError
        shape = solved.displacement_mm.shape
        size = math.prod(shape)
        spares = self._spare_buffers.setdefault(size, [])
        buffer = spares.pop() if spares else cuda.pinned_array(size, np.float32)
        # Every view of the result keeps `lent` alive, so the buffer comes back only when all are gone.
        lent = np.frombuffer(buffer.data, np.float32)
        weakref.finalize(lent, spares.append, buffer)
        displacement_mm = lent.reshape(shape)
        solved.displacement_mm.copy_to_host(displacement_mm)
        return Solution(displacement_mm, solved.steps)


@kernel
def _tabulate_drives(
    spins: np.ndarray,
    frame_s: float,
    steps: np.ndarray,
    earlier_steps_s: np.ndarray,
    centrifugal: bool,
    relaxation_s: float,
) -> np.ndarray:
    """The (impact, quantity, step) drives of a frame. They are zero beyond each impact's own steps."""
    drives = np.zeros((len(steps), DRIVE // WIDTH, steps.max()), np.float32)
    block = np.empty(DRIVE, np.float32)
    for impact in range(len(steps)):
        count = steps[impact]
        earlier_s = earlier_steps_s[impact]
        for index in range(count):
            set_drive(block, spins[impact], frame_s, count, index, earlier_s, centrifugal, relaxation_s)
            for quantity in range(drives.shape[1]):
                drives[impact, quantity, index] = block[quantity * WIDTH]  # all lanes are equal
    return drives

"""The state of a batch of impacts in the GPU's memory, and the kernel launches that advance it."""

import math
from typing import Any

import numpy as np
from numba import cuda

from headforge.physics.solid.gpu import step as kernels
from headforge.physics.solid.gpu.tables import Tables, aligned

THREADS_PER_BLOCK = 128
SUMMARY_PARTS = 256


def bytes_per_impact(tables: Tables, frames: int) -> int:
    """How much of the GPU's memory a batch takes for each of its impacts.

    Parameters
    ----------
    tables
        The body.
    frames
        How many frames are recorded.
    """
    return np.dtype(np.float32).itemsize * sum(math.prod(shape) for shape in _shapes(tables, frames))


class Batch:
    """Impacts on one body, which start at rest and go through their frames together.

    Parameters
    ----------
    tables
        The body, in the GPU's memory.
    impacts, frames
        How many impacts there are, and how many frames each has.

    Attributes
    ----------
    displacement_mm
        The recorded frames, in the GPU's memory; shape (impact, frame, 3, watched node).
    """

    def __init__(self, tables: Tables, impacts: int, frames: int) -> None:
        self._tables = tables
        self._impacts = impacts
        arrays = [cuda.device_array((impacts, *shape), np.float32) for shape in _shapes(tables, frames)]
        self._nodes, self._elements, self._forces, self._summaries, self.displacement_mm = arrays
        # The memory of an unstressed element is the identity, whose diagonal fills the first rows.
        for state, rows_of_ones in ((self._nodes, 0), (self._forces, 0), (self._elements, 3)):
            self._launcher(kernels.reset, state.shape[2])(state, rows_of_ones)

    def advance(self, drives: np.ndarray) -> np.ndarray:
        """Take all the steps of one frame.

        Parameters
        ----------
        drives
            Each step's motion and length, as `internal_forces` describes them.

        Returns
        -------
        numpy.ndarray
            Each impact's work, energy and squared wave speed, as `StepControl.finish_frame` takes them;
            shape (impact, 3). The row of an impact that took no step means nothing.
        """
        tables = self._tables
        on_gpu = cuda.to_device(drives)
        elements_and_springs = tables.corners.shape[1] + tables.springs.shape[1]
        internal_forces = self._launcher(kernels.internal_forces, elements_and_springs)
        move_nodes = self._launcher(kernels.move_nodes, tables.nodes.shape[1])
        body = tables.corners, tables.elements, tables.springs, tables.spring_rates
        for step in range(drives.shape[2]):
            internal_forces(*body, self._nodes, self._elements, self._forces, on_gpu, step)
            move_nodes(tables.nodes, tables.node_slots, self._nodes, self._forces, on_gpu, step)
        self._launcher(kernels.summarise, SUMMARY_PARTS)(self._nodes, self._elements, self._summaries)
        work, energy, speed2 = self._summaries.copy_to_host().swapaxes(0, 1)
        with np.errstate(invalid="ignore"):  # a diverged impact holds infinities of both signs
            return np.column_stack([work.sum(1, float), energy.sum(1, float), speed2.max(1)])

    def record(self, frame: int, edge_mm: float) -> None:
        """Keep the present displacements.

        Parameters
        ----------
        frame
            Which frame of `displacement_mm` they become.
        edge_mm
            The length of an element's edge.
        """
        watched = self._tables.watched
        launch = self._launcher(kernels.record, watched.shape[0])
        launch(watched, self._nodes, np.float32(edge_mm), self.displacement_mm, frame)

    def _launcher(self, kernel: Any, threads_per_impact: int) -> Any:
        blocks = max(math.ceil(threads_per_impact / THREADS_PER_BLOCK), 1)
        return kernel[(blocks, self._impacts), (THREADS_PER_BLOCK, 1)]


def _shapes(tables: Tables, frames: int) -> list[tuple[int, ...]]:
    """Of one impact's node state, element state, forces, summaries and recorded frames."""
    elements = aligned(tables.corners.shape[1])
    nodes = aligned(tables.nodes.shape[1] + 1)  # one more stands for the fixed nodes
    slots = aligned(8 * elements + 2 * tables.springs.shape[1] + 1)  # one more stays zero
    return [
        (kernels.NODE_ROWS, nodes),
        (kernels.ELEMENT_ROWS, elements),
        (3, slots),
        (3, SUMMARY_PARTS),
        (frames, 3, tables.watched.shape[0]),
    ]

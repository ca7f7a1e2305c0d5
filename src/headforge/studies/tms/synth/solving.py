"""A head of labels, ready for any number of placements."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from headforge.geometry.coil import Coil
from headforge.geometry.volume import Volume
from headforge.jobs.threads import map_threads
from headforge.kernels.lanes import WIDTH
from headforge.physics.potential.conductor import Conductor
from headforge.physics.potential.induction import Inductor
from headforge.studies.tms.tissues import CONDUCTIVITY_S_M


def conductor_of(labels: Volume, voxel_mm: float | np.ndarray) -> Conductor:
    return Conductor(labels.like(CONDUCTIVITY_S_M[labels.values]), voxel_mm)


@lru_cache(maxsize=2)
def inductor_of(coil: Coil) -> Inductor:
    return Inductor(coil)


def fields_v_m(
    conductor: Conductor, coil: Coil, placements: np.ndarray, points_of: Callable[[np.ndarray], np.ndarray]
) -> Iterator[np.ndarray]:
    """For each placement, the field at its own (..., 3) points, at 1 A/µs."""
    inductor = inductor_of(coil)

    def solve(first: int) -> Sequence[np.ndarray]:
        batch = placements[first : first + WIDTH]
        solution, points_mm = conductor.induce(inductor, batch), list(map(points_of, batch))
        return [solution.field_v_m(own_mm, lane) for lane, own_mm in enumerate(points_mm)]

    for fields in map_threads(solve, range(0, len(placements), WIDTH)):
        yield from fields

"""The pressure with which an incompressible body answers an angular acceleration.

Most of the inertial load is a gradient, which pressure cancels without any motion. Given that pressure
outright, a body needs its bulk modulus for the small remainder only, and may be far softer than water.
Any error here is taken up by the bulk modulus, so a rough solution serves.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from threadpoolctl import threadpool_limits

from headforge.interrupts import stop_if_interrupted
from headforge.kernels.voxels import CORNERS
from headforge.physics.solid.body import Body

_TOLERANCE, _MOST_ITERATIONS = 2e-3, 400
# One-point elements hardly resist a checkered pressure, and an exact solution is full of it. Letting
# the body give as it would at this rate removes that, and barely touches the smooth part.
_GIVING_RAD_S = 200


def balancing_tension_pa(body: Body) -> np.ndarray:
    """(3, element) for 1 rad/s² about each axis: (D M⁻¹ Dᵀ + ω²/K) p = D b, where b = −α × X."""
    mesh = body.mesh
    divergence = _divergence_per_m(body)
    gradient = sparse.csr_array(divergence.multiply(np.tile(1 / body.node_density_kg_m3(), 3)).T)
    give = _GIVING_RAD_S**2 / body.moduli.bulk
    poisson = LinearOperator(
        (len(mesh.elements),) * 2, lambda p: divergence @ (gradient @ p) + give * p, dtype=float
    )
    loads = [np.cross(mesh.nodes_mm / 1000, axis).T.ravel() for axis in np.eye(3)]
    solve = partial(
        cg, poisson, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS, callback=lambda _: stop_if_interrupted()
    )
    with threadpool_limits(1):  # a sum's rounding depends on how many threads share it
        return np.array([solve(divergence @ load)[0] for load in loads])


def _divergence_per_m(body: Body) -> sparse.csr_array:
    """Of the free part of a (3, node) field, at each element's centre."""
    mesh = body.mesh
    columns = mesh.connectivity[:, None] + len(mesh.nodes) * np.arange(3)[:, None]
    slopes = (2 * CORNERS.T - 1) * 250 / mesh.voxel_mm * body.free.ravel()[columns]
    starts = np.arange(0, columns.size + 1, 24)
    return sparse.csr_array((slopes.ravel(), columns.ravel(), starts), (len(columns), body.free.size))

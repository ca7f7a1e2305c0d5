"""Injury criteria that need only the head's motion. Axes are x forward, y sideways and z vertical."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import expm

from headforge.measures.filters import recurrence, running_integral

GRAVITY_M_S2 = 9.80665
# Takhounts et al., Stapp Car Crash J 57 (2013): the mean of the values from MPS and from CSDM.
_BRIC_CRITICAL_RAD_S = np.array([66.25, 56.45, 42.87])
# Gabler, Crandall and Panzer, Ann Biomed Eng 47 (2019), for unit masses.
_DAMAGE_XZ = 1636.3
_DAMAGE_STIFFNESS = np.array(
    [[32142 + _DAMAGE_XZ, 0, -_DAMAGE_XZ], [0, 23493, 0], [-_DAMAGE_XZ, 0, 16935 + _DAMAGE_XZ]]
)
_DAMAGE_DAMPING_S, _DAMAGE_SCALE = 5.9148e-3, 2.9903
_BLOCK = 50_000  # windows that are scored together, in cache


def bric(spin_rad_s: np.ndarray) -> float:
    """The brain injury criterion, from (sample, 3) angular velocities."""
    return float(np.linalg.norm(np.abs(spin_rad_s).max(0) / _BRIC_CRITICAL_RAD_S))


def damage(spin_rad_s: np.ndarray, step_s: float) -> float:
    """DAMAGE: β max |δ| with δ̈ + aKδ̇ + Kδ = α.

    The xz coupling makes it depend on the axes: give those of SAE J211, x forward, y right and z down.
    """
    stiffnesses, modes = np.linalg.eigh(_DAMAGE_STIFFNESS)
    spin_up = np.diff(spin_rad_s, axis=0, append=spin_rad_s[-1:]) / step_s @ modes
    responses = []
    for stiffness, load in zip(stiffnesses, spin_up.T, strict=True):
        # (δ, δ̇, α) over one step, in which α is constant. Eliminating δ̇ leaves a recurrence in δ.
        rates = np.array([[0, 1, 0], [-stiffness, -_DAMAGE_DAMPING_S * stiffness, 1], [0, 0, 0]])
        (p, q, by_load), (r, s, speed_by_load), _ = expm(rates * step_s)
        responses.append(
            recurrence([0, by_load, q * speed_by_load - s * by_load], [1, -p - s, p * s - q * r], load)
        )
    return float(_DAMAGE_SCALE * np.linalg.norm(responses, axis=0).max())


def hic(acceleration_m_s2: np.ndarray, step_s: float, window_s: float = 0.015) -> float:
    """The head injury criterion, max Δt (mean a / g)^2.5, from (sample, 3) linear accelerations."""
    return hic_window(acceleration_m_s2, step_s, window_s)[0]


def hic_window(
    acceleration_m_s2: np.ndarray, step_s: float, window_s: float = 0.015
) -> tuple[float, float, float]:
    """Also when its window starts and ends, in seconds from the first sample."""
    resultant_g = np.linalg.norm(acceleration_m_s2, axis=1) / GRAVITY_M_S2
    integral = running_integral(resultant_g)
    most_steps = min(int(window_s / step_s + 1e-6), len(integral) - 1)  # a recording may be shorter
    # No window scores over its integral × peak^1.5, so most starts cannot beat the longest window's.
    rises = integral[np.minimum(np.arange(len(integral)) + most_steps, len(integral) - 1)] - integral
    hopeless = rises * resultant_g.max() ** 1.5 < 0.999 * rises.max() ** 2.5 / max(most_steps, 1) ** 1.5
    start, last = np.flatnonzero(~hopeless)[[0, -1]].tolist()
    steps, first, largest = _largest_hic(integral[start:], last - start + 1, most_steps)
    return largest * step_s, (start + first) * step_s, (start + first + steps) * step_s


def _largest_hic(integral: np.ndarray, starts: int, most_steps: int) -> tuple[int, int, float]:
    """Of the windows that begin at the first `starts` samples: the best one's length, start and score."""
    ends = sliding_window_view(np.pad(integral, (0, most_steps), "edge"), starts)[: most_steps + 1]
    blocks = np.array_split(ends, min(ends.size // _BLOCK + 1, len(ends)))
    rises = np.concatenate([(block - ends[0]).max(1) for block in blocks])
    scores = rises**2.5 / np.arange(len(rises)).clip(1) ** 1.5
    steps = int(scores.argmax())
    return steps, int((ends[steps] - ends[0]).argmax()), float(scores[steps])

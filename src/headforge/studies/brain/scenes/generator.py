"""Head rotations like those that mouthguards and dummies record."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from headforge.measures.filters import recurrence
from headforge.studies.brain.scenes.recipe import Generator

_STEP_MS = 0.25


def generate_impact(limits: Generator, duration_ms: int, rng: np.random.Generator) -> np.ndarray:
    """(frame, 3) angular velocities, one a millisecond: a blow, rebounds, ringing, and the neck's pull."""
    times_ms = np.arange(0, duration_ms + _STEP_MS, _STEP_MS)[:, None]
    length_ms, axis = _log_uniform(rng, 3, 45), _direction(rng)
    spin = _pulse(times_ms, length_ms, axis, rng)
    start_ms = 0.0
    for _ in range(rng.poisson(2.5 * duration_ms / 100)):
        start_ms += length_ms * rng.uniform(0.3, 1) + rng.exponential(6)
        length_ms, axis = _log_uniform(rng, 3, 40), _unit(_direction(rng) - rng.uniform(0, 2) * axis)
        spin += rng.uniform(0.1, 1.4) * _pulse(times_ms - start_ms, length_ms, axis, rng)
    for _ in range(rng.poisson(1)):
        period_ms = _log_uniform(rng, 4, 40)
        fading = np.exp(-times_ms / _log_uniform(rng, 8, 60)) * (1 - np.exp(-2 * times_ms / period_ms))
        spin += rng.uniform(0, 0.6) * fading * np.sin(2 * np.pi * times_ms / period_ms) * _direction(rng)
    spin = _pulled_back(spin, period_ms=_log_uniform(rng, 120, 1200), damping=rng.uniform(0.1, 0.8))
    tremor = gaussian_filter1d(rng.normal(size=spin.shape), _log_uniform(rng, 0.5, 5) / _STEP_MS, axis=0)
    spin += _log_uniform(rng, 0.002, 0.06) * tremor / tremor.std() * np.minimum(times_ms / 5, 1)
    if rng.uniform() < 0.25:  # the head was already turning
        spin += rng.uniform(0, 0.5) * _direction(rng)
    spin = spin[:: round(1 / _STEP_MS)]
    speed, spin_up = (np.linalg.norm(values, axis=1).max() for values in (spin, 1000 * np.diff(spin, axis=0)))
    return spin * min(rng.uniform(0.05, 1) * limits.peak_rad_s / speed, limits.peak_rad_s2 / spin_up)


def _pulse(times_ms: np.ndarray, length_ms: float, axis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The speed that one lopsided pulse of acceleration adds, about 1, while its axis swings."""
    phase = (times_ms / length_ms).clip(0, 1)
    size = np.abs(np.sin(np.pi * phase ** rng.uniform(0.5, 1.3))) ** rng.uniform(1, 2.5)
    swing = rng.uniform(0, 1.5) * (phase - 0.5) * _direction(rng)
    return np.cumsum(size * (axis + swing), axis=0) * _STEP_MS / (0.55 * length_ms)


def _pulled_back(spin: np.ndarray, *, period_ms: float, damping: float) -> np.ndarray:
    """As the neck, a damped torsion spring, leaves it."""
    rate = 2 * np.pi / period_ms * _STEP_MS
    pole = np.exp(rate * (-damping + 1j * np.sqrt(1 - damping**2)))
    return recurrence([1, -2, 1], np.poly([pole, pole.conjugate()]), spin)


def _log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def _direction(rng: np.random.Generator) -> np.ndarray:
    return _unit(rng.normal(size=3))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)

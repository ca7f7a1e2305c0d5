"""The paper's augmentation of a head rotation."""

from itertools import permutations

import numpy as np
from scipy.spatial.transform import Rotation

from headforge.studies.brain.kinematics import MIRRORED_SPIN, peak_speed, points_backwards, shifted, spin_up
from headforge.studies.brain.scenes.recipe import Augment

_ORDERS = list(permutations(range(3)))


def augment(
    source: np.ndarray, variant: int, settings: Augment, frames: int, rng: np.random.Generator
) -> np.ndarray:
    # All is drawn first, so that turning one step off leaves the others as they were.
    axis, turn, size, delay = rng.normal(size=3), *rng.uniform(size=3)
    spin = shifted(source, round(float(np.interp(delay, [0, 1], settings.onset_ms))), frames)
    if settings.permute:
        spin = spin[:, _ORDERS[variant % len(_ORDERS)]]
    spin = Rotation.from_rotvec(turn * settings.turn_deg * axis / np.linalg.norm(axis), degrees=True).apply(
        spin
    )
    if settings.peak_rad_s:
        factor = np.interp(size, [0, 1], settings.peak_rad_s) / peak_speed(spin)
        spin = spin * min(factor, (settings.peak_rad_s2 or np.inf) / peak_speed(spin_up(spin)))
    return spin * MIRRORED_SPIN if settings.mirror and points_backwards(spin) else spin

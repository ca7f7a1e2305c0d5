"""Seeded random fields in space, each of unit variance."""

import numpy as np
from scipy import fft, ndimage

from headforge.geometry.volume import Volume, grid_affine

_REACH_MM = 160


def smooth_noise(rng: np.random.Generator, scale_mm: float, channels: int) -> Volume:
    """Its blobs are about `scale_mm` across."""
    step_mm = scale_mm / 3
    white = rng.standard_normal((*[int(2 * _REACH_MM / step_mm) + 2] * 3, channels), np.float32)
    values = ndimage.gaussian_filter(white, (1, 1, 1, 0), mode="wrap", truncate=2)
    return Volume(values / values.std(), grid_affine(step_mm, [-_REACH_MM] * 3))


def labyrinth(rng: np.random.Generator, spacing_mm: float) -> Volume:
    """A field whose zeros wind `spacing_mm` apart, and then its gradient."""
    count, step_mm = 72, 3.0
    full, half = fft.fftfreq(count, step_mm), fft.rfftfreq(count, step_mm)
    cycles = np.meshgrid(full, full, half, indexing="ij", sparse=True)
    band = np.exp(-0.5 * ((2 * spacing_mm * np.sqrt(sum(one**2 for one in cycles)) - 1) / 0.2) ** 2)
    values = fft.irfftn(band * fft.rfftn(rng.standard_normal([count] * 3)))
    values /= values.std()
    stacked = np.stack([values, *np.gradient(values, step_mm)], -1).astype(np.float32)
    return Volume(stacked, grid_affine(step_mm, [-step_mm * count / 2] * 3))

"""Linear filters along an array's first axis: the channel frequency classes (CFC) of SAE J211, and others.

They stand here because scipy.signal takes longer to import than most commands take to solve.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dtbtrs

_DESIGN_FACTOR = 2.0775  # one pass's corner in Hz, per unit of class


def recurrence(b: Sequence[float] | np.ndarray, a: Sequence[float] | np.ndarray, x: np.ndarray) -> np.ndarray:
    """y, from rest, where Σ aₖ yₙ₋ₖ = Σ bₖ xₙ₋ₖ. That is a banded triangular system."""
    driven = np.array([np.convolve(column, b)[: len(x)] for column in x.reshape(len(x), -1).T])
    return dtbtrs(np.tile(a, (len(x), 1)).T, driven.T, uplo="L")[0].reshape(x.shape)


def running_integral(values: np.ndarray, steps: np.ndarray | float = 1.0) -> np.ndarray:
    """Of one channel, by trapezoids, from zero."""
    return np.r_[0, np.cumsum(steps * (values[1:] + values[:-1]) / 2)]


def can_filter(cfc: float, rate_hz: float) -> bool:
    """Whether the samples hold anything above the filter's corner."""
    return _DESIGN_FACTOR * cfc < 0.45 * rate_hz


def cfc_filter(samples: np.ndarray, cfc: float, rate_hz: float) -> np.ndarray:
    """A two-pole Butterworth, forwards and backwards. The ends are reflected oddly."""
    corner = math.tan(math.pi * _DESIGN_FACTOR * cfc / rate_hz)
    b = corner**2 * np.array([1, 2, 1])
    a = b + np.array([1 + 2**0.5 * corner, -2, 1 - 2**0.5 * corner])
    padding = min(len(samples) - 1, max(round(0.01 * rate_hz), 100))
    widths = [(padding, padding)] + [(0, 0)] * (samples.ndim - 1)
    values = np.pad(samples.astype(float), widths, "reflect", reflect_type="odd")
    for _ in range(2):  # each pass starts as if its first value had always stood
        values = (values[0] + recurrence(b, a, values - values[0]))[::-1]
    return values[padding : padding + len(samples)]

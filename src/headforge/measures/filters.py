"""The channel frequency class (CFC) filters of SAE J211 and ISO 6487."""

import numpy as np
from scipy import signal

_DESIGN_FACTOR = 2.0775  # one pass's corner in Hz, per unit of class


def can_filter(cfc: float, rate_hz: float) -> bool:
    """Whether the samples hold anything above the filter's corner."""
    return _DESIGN_FACTOR * cfc < 0.45 * rate_hz


def cfc_filter(samples: np.ndarray, cfc: float, rate_hz: float) -> np.ndarray:
    """A two-pole Butterworth, forwards and backwards, along the first axis. The ends are reflected oddly."""
    sections = signal.butter(2, _DESIGN_FACTOR * cfc, fs=rate_hz, output="sos")
    padding = min(len(samples) - 1, max(round(0.01 * rate_hz), 100))
    return signal.sosfiltfilt(sections, samples, axis=0, padlen=padding)

"""Turning cues to a prediction's uncertainty into calibrated 95% intervals."""

import numpy as np

COVERAGE = 0.95
NORMAL_QUANTILE = 1.96  # a Gaussian's half-width at that coverage, in standard deviations


def fit_intervals(errors: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """Factors k with half-width² = Σ k·cue, from held-out (sample, output) errors and their cues.

    The cues, (sample, output, cue), are variances up to scale. They are mixed as a Gaussian's
    likelihood would have it, and the mix is then stretched until it covers 95% of the errors.
    """
    factors = np.array([_mix(errors[:, output] ** 2, cues[:, output]) for output in range(errors.shape[1])])
    return factors * np.quantile(np.abs(errors) / half_widths(factors, cues), COVERAGE) ** 2


def half_widths(factors: np.ndarray, cues: np.ndarray) -> np.ndarray:
    return np.sqrt((factors * cues).sum(-1) + 1e-12)


def _mix(squares: np.ndarray, cues: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls  # slow to import, and predicting does without it

    even = (squares.mean() + 1e-12) / (cues.mean(0) + 1e-12) / cues.shape[1]
    factors = even
    for _ in range(10):
        variance = cues @ factors + 1e-12
        fitted = nnls(cues * even / variance[:, None], squares / variance)[0] * even
        factors = 0.9 * fitted + 0.1 * even  # a few held-out sequences cannot rule a cue out
    return factors

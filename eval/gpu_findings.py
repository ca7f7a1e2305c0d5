"""The lines of `check_gpu.py`'s report, and the comparison behind them."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Finding:
    """One line of the report.

    Attributes
    ----------
    verdict
        `ok`, `FAILED`, `NOT RUN`, or `time` for a timing, which has no target.
    text
        What was measured.
    """

    verdict: str
    text: str


def judge(what: str, difference: float, tolerance: float) -> Finding:
    """Pass a relative difference that is within its tolerance. NaN fails.

    Parameters
    ----------
    what
        The quantity that was compared.
    difference, tolerance
        As shares of the CPU's value.
    """
    verdict = "ok" if difference <= tolerance else "FAILED"
    return Finding(verdict, f"{what}: differs by {difference:.2g} (at most {tolerance:g})")


def relative_difference(found: Any, expected: Any) -> float:
    """The Euclidean norm of the difference, over that of `expected`.

    Parameters
    ----------
    found, expected
        Numbers, or arrays of one shape.
    """
    found = np.asarray(found, float).ravel()
    expected = np.asarray(expected, float).ravel()
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))

"""Pedestrian head ratings, from HIC15 at the points of a 100 mm grid.

Where some points have no result, `hic15` is the least that each point's can be and `most_hic15` the most. A
figure that depends on those points is then None, and its `_range` gives its bounds.
"""

from typing import Any

import numpy as np

BAND_LIMITS = (650, 1000, 1350, 1700)  # a value on a limit is in the worse band
COLOURS = ("green", "yellow", "orange", "brown", "red")
_BAND_POINTS = np.array([1, 0.75, 0.5, 0.25, 0])
_POINT_AREA_M2 = 0.01


def bands(hic15: np.ndarray) -> np.ndarray:
    """Each value's index into `COLOURS`."""
    return np.searchsorted(BAND_LIMITS, hic15, "right")


def ncap_points(hic15: np.ndarray, most_hic15: np.ndarray | None = None) -> dict[str, Any]:
    """Each grid point earns up to one. Euro NCAP and C-NCAP score a point alike, at 40 km/h."""

    def score(hic15: np.ndarray) -> dict[str, Any]:
        earned = float(_BAND_POINTS[bands(hic15)].sum())
        return {"points": earned, "of": len(hic15), "share": earned / max(len(hic15), 1)}

    return _bounded(score(hic15), score(hic15 if most_hic15 is None else most_hic15))


def r127_areas(
    hic15: np.ndarray, is_child: np.ndarray, most_hic15: np.ndarray | None = None
) -> dict[str, Any]:
    """At 35 km/h: at most 1000 on two thirds of the area and on half of the child's, and 1700 on the rest."""
    most_hic15 = hic15 if most_hic15 is None else most_hic15
    best = _r127_areas(hic15, is_child)
    worst = _r127_areas(most_hic15, is_child)
    areas = _bounded(best, worst)
    # The middle band alone is not at its extremes in the best and the worst case.
    surely = round(np.sum((hic15 > 1000) & (most_hic15 <= 1700)) * _POINT_AREA_M2, 2)
    possibly = round(np.sum((most_hic15 > 1000) & (hic15 <= 1700)) * _POINT_AREA_M2, 2)
    areas.pop("within_limits_range", None)
    return _bounded({"hic1700_m2": surely}, {"hic1700_m2": possibly}) | areas


def _r127_areas(hic15: np.ndarray, is_child: np.ndarray) -> dict[str, Any]:
    low = hic15 <= 1000
    over = hic15 > 1700
    return {
        "hic1000_m2": round(low.sum() * _POINT_AREA_M2, 2),
        "over_1700_m2": round(over.sum() * _POINT_AREA_M2, 2),
        "hic1000_share": float(low.sum() / max(len(low), 1)),
        "child_hic1000_share": float(low[is_child].mean()) if is_child.any() else None,
        "within_limits": bool(
            len(low)
            and not over.any()
            and 3 * low.sum() >= 2 * len(low)
            and 2 * low[is_child].sum() >= is_child.sum()
        ),
    }


def _bounded(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for name, value in one.items():
        if value == other[name]:
            figures[name] = value
        else:
            figures[name] = None
            figures[f"{name}_range"] = sorted([value, other[name]])
    return figures

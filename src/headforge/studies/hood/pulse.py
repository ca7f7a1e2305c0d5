"""A headform's acceleration, filtered and scored as the regulations ask."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from headforge.measures.criteria import GRAVITY_M_S2, hic_window
from headforge.measures.filters import can_filter, cfc_filter
from headforge.measures.ratings import COLOURS, bands

_CFC = 1000


@dataclass(frozen=True, kw_only=True)
class Pulse:
    times_ms: np.ndarray
    acceleration_g: np.ndarray  # (sample, axis)
    hic15: float
    window_ms: tuple[float, float]
    filtered: bool

    @classmethod
    def of(cls, acceleration_m_s2: np.ndarray, step_s: float, start_s: float = 0) -> Pulse:
        if filtered := can_filter(_CFC, 1 / step_s):
            acceleration_m_s2 = cfc_filter(acceleration_m_s2, _CFC, 1 / step_s)
        hic15, first_s, last_s = hic_window(acceleration_m_s2, step_s)
        return cls(
            times_ms=1000 * (start_s + step_s * np.arange(len(acceleration_m_s2))),
            acceleration_g=acceleration_m_s2 / GRAVITY_M_S2,
            hic15=float(hic15),
            window_ms=(round(1000 * (start_s + first_s), 4), round(1000 * (start_s + last_s), 4)),
            filtered=filtered,
        )

    @property
    def resultant_g(self) -> np.ndarray:
        return np.linalg.norm(self.acceleration_g, axis=1)

    def summary(self) -> dict[str, Any]:
        colour = COLOURS[bands(np.array(self.hic15))]
        return {
            "hic15": self.hic15,
            "peak_g": float(self.resultant_g.max()),
            "window_ms": list(self.window_ms),
            "colour": colour,
        }

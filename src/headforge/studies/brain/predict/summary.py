"""An impact's results as numbers."""

from typing import Any

import numpy as np

from headforge.assets.anatomy.labels import BRAIN_REGIONS
from headforge.formats.kinematics import Recording
from headforge.measures.criteria import bric, damage
from headforge.measures.strain import STRAIN_MEASURE, csdm, peak_strain_rate_per_s, percentile_95
from headforge.studies.brain.kinematics import FRAME_S, peak_speed
from headforge.studies.brain.predict.predictor import Deformation

REGION_KEYS = {f"mps95_{region.name.lower()}": region for region in BRAIN_REGIONS}
KEYS = (
    "file", "event", "mps95", "peak_rad_s", "source", *REGION_KEYS, "strain_rate95_per_s", "csdm15", "csdm25",
    "bric", "damage", "flags", "notes", "strain_measure", "maps", "error",
)  # fmt: skip
_TO_SAE = np.array([1, -1, -1])


def summarise(
    recording: Recording, spin_rad_s: np.ndarray, done: list[str], result: Deformation
) -> dict[str, Any]:
    """`spin_rad_s` is the recording as it was simulated, after what `done` lists."""
    peak, regions = result.peak_mps, result.grid.regions
    fallback = [f"solved, because {result.why_not_model}"] if result.why_not_model else []
    return {
        "event": recording.event,
        "mps95": result.mps95,
        "peak_rad_s": peak_speed(recording.spin_rad_s),
        "source": result.source,
        **{key: percentile_95(peak[regions == one]) for key, one in REGION_KEYS.items() if one in regions},
        "strain_rate95_per_s": percentile_95(peak_strain_rate_per_s(result.mps, FRAME_S)),
        "csdm15": csdm(peak, 0.15),
        "csdm25": csdm(peak, 0.25),
        "bric": bric(spin_rad_s),
        "damage": damage(spin_rad_s * _TO_SAE, FRAME_S),
        "flags": recording.flags,
        "notes": [
            *recording.reading,
            f"{len(recording.times_s)} samples at {recording.rate_hz:.0f} Hz",
            *done,
            *fallback,
        ],
        "strain_measure": STRAIN_MEASURE,
    }

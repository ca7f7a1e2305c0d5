"""One impact's HTML report."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.formats.kinematics import Recording
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import line_panels
from headforge.reports.slices import animated_slices, slice_rows
from headforge.studies.brain.predict.predictor import Deformation
from headforge.studies.brain.predict.summary import REGION_KEYS

LIMITS = (
    "The embedded head is calibrated to the Worcester Head Injury Model. It is not validated against "
    "cadavers, and this is no diagnostic device."
)
_MOST_PICTURES = 100
_MEASURES = {
    "mps95": "MPS95: the 95th percentile of each voxel's peak strain",
    "strain_rate95_per_s": "the same of its strain rate (1/s)",
    "csdm15": "CSDM: the share of the brain past 0.15",
    "csdm25": "CSDM: the share past 0.25",
    "peak_rad_s": "peak angular velocity (rad/s)",
    "bric": "BrIC",
    "damage": "DAMAGE",
}


def write_report(
    path: Path, recording: Recording, spin_rad_s: np.ndarray, result: Deformation, row: dict[str, Any]
) -> None:
    mesh, top = result.grid.mesh, max(1.25 * result.mps95, 1e-3)
    frames = range(0, len(result.mps), -(-len(result.mps) // _MOST_PICTURES))
    volumes = (mesh.volume(result.mps[frame], outside=np.nan) for frame in frames)
    curves = {
        "angular velocity (rad/s)": dict(zip(("x forward", "y left", "z up"), spin_rad_s.T, strict=True)),
        "strain": {
            "95th percentile": np.percentile(result.mps[:, ::4], 95, axis=1),
            "mean": result.mps.mean(1),
        },
    }
    regions = [[key.removeprefix("mps95_").replace("_", " "), row[key]] for key in REGION_KEYS if key in row]
    warnings = [f"Warning: the recording has a fault ({flag})." for flag in row["flags"]]
    sections = [
        Section(
            "Results",
            [*warnings, f"Strain is the {row['strain_measure']}, from the {result.source}.", LIMITS],
            tables=[Table(["measure", "value"], [[name, row[key]] for key, name in _MEASURES.items()])],
        ),
        Section(
            "Peak strain",
            pngs=[
                slice_rows(
                    {"peak": mesh.volume(result.peak_mps, outside=np.nan)}, mesh.affine(), top, "strain"
                )
            ],
            tables=[Table(["region", "MPS95"], regions)],
        ),
        Section(
            "Over time",
            ["The animation has the colours of the picture above."],
            [animated_slices(volumes, [f"{frame} ms" for frame in frames], top), line_panels(curves, "ms")],
        ),
        Section("What was read and assumed", [f"{note[:1].upper()}{note[1:]}." for note in row["notes"]]),
    ]
    write_page(path, f"Brain strain: {Path(recording.place).name}", sections)

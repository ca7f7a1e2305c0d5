"""An impact's results as files."""

from pathlib import Path

import numpy as np

from headforge.formats.nifti import write_volume
from headforge.formats.tables import write_table
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.kinematics import FRAME_S

KINEMATICS_FILE, DISPLACEMENT_FILE = "kinematics.csv", "displacement.nii.gz"
STRAIN_NAMES = (KINEMATICS_FILE, "peak_mps.nii.gz", "mps.nii.gz", "regions.nii.gz")
_AXES = "x forward, y left, z up"


def write_kinematics(folder: Path, spin_rad_s: np.ndarray) -> None:
    columns = [np.arange(len(spin_rad_s)) * FRAME_S, *spin_rad_s.astype(float).T]
    write_table(folder / KINEMATICS_FILE, columns, headings=["time_s", "wx_rad_s", "wy_rad_s", "wz_rad_s"])


def write_displacement(folder: Path, grid: BrainGrid, displacement_mm: np.ndarray) -> None:
    """On the voxels' corners, with NaN outside the brain."""
    volume = grid.mesh.volume(displacement_mm.swapaxes(0, 1), of_nodes=True, outside=np.nan)
    about = f"displacement from the skull in mm; {_AXES}"
    write_volume(folder / DISPLACEMENT_FILE, volume, grid.mesh.affine(of_nodes=True), about, FRAME_S)


def write_strain(folder: Path, grid: BrainGrid, mps: np.ndarray) -> None:
    """At the voxels' centres, with NaN outside the brain."""
    for name, values in (("peak_mps", mps.max(0)), ("mps", mps)):
        volume, about = grid.mesh.volume(values, outside=np.nan), f"max principal engineering strain; {_AXES}"
        write_volume(folder / f"{name}.nii.gz", volume, grid.mesh.affine(), about, FRAME_S)
    write_volume(
        folder / "regions.nii.gz", grid.mesh.volume(grid.regions.astype(np.uint8)), grid.mesh.affine(), _AXES
    )

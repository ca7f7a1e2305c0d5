"""A dataset as a table of kinematics and a NIfTI of displacements for each impact."""

import shutil
from pathlib import Path

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.files import write_json
from headforge.jobs.threads import map_threads
from headforge.progress import progress
from headforge.studies.brain.basis import Basis
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.maps import write_displacement, write_kinematics

SOURCES_FILE = "impacts.json"


def export_dataset(dataset: Dataset, folder: Path) -> None:
    """Displacements are restored from their coefficients."""
    arrays = dataset.common("head") | dataset.common("basis")
    grid, basis = BrainGrid.from_arrays(arrays), Basis.from_arrays(arrays)
    groups = dataset.description.groups
    sources = {f"impact-{index:06d}": group.subject for group in groups for index in range(*group.span)}
    write_json(folder / SOURCES_FILE, {"source": dataset.description.key, "sources": sources})
    needed_bytes = len(dataset) * len(dataset[0]["coefficients"]) * len(grid.mesh.nodes) * 12
    if needed_bytes > shutil.disk_usage(folder).free:
        raise InputError(
            f"{folder} has no room for {needed_bytes / 1e9:.0f} GB of displacements. Choose another disk."
        )

    def write(index: int) -> None:
        sample, home = dataset[index], folder / f"impact-{index:06d}"
        write_kinematics(home, sample["angular_velocity"])
        write_displacement(home, grid, basis.expand(sample["coefficients"]))

    for _ in progress(map_threads(write, range(len(dataset))), "Exporting impacts", len(dataset)):
        pass

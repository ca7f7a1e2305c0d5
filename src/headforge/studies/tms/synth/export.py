"""A dataset as NIfTI volumes."""

from pathlib import Path

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.files import write_json
from headforge.formats.nifti import write_volume
from headforge.formats.placements import write_matrices
from headforge.formats.tables import write_table
from headforge.progress import progress
from headforge.studies.tms.fields import whole_head, window_grid, window_settings
from headforge.studies.tms.tissues import LABEL_OF


def export_dataset(dataset: Dataset, folder: Path) -> None:
    """`tms import` reads heads.csv back."""
    groups, window = dataset.description.groups, window_settings(dataset)
    write_json(folder / "export.json", {"source": dataset.description.key} | window)
    to_coil = window_grid(window["window_mm"], window["distance_mm"])[0]
    for head, group in progress(enumerate(groups), "Exporting heads", len(groups)):
        (materials, t1), home = whole_head(dataset, head), folder / group.name
        write_volume(home / "labels.nii.gz", LABEL_OF[materials.values], materials.affine, "SimNIBS's labels")
        write_volume(home / "t1.nii.gz", t1.values, t1.affine, "T1")
        write_matrices(home / "placements.txt", dataset.read("placement", *group.span))
        for name, kind in (("t1", np.uint8), ("tissues", np.uint8), ("strength", np.float32)):
            windows = np.moveaxis(dataset.read(name, *group.span), 0, -1).astype(kind)
            write_volume(
                home / f"windows-{name}.nii.gz", windows, to_coil, "in the coil's frame, by placement", 1
            )
    columns = [[f"{group.name}/{name}.nii.gz" for group in groups] for name in ("t1", "labels")]
    write_table(folder / "heads.csv", columns, headings=["t1", "labels"])

"""A dataset as tables, and each procedural vehicle as an LS-DYNA deck and as VTK."""

from pathlib import Path

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.files import write_json
from headforge.formats.decks.writing import write_dyna, write_vtk
from headforge.formats.tables import write_table
from headforge.progress import progress
from headforge.studies.hood.fields import CURVE_SAMPLES, CURVE_STEP_MS, HEADFORM_NAMES
from headforge.studies.hood.scenes.front import build_front
from headforge.studies.hood.scenes.vehicle import Families, vehicle_of


def export_dataset(dataset: Dataset, folder: Path) -> None:
    """`hood import` reads impacts.csv back."""
    description, subjects, samples = dataset.description, dataset.subjects(), np.arange(len(dataset))
    names, vehicles = list(dict.fromkeys(subjects.tolist())), {}
    if generated := "families" in description.provenance:
        families = Families(**description.provenance["families"])
        vehicles = {
            name: vehicle_of(families, description.recipe["seed"], index) for index, name in enumerate(names)
        }
    write_json(
        folder / "vehicles.json",
        {"source": description.key, "vehicles": {name: one.model_dump() for name, one in vehicles.items()}},
    )
    for name, vehicle in progress(vehicles.items(), "Exporting vehicles", len(vehicles)):
        structure = build_front(vehicle)
        write_dyna(
            folder / f"{name}.k", structure, f"{vehicle.family}, {vehicle.metal}, {vehicle.inner.style}"
        )
        write_vtk(folder / f"{name}.vtk", structure)
    columns = {
        "vehicle": subjects.tolist(),
        **({"deck": [f"{name}.k" for name in subjects]} if generated else {}),
        **dict(zip(("x_mm", "y_mm", "z_mm"), dataset.take("point", samples).T.tolist(), strict=True)),
        "headform": [HEADFORM_NAMES[index] for index in dataset.take("headform", samples)],
        "speed_km_h": dataset.take("speed", samples).tolist(),
        "hic15": dataset.take("hic15", samples).tolist(),
    }
    write_table(folder / "impacts.csv", list(columns.values()), headings=list(columns), missing="")
    headings = [f"g_at_{(index + 0.5) * CURVE_STEP_MS:g}_ms" for index in range(CURVE_SAMPLES)]
    write_table(
        folder / "accelerations.csv",
        dataset.take("acceleration", samples).T.tolist(),
        headings=headings,
        missing="",
    )

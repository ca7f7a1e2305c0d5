"""A dataset as tables."""

from pathlib import Path

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.files import write_json
from headforge.formats.tables import write_table
from headforge.studies.assault.fields import INJURIES, OUTPUT_NAMES, PEOPLE, is_simulated
from headforge.studies.assault.scenes.blows import NUMBER_NAMES


def export_dataset(dataset: Dataset, folder: Path) -> None:
    """impacts.csv; or cases.csv, which `assault import` reads back. A simulated cohort is left out."""
    description, samples = dataset.description, np.arange(len(dataset))
    write_json(folder / "export.json", {"source": description.key})

    def named(names: tuple[str, ...], field: str) -> dict[str, list]:
        return dict(zip(names, dataset.take(field, samples).T.tolist(), strict=True))

    impactors = np.array(list(description.recipe["impactors"]))[dataset.take("impactor", samples)]
    columns = {"impactor": impactors.tolist()} | named(NUMBER_NAMES, "blow")
    if is_simulated(dataset):
        columns |= named(OUTPUT_NAMES, "outputs")
    else:
        columns |= named(PEOPLE, "people") | named(INJURIES, "injuries")
        for name in ("victim_sex", "offender_sex"):
            columns[name] = [{0: "female", 1: "male"}.get(code) for code in columns[name]]
    name = "impacts.csv" if is_simulated(dataset) else "cases.csv"
    write_table(folder / name, list(columns.values()), headings=list(columns), missing="")

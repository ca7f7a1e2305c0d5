"""The assault study's HTML report."""

from pathlib import Path

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.learning import stored
from headforge.learning.report import (
    TRUST,
    learning_sections,
    results_table,
)
from headforge.learning.scores import OWN, Scores
from headforge.learning.stored import StoredModel
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import agreement
from headforge.studies.assault.eval.injuries import own_records
from headforge.studies.assault.eval.injury_report import injury_sections
from headforge.studies.assault.fields import OUTPUT_NAMES, ROWS, by_name
from headforge.studies.assault.limits import LIMITS, MESH_NOTE, unconverged
from headforge.studies.assault.predict.single import is_past_fracture
from headforge.studies.assault.predict.tables import TITLES, loads_table
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.train.second_layer import Classifier
from headforge.studies.assault.train.trainer import COHORT_FOLDER

_MEANINGS = {
    "mlp": "networks on the blow and its draft",
    "paper": "networks on the blow alone",
    "gp": "a Gaussian process on the blow and its draft",
    "linear": "a power law of the blow and its draft",
    "draft": "the draft, times a constant",
    "constant": "the training median",
}
_SHOWN = ("skull.von_mises_kpa", "white_matter.von_mises_kpa", "brainstem.pressure_kpa")
_COLUMNS = {"relative_error": ("error", ".1%"), "r2": ("R²", ".3f"), **TRUST}


def write_report(path: Path, scores: Scores, truth: np.ndarray, predicted: np.ndarray) -> None:
    model, dataset, results = scores.models[OWN], scores.dataset, scores.results
    recipe = Recipe(**dataset.description.recipe)
    by_quantity = [
        [
            TITLES.get(row, row),
            *(f"{one['by_quantity'][row]['relative_error']:.1%}" for one in results.values()),
        ]
        for row in ROWS
    ]
    marked = {
        name
        for kind in recipe.sampling.impactors
        for name in unconverged(recipe.impactors[kind], recipe.head.voxel_mm)
    }
    by_region = loads_table(by_name(np.abs(predicted / truth - 1).mean(0)), marked, "{:.1%}".format)
    pairs = {
        name: np.c_[truth[:, index], predicted[:, index]]
        for name in _SHOWN
        for index in [OUTPUT_NAMES.index(name)]
    }
    summary = (
        f"On {len(truth)} impacts, against our own solver. "
        "The paper reports about 10% on its own simulations, which these figures do not compare with."
    )
    sections = [
        Section(
            "Tissue loads",
            [summary, *scores.leaks("impacts")],
            [agreement(pairs, "load", log=True)],
            [
                results_table(scores, _MEANINGS, _COLUMNS),
                Table(["error", *scores.titles.values()], by_quantity),
            ],
        ),
        Section("Error by region", [MESH_NOTE], tables=[by_region]),
        *learning_sections(scores, "Of the best point of the grid."),
        *_grid_sections(model),
        Section("The simulations", [_audits(dataset), LIMITS]),
    ]
    if (model.folder / COHORT_FOLDER / stored.FILE_NAME).exists():
        cohort = stored.read_model(model.folder / COHORT_FOLDER)
        if cohort.was_trained_on(dataset.description):
            sections += injury_sections(Classifier(cohort), dataset, own_records(cohort))
    write_page(path, "Blows to the head", sections)


def _grid_sections(model: StoredModel) -> list[Section]:
    if not model.history:
        return []
    search, keys = model.fitted["search"], ("learning_rate", "layers", "neurons")
    best = np.argmin([point["errors"] for point in search], 0)
    rows = [
        [TITLES.get(name, name), *(search[index][key] for key in keys)]
        for name, index in zip(ROWS, best, strict=True)
    ]
    headings = [f"best of {len(search)} points", "learning rate", "layers", "neurons"]
    return [Section("The grid search", tables=[Table(headings, rows)])]


def _audits(dataset: Dataset) -> str:
    energy, momentum, outputs = (
        dataset.take(name, np.arange(len(dataset))) for name in ("energy_error", "momentum_error", "outputs")
    )
    return (
        f"Of {len(dataset)} impacts, {np.isnan(energy).sum()} failed their audit and have no label. "
        "In the others energy balances to "
        f"{np.nanmax(energy):.2%} at worst, and momentum to {np.nanmax(momentum):.2%}. "
        f"{is_past_fracture(outputs).mean():.0%} are past the force "
        "at which skulls break: their loads rank how hard a blow is, and are not what tissue would bear."
    )

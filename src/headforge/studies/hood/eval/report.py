"""The hood study's HTML report."""

from pathlib import Path

import numpy as np

from headforge.learning.report import (
    TRUST,
    cross_validation_sections,
    learning_sections,
    results_table,
)
from headforge.learning.scores import OWN, Scores
from headforge.measures.ratings import COLOURS, bands
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import agreement
from headforge.studies.hood.limits import LIMITS, mesh_error
from headforge.studies.hood.train.networks import BACKBONES

_MEANINGS = {
    "guided": "maps, and a draft simulation",
    "maps": "maps alone",
    "draft": "the draft simulation alone",
    "constant": "the training median",
    **dict.fromkeys(BACKBONES, "the paper's 3D CNN, on voxels"),
}
_COLUMNS = {
    "relative_error": ("error", ".1%"),
    "mae": ("MAE", ".0f"),
    "rmse": ("RMSE", ".0f"),
    "band_agreement": ("right colour", ".0%"),
    **TRUST,
}


def write_report(path: Path, scores: Scores, truth: np.ndarray, predictions: dict[str, np.ndarray]) -> None:
    titles = scores.titles
    counts = np.bincount(5 * bands(truth) + bands(predictions[OWN]), minlength=25).reshape(5, 5).tolist()
    colours = Table(["", *COLOURS], [[colour, *row] for colour, row in zip(COLOURS, counts, strict=True)])
    pairs = {
        titles[name]: list(zip(truth, predictions[name], strict=True))
        for name in titles
        if name != "constant"
    }
    sections = [
        Section("Results", _caveats(scores, len(truth)), tables=[results_table(scores, _MEANINGS, _COLUMNS)]),
        *cross_validation_sections(
            scores, _COLUMNS, "Each fold's single network, on the training vehicles that it held out."
        ),
        Section("HIC15 of each impact", pngs=[agreement(pairs, "HIC15", log=True)]),
        Section("Colours", ["Rows are true, and columns predicted."], tables=[colours]),
        *learning_sections(scores),
    ]
    write_page(path, "Pedestrian HIC", sections)


def _caveats(scores: Scores, count: int) -> list[str]:
    dataset, split = scores.dataset, scores.split
    samples, recipe = dataset.samples(split), dataset.description.recipe
    vehicles = dataset.description.subjects(split)
    lines = [
        f"Scored on the {split} split (impacts: {count}; vehicles: {len(vehicles)}), "
        "with the solver fallback off. "
        f"The paper's networks see {recipe['voxels']['range_mm']:g} mm at "
        f"{recipe['voxels']['resolution_mm']:g} mm.",
        "The paper's figures are for its own vehicles and solver, and do not compare with these.",
    ]
    lines += [f"{len(samples) - count} more failed their energy audit, and have no label."] * (
        count < len(samples)
    )
    lines += scores.leaks("vehicles")
    return lines + (
        [mesh_error(recipe["setting"]), LIMITS] if "setting" in recipe else ["The labels are imported."]
    )

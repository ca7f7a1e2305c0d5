"""The hood study's HTML report."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.learning.loop import convergence_of
from headforge.learning.stored import StoredModel
from headforge.measures.ratings import COLOURS, bands
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import agreement, learning_curves
from headforge.studies.hood.limits import LIMITS, mesh_error

_MEANINGS = {
    "guided": "maps, and a draft simulation",
    "maps": "maps alone",
    "draft": "the draft simulation alone",
    "constant": "the training median",
    "before": "before fine-tuning",
    "from_scratch": "this dataset alone",
}
_COLUMNS = {
    "relative_error": ("error", ".1%"),
    "mae": ("MAE", ".0f"),
    "rmse": ("RMSE", ".0f"),
    "band_agreement": ("right colour", ".0%"),
}
_HEADINGS = [heading for heading, _ in _COLUMNS.values()]


def write_report(
    path: Path,
    dataset: Dataset,
    split: str,
    models: dict[str, StoredModel],
    truth: np.ndarray,
    predictions: dict[str, np.ndarray],
    scores: dict[str, Any],
) -> None:
    """In `models` and `predictions`, the model itself has the empty name."""
    results = {"": scores["metrics"], **scores["baselines"]}
    titles = {name: name or f"{models[''].kind} (this model)" for name in results}
    rows = [
        [
            titles[name],
            _MEANINGS.get(name or models[name].kind, "the paper's 3D CNN, on voxels"),
            *(format(result[key], spec) for key, (_, spec) in _COLUMNS.items()),
            f"{result['interval_coverage']:.0%}",
            f"{result['out_of_range_share']:.1%}",
            convergence_of(models[name].history),
        ]
        for name, result in results.items()
    ]
    summary = Table(["model", "what it is", *_HEADINGS, "in its interval", "out of range", "training"], rows)
    counts = np.bincount(5 * bands(truth) + bands(predictions[""]), minlength=25).reshape(5, 5).tolist()
    colours = Table(["", *COLOURS], [[colour, *row] for colour, row in zip(COLOURS, counts, strict=True)])
    pairs = {
        titles[name]: list(zip(truth, predictions[name], strict=True))
        for name in titles
        if name != "constant"
    }
    histories = {
        titles[name]: models[name].history for name in titles if models[name].history and name != "before"
    }
    sections = [
        Section("Results", _caveats(models[""], dataset, split, len(truth)), tables=[summary]),
        *_cross_validation({titles[name]: result["cross_validation"] for name, result in results.items()}),
        Section("HIC15 of each impact", pngs=[agreement(pairs, "HIC15", log=True)]),
        Section("Colours", ["Rows are true, and columns predicted."], tables=[colours]),
        *([Section("Learning curves", pngs=[learning_curves(histories)])] if histories else []),
    ]
    write_page(path, "Pedestrian HIC", sections)


def _cross_validation(folded: dict[str, dict[str, list[float]]]) -> list[Section]:
    rows = [
        [
            title,
            *(
                f"{np.mean(one[key]):{spec}} ± {np.std(one[key], ddof=1):{spec}}"
                for key, (_, spec) in _COLUMNS.items()
            ),
        ]
        for title, one in folded.items()
        if one
    ]
    about = "Each fold's single network, on the training vehicles that it held out: mean ± deviation."
    return [Section("Cross-validation", [about], tables=[Table(["model", *_HEADINGS], rows)])] * bool(rows)


def _caveats(model: StoredModel, dataset: Dataset, split: str, count: int) -> list[str]:
    samples, recipe = dataset.samples(split), dataset.description.recipe
    vehicles = set(dataset.subjects()[samples].tolist())
    lines = [
        f"{count} impacts on {len(vehicles)} vehicles of the `{split}` split, with the solver fallback off. "
        f"The paper's networks see {recipe['voxels']['range_mm']:g} mm at "
        f"{recipe['voxels']['resolution_mm']:g} mm.",
        "The paper's figures are for its own vehicles and solver, and do not compare with these.",
    ]
    lines += [f"{len(samples) - count} more failed their energy audit, and have no label."] * (
        count < len(samples)
    )
    if vehicles & set(model.data["subjects"]):
        lines.append("This score is leaky: training saw impacts on these vehicles.")
    return lines + (
        [mesh_error(recipe["setting"]), LIMITS] if "setting" in recipe else ["The labels are imported."]
    )

"""Metrics, baselines and figures."""

from pathlib import Path
from typing import Any

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.scores import OWN, Scores, with_baselines
from headforge.learning.stored import StoredModel
from headforge.progress import progress
from headforge.studies.tms.eval.metrics import PLACED_HEADS, examine_head, score
from headforge.studies.tms.fields import heads_in, window_settings
from headforge.studies.tms.predict.trained import Trained
from headforge.studies.tms.scenes.coils import load_coil


def evaluate_model(model: StoredModel, dataset: Dataset, split: str, report: Path | None) -> dict[str, Any]:
    """A baseline that was trained for another coil or window is left out."""
    window, coil = window_settings(dataset), load_coil(dataset.description.recipe["coil"])
    if coil.key != window["coil"]:
        raise InputError(
            f"{dataset.description.recipe['coil']} has changed since {dataset.path} was made. Restore it."
        )
    models = with_baselines(model)
    routes = {
        name: Trained(one)
        for name, one in models.items()
        if one.kind in ("segment", "uniform") or one.fitted["window"] == window
    }
    if OWN not in routes:
        raise InputError(f"{model.folder} is for another coil, distance_mm or window_mm than {dataset.path}.")
    heads = heads_in(dataset, split)
    exams = [
        examine_head(dataset, head, coil, routes, placing=place < PLACED_HEADS)
        for place, head in progress(enumerate(heads), "Scoring heads", len(heads))
    ]
    results = {name: score([exam[name] for exam in exams]) for name in routes}
    scores = Scores(dataset, split, models, results)
    if report:
        from headforge.studies.tms.eval.report import write_report  # matplotlib is slow to import

        write_report(report, scores, exams[0])
    return scores.as_json()

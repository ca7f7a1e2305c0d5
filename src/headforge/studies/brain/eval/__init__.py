"""Metrics, baselines and figures."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.learning.scores import OWN, Scores, with_baselines
from headforge.learning.stored import StoredModel, fold_folder, read_model
from headforge.studies.brain.eval.metrics import Truth, compare, score, truth_of
from headforge.studies.brain.predict.surrogates import load_surrogate


def evaluate_model(model: StoredModel, dataset: Dataset, split: str, report: Path | None) -> dict[str, Any]:
    samples, truth = dataset.samples(split), truth_of(dataset)
    models = with_baselines(model)
    surrogates = {name: load_surrogate(one, len(samples)) for name, one in models.items()}
    comparisons = compare(surrogates, dataset, truth, samples)
    results = {name: score(own) for name, own in comparisons.items()}
    if model.recipe["folds"] and model.was_trained_on(dataset.description):
        for name, folded in _cross_validate(models, dataset, truth).items():
            results[name]["cross_validation"] = folded
    scores = Scores(dataset, split, models, results)
    if report:
        from headforge.studies.brain.eval.report import write_report  # matplotlib is slow to import

        write_report(report, scores, truth, surrogates, comparisons)
    return scores.as_json()


def _cross_validate(
    models: dict[str, StoredModel], dataset: Dataset, truth: Truth
) -> dict[str, dict[str, list[float]]]:
    """For each model that has folds, its main figures on the impacts that each fold held out."""
    results: dict[str, dict[str, list[float]]] = {}
    for fold in range(models[OWN].recipe["folds"]):
        folders = {name: fold_folder(one.folder, fold) for name, one in models.items()}
        folds = {name: read_model(folder) for name, folder in folders.items() if folder.is_dir()}
        held_out = folds[OWN].fitted["held_out"]
        alike = {
            name: load_surrogate(one, len(held_out))
            for name, one in folds.items()
            if one.fitted["held_out"] == held_out
        }
        for name, own in compare(alike, dataset, truth, np.array(held_out)).items():
            scores = score(own)
            for key in ("mps_rmse", "mps_r2", "displacement_rmse_mm"):
                results.setdefault(name, {}).setdefault(key, []).append(scores[key])
    return results

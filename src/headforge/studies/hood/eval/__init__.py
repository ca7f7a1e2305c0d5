"""Metrics, baselines and figures."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.scores import Scores, with_baselines
from headforge.learning.stored import StoredModel
from headforge.measures.ratings import bands
from headforge.studies.hood.fields import labelled
from headforge.studies.hood.predict.surrogate import Surrogate


def evaluate_model(model: StoredModel, dataset: Dataset, split: str, report: Path | None) -> dict[str, Any]:
    samples, models = labelled(dataset, split), with_baselines(model)
    truth, results, predictions = dataset.take("hic15", samples), {}, {}
    for name, one in models.items():
        surrogate = Surrogate(one)
        if "voxels" in surrogate.fields and one.fitted["voxels"] != dataset.description.recipe["voxels"]:
            if name:
                continue
            raise InputError(
                f"{one.folder} takes the voxels {one.fitted['voxels']}. Generate the dataset with those."
            )
        fields = _fields(dataset, surrogate, samples)
        predictions[name], low, high = surrogate.predict(fields).T
        results[name] = score(truth, predictions[name]) | {
            "interval_coverage": float(np.mean((low <= truth) & (truth <= high))),
            "out_of_range_share": float(np.mean(list(map(bool, surrogate.out_of_range(fields))))),
            "cross_validation": _cross_validate(surrogate, dataset),
        }
    scores = Scores(dataset, split, models, results)
    if report:
        from headforge.studies.hood.eval.report import write_report  # matplotlib is slow to import

        write_report(report, scores, truth, predictions)
    return scores.as_json()


def score(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """The paper's equations 6 to 8, and the share of points that get their true colour."""
    misses = np.abs(predicted - truth)
    return {
        "relative_error": float(np.mean(misses / truth)),
        "mae": float(misses.mean()),
        "rmse": float(np.sqrt(np.mean(misses**2))),
        "band_agreement": float(np.mean(bands(predicted) == bands(truth))),
    }


def _fields(dataset: Dataset, surrogate: Surrogate, samples: np.ndarray) -> dict[str, np.ndarray]:
    return {name: dataset.take(name, samples) for name in surrogate.fields}


def _cross_validate(surrogate: Surrogate, dataset: Dataset) -> dict[str, list[float]]:
    """Each fold's own network, on the vehicles that it held out. Only its own dataset has those."""
    if not surrogate.model.was_trained_on(dataset.description):
        return {}
    folds = [
        score(
            dataset.take("hic15", samples),
            surrogate.predict_by_fold(fold, _fields(dataset, surrogate, samples)),
        )
        for fold, samples in enumerate(map(np.array, surrogate.model.fitted["folds"]))
    ]
    return {key: [fold[key] for fold in folds] for key in next(iter(folds), {})}

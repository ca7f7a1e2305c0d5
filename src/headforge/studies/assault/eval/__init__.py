"""Metrics, baselines and figures."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.scores import OWN, Scores, with_baselines
from headforge.learning.stored import StoredModel
from headforge.studies.assault.eval.injuries import evaluate_classifier
from headforge.studies.assault.fields import DEFINED, LOAD_COUNT, ROWS, blow_fields, is_simulated, labelled
from headforge.studies.assault.train.first_layer import CLASSIFIER_KIND, FirstLayer


def evaluate_model(model: StoredModel, dataset: Dataset, split: str, report: Path | None) -> dict[str, Any]:
    if model.kind == CLASSIFIER_KIND:
        return evaluate_classifier(model, dataset, report)
    if not is_simulated(dataset):
        raise InputError(
            f"{dataset.path} holds cases, which have no tissue loads to score. Give it an injury classifier."
        )
    samples, models = labelled(dataset, split), with_baselines(model)
    truth = dataset.take("outputs", samples)
    fields = blow_fields(dataset, samples)
    results = {}
    predictions = {}
    for name, one in models.items():
        first = FirstLayer(one)
        first.require_same_inputs(dataset.description.recipe, dataset.path)
        predictions[name], factors = first.predict(fields)
        results[name] = score(truth, predictions[name]) | {
            "interval_coverage": float(np.mean(np.abs(np.log(predictions[name] / truth)) <= np.log(factors))),
            "out_of_range_share": float(first.out_of_range(fields).mean()),
        }
    scores = Scores(dataset, split, models, results)
    if report:
        from headforge.studies.assault.eval.report import write_report  # matplotlib is slow to import

        write_report(report, scores, truth, predictions[OWN])
    return scores.as_json()


def score(truth: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Means over the tissue loads, of each one's own error and R². `by_quantity` has the kinematics too."""
    errors = np.abs(predicted / truth - 1).mean(0)
    explained = 1 - np.square(predicted - truth).mean(0) / np.maximum(truth.var(0), 1e-30)
    rows = np.nonzero(DEFINED)[0]
    return {
        "relative_error": float(errors[:LOAD_COUNT].mean()),
        "r2": float(explained[:LOAD_COUNT].mean()),
        "by_quantity": {
            name: {
                "relative_error": float(errors[rows == row].mean()),
                "r2": float(explained[rows == row].mean()),
            }
            for row, name in enumerate(ROWS)
        },
    }

"""The second layer's record: by nested cross-validation on its own cases, or on others that it never saw."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.stored import StoredModel
from headforge.studies.assault.fields import INJURIES, is_simulated
from headforge.studies.assault.train.case_features import fingerprints, read_cases
from headforge.studies.assault.train.records import record_of
from headforge.studies.assault.train.second_layer import Classifier

Records = dict[str, dict[str, dict[str, Any]]]  # by injury, then by variant


def evaluate_classifier(model: StoredModel, dataset: Dataset, report: Path | None) -> dict[str, Any]:
    """Every case counts, whatever the split."""
    classifier = Classifier(model)
    own = model.was_trained_on(dataset.description)
    records = own_records(model) if own else _outside_records(classifier, dataset)
    about: dict[str, Any] = {
        "simulated": model.fitted["simulated"] or is_simulated(dataset),
        "method": "nested cross-validation" if own else "other cases",
    }
    scores = {
        variant: {
            key: float(np.mean([np.ravel(one[variant][key])[0] for one in records.values()]))
            for key in ("auc", "accuracy", "brier")
        }
        | about
        | {
            "by_injury": {
                injury: {key: value for key, value in one[variant].items() if key != "roc"}
                for injury, one in records.items()
            }
        }
        for variant in next(iter(records.values()))
    }
    if report:
        from headforge.reports.page import write_page
        from headforge.studies.assault.eval.injury_report import injury_sections

        title = "The injury layer" + ", on a SIMULATED cohort" * about["simulated"]
        write_page(report, title, injury_sections(classifier, dataset, records))
    return {"metrics": scores.pop("full"), "baselines": scores}


def own_records(model: StoredModel) -> Records:
    return {injury: about["records"] for injury, about in model.fitted["injuries"].items()}


def _outside_records(classifier: Classifier, dataset: Dataset) -> Records:
    """Without the cases that it was trained on."""
    (features, injuries), records = read_cases(classifier.first, dataset), {}
    injuries[np.isin(fingerprints(features), classifier.model.fitted["fingerprints"])] = np.nan
    for injury, probabilities in classifier.probabilities(features).items():
        labels, about = injuries[:, INJURIES.index(injury)], classifier.model.fitted["injuries"][injury]
        if {0, 1} <= set(labels[known := ~np.isnan(labels)]):
            usual = np.full(known.sum(), about["injured"] / about["cases"])
            records[injury] = {
                "full": record_of(labels[known], probabilities[0, known]),
                "majority": record_of(labels[known], usual),
            }
    if not records:
        raise InputError(
            f"{dataset.path} needs cases, other than the classifier's own, "
            "both with an injury and without. Add some."
        )
    return records

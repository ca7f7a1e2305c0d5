"""The paper's analyses of the second layer."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from headforge.datasets.dataset import Dataset
from headforge.reports.page import Section, Table
from headforge.reports.plots import as_png
from headforge.studies.assault.fields import is_simulated
from headforge.studies.assault.synth.cohort import PLANTED
from headforge.studies.assault.train.case_features import FEATURE_NAMES, read_cases
from headforge.studies.assault.train.second_layer import Classifier

_SIMULATED = (
    "SIMULATED: these people and their injuries are made up. The figures show that the code runs, "
    "and say nothing about "
    "real injuries. `assault assess` refuses this classifier. "
    f"The injuries were drawn from {', '.join(name for name, _ in PLANTED)}, in that order, and from age."
)
_OWN = (
    "By nested cross-validation: "
    "the trees' depth and rounds and their calibration never see the cases that score them."
)
_OTHER = "On the cases that the classifier was not trained on. The importances are from its own."
_SHARES, _TOP_FEATURES = ("auc", "accuracy", "sensitivity", "specificity"), 8


def injury_sections(
    classifier: Classifier, dataset: Dataset, records: dict[str, dict[str, Any]]
) -> list[Section]:
    model, (features, _) = classifier.model, read_cases(classifier.first, dataset)
    simulated = model.fitted["simulated"] or is_simulated(dataset)
    fitted, mark = model.fitted["injuries"], " (simulated cohort)" * simulated
    rows = [
        [
            _words(injury),
            _words(variant),
            *("{:.2f} ({:.2f} to {:.2f})".format(*one[key]) for key in _SHARES),
            f"{one['brier']:.3f}",
        ]
        for injury, variants in records.items()
        for variant, one in variants.items()
    ]
    confusions = [
        [_words(injury), *np.ravel(variants["full"]["confusion"]).tolist()]
        for injury, variants in records.items()
    ]
    notes = [
        *[_SIMULATED] * simulated,
        (_OWN if model.was_trained_on(dataset.description) else _OTHER) + " Brackets are 95% intervals.",
        f"Of {len(features)} distinct cases, "
        f"{np.isnan(features[:, 0]).sum()} are outside the first layer's range "
        "and have no tissue loads. An injury with too few cases on either side is left out.",
    ]
    tables = [
        Table(["injury", "model", "AUC", *_SHARES[1:], "Brier score"], rows),
        Table(
            [
                "confusion",
                "spared, called spared",
                "spared, called injured",
                "injured, called spared",
                "injured, called injured",
            ],
            confusions,
        ),
    ]
    caution = (
        "Loads rise and fall together, so trees pick among them almost by chance. "
        "Importance is no evidence of a cause."
    )
    return [
        Section(f"Injuries{mark}", notes, [_performance(records)], tables),
        Section(f"What the trees use{mark}", [caution], [_importances(fitted), _correlations(features)]),
    ]


def _performance(records: dict[str, dict[str, Any]]) -> bytes:
    figure = Figure((4 * len(records), 7), layout="constrained")
    for (roc, calibration), (injury, variants) in zip(
        figure.subplots(2, len(records), squeeze=False).T, records.items(), strict=True
    ):
        for variant, one in variants.items():
            roc.plot(*one["roc"], label=_words(variant))
        roc.set(title=_words(injury), xlabel="1 − specificity", ylabel="sensitivity")
        roc.legend()
        said, found, low, high = np.transpose(variants["full"]["calibration"])
        calibration.plot([0, 1], [0, 1], color="0.75")
        calibration.errorbar(said, found, np.abs([found - low, high - found]), fmt="o", capsize=3)
        calibration.set(xlabel="probability given", ylabel="share injured")
    return as_png(figure)


def _importances(fitted: dict[str, Any]) -> bytes:
    figure = Figure((12, 2.4 * len(fitted)), layout="constrained")
    for (single, grouped), (injury, about) in zip(
        figure.subplots(len(fitted), 2, squeeze=False), fitted.items(), strict=True
    ):
        top = np.argsort(about["gains"])[-_TOP_FEATURES:]
        single.barh(np.take(FEATURE_NAMES, top), np.take(about["gains"], top))
        single.set(title=_words(injury), xlabel="share of the trees' gain")
        grouped.barh(list(about["group_losses"]), list(about["group_losses"].values()))
        grouped.set(xlabel="rise in held-out log loss when the group is shuffled")
    return as_png(figure)


def _correlations(features: np.ndarray) -> bytes:
    figure = Figure((12, 10.5), layout="constrained")
    axis, places = figure.subplots(), range(len(FEATURE_NAMES))
    shown = axis.imshow(
        np.ma.corrcoef(np.ma.masked_invalid(features), rowvar=False), "RdBu_r", vmin=-1, vmax=1
    )
    axis.set_xticks(places, FEATURE_NAMES, rotation=90, size=7)
    axis.set_yticks(places, FEATURE_NAMES, size=7)
    figure.colorbar(shown, label="Pearson's r", shrink=0.6)
    return as_png(figure)


def _words(name: str) -> str:
    return name.replace("_", " ")

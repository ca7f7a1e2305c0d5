"""The second layer: from a blow, its tissue loads and the people in a case, to injuries."""

from functools import partial
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.jobs.threads import map_threads
from headforge.learning.trainer import Job, Outcome, keep_copy, train_one
from headforge.progress import log, progress
from headforge.studies.assault.fields import INJURIES, is_simulated
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.train.boosting import Trees, cross_validate, tune
from headforge.studies.assault.train.case_features import (
    FEATURE_NAMES,
    MECHANICS,
    METADATA,
    coverage_of,
    fingerprints,
    read_cases,
)
from headforge.studies.assault.train.first_layer import CLASSIFIER_KIND, FirstLayer
from headforge.studies.assault.train.recipe import Training
from headforge.studies.assault.train.records import record_of
from headforge.studies.assault.train.second_layer import FIRST_LAYER_FOLDER

VARIANTS = {
    "full": np.ones(len(FEATURE_NAMES), bool),
    "without_mechanics": ~MECHANICS,
    "without_metadata": ~METADATA,
}
_PAPERS_GROUPS = {
    name: np.char.endswith(FEATURE_NAMES, ending)
    for name, ending in (
        ("skull stress", "skull.von_mises_kpa"),
        ("brainstem pressure", "brainstem.pressure_kpa"),
        ("grey matter pressure", "lobe.pressure_kpa"),
    )
}
_GROUPS = _PAPERS_GROUPS | {
    "other loads": MECHANICS & ~np.any(list(_PAPERS_GROUPS.values()), 0),
    "the blow": ~MECHANICS & ~METADATA,
    "the people": METADATA,
}
_FEWEST_OF_A_CLASS = 8


def train_classifier(job: Job[Training]) -> None:
    """Its parent is the first layer."""
    dataset, recipe, parent = job.dataset, job.recipe, job.parent
    assert parent
    first, simulated = FirstLayer(parent), is_simulated(dataset)
    if not simulated and first.recipe.physics() != Recipe(**dataset.description.recipe).physics():
        raise InputError(
            f"{dataset.path} was imported with another head, neck or impactors than {parent.folder} has. "
            "Import it with the same --set."
        )
    features, injuries = read_cases(first, dataset)
    fewest = max(_FEWEST_OF_A_CLASS, recipe.injury.folds, 2 * recipe.injury.inner_folds)
    counts = np.minimum(np.sum(injuries == 1, 0), np.sum(injuries == 0, 0))
    if not (usable := {name: injuries[:, i] for i, name in enumerate(INJURIES) if counts[i] >= fewest}):
        shortage = f"{dataset.path} has no injury with {fewest} cases that have it and {fewest} that do not"
        if simulated:
            return log.info("%s: there is no second layer.", shortage)
        raise InputError(f"{shortage}. Add cases.")
    job = job.changed(model=CLASSIFIER_KIND, baselines={})
    keep_copy(parent, job.folder / FIRST_LAYER_FOLDER)
    train_one(job, partial(_fit, features, usable, simulated))


def _fit(
    features: np.ndarray, injuries: dict[str, np.ndarray], simulated: bool, job: Job[Training]
) -> Outcome:
    recipe = job.recipe

    def fit_injury(labels: np.ndarray) -> tuple[list[Trees], dict[str, Any]]:
        known, seed = ~np.isnan(labels), recipe.seed
        own, labels = features[known], labels[known]
        held_out = {
            name: cross_validate(
                own[:, columns], labels, _GROUPS if name == "full" else {}, recipe.injury, seed
            )
            for name, columns in VARIANTS.items()
        }
        records = {name: record_of(labels, one.probabilities) for name, one in held_out.items()}
        tuning = tune(own, labels, recipe.injury, seed)
        resamples = np.random.default_rng(seed).integers(
            len(labels), size=(recipe.injury.resamples, len(labels))
        )
        forest = [tuning.grow(own, labels, seed, rows) for rows in (np.arange(len(labels)), *resamples)]
        return forest, {
            "cases": len(labels),
            "injured": int(labels.sum()),
            "coverage": coverage_of(own),
            "depth": tuning.depth,
            "rounds": tuning.rounds,
            "platt": [trees.platt.tolist() for trees in forest],
            "records": records | {"majority": record_of(labels, np.full(len(labels), labels.mean()))},
            "gains": held_out["full"].gains.tolist(),
            "group_losses": held_out["full"].losses,
        }

    fitted = dict(
        zip(
            injuries,
            progress(
                map_threads(fit_injury, injuries.values()), "Cross-validating the injury layer", len(injuries)
            ),
            strict=True,
        )
    )
    return Outcome(
        arrays={
            f"{name}.{index}": np.frombuffer(trees.booster.save_raw("ubj"), np.uint8)
            for name, (forest, _) in fitted.items()
            for index, trees in enumerate(forest)
        },
        fitted={
            "simulated": simulated,
            "injuries": {name: about for name, (_, about) in fitted.items()},
            "fingerprints": sorted(fingerprints(features)),
        },
        submodels=[job.folder / FIRST_LAYER_FOLDER],
    )

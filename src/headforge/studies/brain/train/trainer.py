"""Which function trains each kind of model, on which impacts, and what every model stores."""

from dataclasses import replace
from functools import partial

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.stored import fold_folder
from headforge.learning.trainer import Job, Outcome, train_one, train_with_baselines
from headforge.progress import log
from headforge.studies.brain.basis import Basis
from headforge.studies.brain.grid import BrainGrid
from headforge.studies.brain.kinematics import peak_speed, spin_up
from headforge.studies.brain.train.job import BrainJob, Impacts
from headforge.studies.brain.train.modal import train_modal
from headforge.studies.brain.train.paper import train_paper
from headforge.studies.brain.train.paper_networks import WINDOW
from headforge.studies.brain.train.recipe import Training

_TRAINERS = {
    "modal": train_modal,
    "tnn": train_paper,
    "cnn": train_paper,
    "zero": lambda _: Outcome(arrays={}, fitted={}),
}


def train_model(job: Job[Training]) -> None:
    dataset = job.dataset
    head = dataset.common("head")
    if len(dataset[0]["angular_velocity"]) < WINDOW.stop:
        job = _without_paper_networks(job)
    grid = BrainGrid.from_arrays(head)
    basis = Basis.from_arrays(head | dataset.common("basis"))
    training, validation = dataset.samples("train"), dataset.samples("validation")
    sources = dataset.subjects()
    mirrored = grid.symmetric and dataset.description.recipe["augment"]["mirror"]

    def read(samples: np.ndarray) -> Impacts:
        return Impacts(*(dataset.take(field, samples) for field in ("angular_velocity", "coefficients")))

    validation_impacts = read(validation)

    def fit_without(held_out: np.ndarray, own: Job[Training]) -> Outcome:
        impacts = read(samples := np.setdiff1d(training, held_out))
        outcome = _TRAINERS[own.recipe.model](
            BrainJob(
                training=impacts,
                validation=validation_impacts,
                basis=basis,
                symmetric=grid.symmetric,
                **vars(own),
            )
        )
        fitted = {
            "training_range": _training_range(impacts),
            "mirrored": mirrored,
            "held_out": held_out.tolist(),
        }
        arrays = outcome.arrays | head | ({} if own.recipe.model == "zero" else basis.to_arrays())
        return replace(
            outcome, arrays=arrays, fitted=outcome.fitted | fitted, subjects=sorted(set(sources[samples]))
        )

    def fit_one(own: Job[Training]) -> Outcome:
        for fold, held_out in enumerate(_folds(dataset, training, sources, own.recipe.folds)):
            train_one(replace(own, folder=fold_folder(own.folder, fold)), partial(fit_without, held_out))
        folds = [fold_folder(own.folder, fold) for fold in range(own.recipe.folds)]
        return replace(fit_without(training[:0], own), submodels=folds)

    same_grid = bool(job.parent and BrainGrid.from_arrays(job.parent.arrays()).is_like(grid))
    train_with_baselines(job, fit_one, keep_before=same_grid)


def _without_paper_networks(job: Job[Training]) -> Job[Training]:
    if (kind := job.recipe.model) in ("tnn", "cnn"):
        raise InputError(f"{job.dataset.path}: its impacts end before 90 ms, where {kind}'s window does.")
    log.info("The impacts end before 90 ms, so the paper's networks are left out.")
    return job.changed(baselines=job.recipe.baselines | {"tnn": None, "cnn": None})


def _folds(dataset: Dataset, training: np.ndarray, sources: np.ndarray, count: int) -> list[np.ndarray]:
    """The samples that each fold holds out. The basis has seen its pilot's sources, so they always train."""
    owners = np.arange(len(sources)) if dataset.description.splits.leaky else sources
    free = np.setdiff1d(owners[training], owners[dataset.description.provenance["pilot"]])
    if len(free) < count:
        raise InputError(
            f"{dataset.path} has {len(free)} training sources beyond its pilot, too few for {count} folds. "
            "Generate more, or lower compression.pilot."
        )
    return [training[np.isin(owners[training], free[fold::count])] for fold in range(count)]


def _training_range(impacts: Impacts) -> dict[str, float]:
    return {
        "peak_rad_s": peak_speed(impacts.spin_rad_s),
        "peak_rad_s2": peak_speed(spin_up(impacts.spin_rad_s)),
        "strain_norm": float(impacts.strain_norms().max()),
    }

"""Which layer a dataset trains, and what is stored of the first."""

from dataclasses import replace

import numpy as np
import torch

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning import ranks, stored
from headforge.learning.intervals import fit_intervals
from headforge.learning.networks import weights_of
from headforge.learning.trainer import Job, Outcome, train_with_baselines
from headforge.studies.assault.fields import DEFINED, blow_fields, is_simulated, labelled
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.train.classifier import train_classifier
from headforge.studies.assault.train.first_layer import error_cues
from headforge.studies.assault.train.fitting import Samples, fit_processes, search_grid
from headforge.studies.assault.train.inputs import as_inputs, starting_logs
from headforge.studies.assault.train.networks import Rows
from headforge.studies.assault.train.recipe import Training

COHORT_FOLDER = "simulated_cohort"


def train_model(job: Job[Training]) -> None:
    """Impacts train a first layer, and their simulated cohort a second. Cases train only a second."""
    dataset, parent = job.dataset, job.parent
    if not is_simulated(dataset):
        if not parent:
            raise InputError(
                f"{dataset.path} holds cases: name their first layer with --from. "
                f"{stored.how_to_build('assault')}"
            )
        return train_classifier(job)
    if parent:
        raise InputError("--from is for a dataset of cases. A first layer trains from the start in minutes.")
    train_with_baselines(job, _fit_one)
    train_classifier(replace(job, folder=job.folder / COHORT_FOLDER, parent=stored.read_model(job.folder)))
    if stored.is_model(job.folder / COHORT_FOLDER):
        ranks.once(stored.add_submodel, job.folder, COHORT_FOLDER)


def _fit_one(job: Job[Training]) -> Outcome:
    dataset, recipe = job.dataset, job.recipe
    made_by, chosen = Recipe(**dataset.description.recipe), labelled(dataset, "train")
    training, validation = (
        _read(dataset, made_by, recipe.model, one) for one in (chosen, labelled(dataset, "validation"))
    )
    centre, spread = training.inputs.mean(0), training.inputs.std(0)
    spread[spread < 1e-6] = 1
    training, validation = (
        replace(one, inputs=(one.inputs - centre) / spread) for one in (training, validation)
    )
    fit = fit_processes(training, recipe) if recipe.model == "gp" else search_grid(training, validation, job)
    network = Rows(fit.rows)
    network.centre, network.spread = torch.tensor(centre).float(), torch.tensor(spread).float()
    errors = (fit.held_out - training.logs)[:, DEFINED]
    return Outcome(
        arrays=weights_of(network),
        fitted={
            "shapes": [row.shape for row in fit.rows],
            "interval_factors": fit_intervals(
                errors, error_cues(made_by, blow_fields(dataset, chosen))
            ).tolist(),
            "search": fit.search,
            "impacts": len(chosen),
        },
        history=fit.history,
    )


def _read(dataset: Dataset, recipe: Recipe, kind: str, samples: np.ndarray) -> Samples:
    fields, logs = blow_fields(dataset, samples), np.zeros((len(samples), *DEFINED.shape))
    logs[:, DEFINED] = np.log(dataset.take("outputs", samples)) - starting_logs(kind, fields)
    return Samples(as_inputs(kind, recipe, fields), logs)

"""Training one network for each fold of vehicles, and calibrating their intervals on what they held out."""

from functools import partial
from itertools import cycle

import numpy as np
import torch
from torch import nn

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.history import History
from headforge.learning.intervals import fit_intervals
from headforge.learning.networks import in_batches, load_weights, weights_of
from headforge.learning.stored import StoredModel
from headforge.learning.trainer import Job, Outcome, train_with_baselines
from headforge.studies.hood.fields import MAP_NAMES, MAP_SIDE, labelled
from headforge.studies.hood.train.networks import (
    BATCH,
    Ensemble,
    MapNet,
    Network,
    as_rows,
    as_target,
    input_fields,
)
from headforge.studies.hood.train.recipe import Training

_CURVE_WEIGHT, _SPREAD_WEIGHT = 5.0, 0.02


def train_model(job: Job[Training]) -> None:
    train_with_baselines(job, _fit_one)


def _fit_one(job: Job[Training]) -> Outcome:
    dataset, recipe, parent = job.dataset, job.recipe, job.parent
    training, validation = labelled(dataset, "train"), labelled(dataset, "validation")
    if len(training) < 2:
        raise InputError(
            f"{dataset.path} has one training impact, which has no spread to learn. Generate more."
        )
    samples, vehicles = np.append(training, validation), dataset.subjects()
    rows = as_rows(recipe.model, {name: dataset.take(name, samples) for name in input_fields(recipe.model)})
    log_hics = np.log(dataset.take("hic15", samples).clip(10) / 1000)
    arrays = rows, log_hics, as_target(dataset.take("acceleration", samples))
    folds = _folds(
        training if dataset.description.splits.leaky else vehicles[training], recipe.folds, dataset
    )
    folds = np.append(folds, np.full(len(validation), -1))
    ensemble, histories, held_out = Ensemble(recipe, fresh=parent is None), [], []
    if parent:
        _inherit(ensemble, parent)
    for fold, network in enumerate(ensemble):
        assert isinstance(network, Network)
        own, checking = (folds >= 0) & (folds != fold), folds < 0
        if not parent:
            network.calibrate(rows[own], log_hics[own])
        if any(True for _ in network.parameters()):
            taught, checked = ([array[some] for array in arrays] for some in (own, checking))
            seeded = job.changed(seed=recipe.seed + fold)
            histories.append(seeded.fit(network, partial(_loss, recipe.loss), taught, checked, str(fold)))
        unseen = folds == fold if recipe.folds else checking
        outputs = in_batches(network.to(job.device).eval(), rows[unseen], BATCH, job.device)
        network.cpu()  # the next fold needs the GPU's memory
        held_out.append(np.column_stack([log_hics[unseen] - outputs[:, 0], np.exp(2 * outputs[:, 1])]))
    errors, variances = np.concatenate(held_out).T
    cues = np.column_stack([np.ones(len(errors)), variances])
    ensemble.factors = torch.tensor(fit_intervals(errors[:, None], cues[:, None])[0]).float()
    numbers = dataset.take("numbers", training)
    ranges = [np.array(parent.fitted["training_range"])] if parent else []
    seen = np.concatenate([numbers, *ranges])
    return Outcome(
        arrays=weights_of(ensemble),
        fitted={
            "training_range": [seen.min(0).tolist(), seen.max(0).tolist()],
            "folds": [samples[folds == fold].tolist() for fold in range(recipe.folds)],
            "voxels": dataset.description.recipe["voxels"],
            "friction": dataset.description.recipe["friction"],
        },
        history=_mean_history(histories),
    )


def _inherit(ensemble: Ensemble, parent: StoredModel) -> None:
    """The parent may have had another number of folds. Its networks then take turns."""
    trained = Ensemble(Training(**parent.recipe))
    load_weights(trained, parent.arrays())
    for network, start in zip(ensemble, cycle(trained)):
        network.load_state_dict(start.state_dict())


def _folds(owners: np.ndarray, count: int, dataset: Dataset) -> np.ndarray:
    """Each training sample's fold. With no folds, all are in one that nobody holds out."""
    distinct, index = np.unique(owners, return_inverse=True)
    if len(distinct) < count:
        raise InputError(
            f"{dataset.path} has {len(distinct)} training vehicles, too few for {count} folds. "
            "Use --set folds=0."
        )
    return (
        np.random.default_rng(0).permutation(len(distinct))[index] % count
        if count
        else np.ones(len(owners), int)
    )


def _loss(
    kind: str, network: nn.Module, rows: torch.Tensor, log_hics: torch.Tensor, curves: torch.Tensor
) -> torch.Tensor:
    if isinstance(network, MapNet) and network.training:
        rows = _mirror_half(rows)
    outputs = network(rows).float()
    if kind == "mse":
        return (outputs[:, 0].clamp(max=4).exp() - log_hics.exp()).square().mean()
    excess = outputs[:, 0] - log_hics
    # The relative error, which goes on straight above a factor of e so that no outlier takes over.
    error = ((excess.clamp(max=1).exp() - 1).abs() + torch.e * (excess - 1).clamp(min=0)).mean()
    if not isinstance(network, MapNet):
        return error
    # The whole curve teaches far more than its one number does. The spread is a Laplace distribution's.
    known = curves.isfinite()
    curve_miss = ((outputs[:, 2:] - curves.nan_to_num()).abs() * known).sum() / known.sum().clamp(min=1)
    spread = excess.detach().abs() * torch.exp(-outputs[:, 1]) + outputs[:, 1] + 3
    return error + _CURVE_WEIGHT * curve_miss + _SPREAD_WEIGHT * spread.mean()


def _mirror_half(rows: torch.Tensor) -> torch.Tensor:
    numbers, maps = rows.split(
        [rows.shape[1] - len(MAP_NAMES) * MAP_SIDE**2, len(MAP_NAMES) * MAP_SIDE**2], 1
    )
    maps, flipped = maps.unflatten(1, (-1, MAP_SIDE)), torch.rand(len(rows), 1, 1, device=rows.device) < 0.5
    return torch.cat([numbers, torch.where(flipped, maps.flip(2), maps).flatten(1)], 1)


def _mean_history(histories: list[History]) -> History:
    return [
        {key: float(np.mean([one[key] for one in epoch])) for key in epoch[0]}
        for epoch in zip(*histories, strict=False)
    ]

"""Training the segmenter on patches, and the paper's networks on windows, in its two steps."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from headforge.assets.anatomy.labels import Tissue
from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.loop import (
    CHECKPOINT_FILE,
    History,
    Loss,
    Samples,
    choose_device,
    fit,
    load_weights,
    weights_of,
)
from headforge.learning.stored import StoredModel
from headforge.learning.trainer import Outcome, train_with_baselines
from headforge.studies.tms.fields import window_grid, window_settings
from headforge.studies.tms.tissues import CLASS_OF
from headforge.studies.tms.train.networks import FieldNet, MeanField, Segmenter, build_network
from headforge.studies.tms.train.patches import cut_patches, patch_loss, vary_contrast
from headforge.studies.tms.train.recipe import Training

_VALIDATION_PART, _BATCH = 25, 8
_GREY_WEIGHT, _WEAKEST_V_M = 4, 0.02
_TUNING = 0.2  # of the learning rate, when fine-tuning
Fit = Callable[..., History]  # from a stage's name, its loss, and the two sets of samples


def train_model(
    dataset: Dataset, folder: Path, recipe: Training, *, parent: StoredModel | None, device: str
) -> None:
    if parent and parent.kind != "segment" and parent.fitted["window"] != window_settings(dataset):
        raise InputError(
            f"--from {parent.folder} is for another coil, distance_mm or window_mm than {dataset.path}."
        )
    train_with_baselines(dataset, folder, recipe, parent, partial(_fit_one, dataset, choose_device(device)))


def _fit_one(
    dataset: Dataset, device: torch.device, recipe: Training, parent: StoredModel | None, folder: Path
) -> Outcome:
    window = window_settings(dataset)
    counts = {"train": recipe.samples, "validation": recipe.samples // _VALIDATION_PART + 1}
    network = build_network(recipe.model, recipe.width, window_grid(window["window_mm"], 0)[1])
    if parent:
        load_weights(network, parent.arrays())
        recipe = recipe.model_copy(update={"learning_rate": _TUNING * recipe.learning_rate})

    def fit_stage(stage: str, loss: Loss, training: Samples, validation: Samples) -> History:
        checkpoint = folder / f"{stage}-{CHECKPOINT_FILE}"
        share = recipe.tissue_share if stage == "tissues" else 1
        settings = recipe.model_copy(update={"epochs": math.ceil(share * recipe.epochs)})
        return fit(network, loss, training, validation, settings, checkpoint=checkpoint, device=device)

    history: History = []
    if isinstance(network, Segmenter):
        patches = (cut_patches(dataset, split, count, recipe.seed) for split, count in counts.items())
        history = fit_stage("patches", patch_loss, *patches)
    elif recipe.model != "uniform":
        assert isinstance(network, MeanField)
        training, validation = (
            _windows(dataset, split, count, recipe.seed) for split, count in counts.items()
        )
        flips = dataset.description.provenance["coil"]["figure_of_eight"]
        if not parent:
            network.typical = _typical(training[2], flips)
        if isinstance(network, FieldNet):
            history = _fit_field_net(network, fit_stage, recipe.loss, flips, training, validation)
    subjects = [group.subject for group, _ in dataset.spans("train")]
    return Outcome(arrays=weights_of(network), fitted={"window": window}, history=history, subjects=subjects)


def _windows(dataset: Dataset, split: str, count: int, seed: int) -> list[np.ndarray]:
    samples = np.sort(np.random.default_rng(seed).permutation(dataset.samples(split))[:count])
    return [
        dataset.take("t1", samples),
        CLASS_OF[dataset.take("tissues", samples)],
        dataset.take("strength", samples),
    ]


def _typical(strength: np.ndarray, flips: bool) -> torch.Tensor:
    """The geometric mean, among the windows that have tissue in that voxel."""
    logs, counts = np.zeros(strength.shape[1:]), np.zeros(strength.shape[1:])
    for one in strength:
        logs += np.log(one.astype(float), out=np.zeros(logs.shape), where=one > 0)
        counts += one > 0
    for axis in (0, 1) if flips else ():
        logs, counts = logs + np.flip(logs, axis), counts + np.flip(counts, axis)
    return torch.tensor(np.exp(logs / counts.clip(1))).float()


def _fit_field_net(
    network: FieldNet, fit_stage: Fit, kind: str, flips: bool, *splits: list[np.ndarray]
) -> History:
    """The tissues' network first. It is then held, so its answers are worked out once."""
    history: History = []
    if network.tissue_net:
        network.field_net.requires_grad_(False)
        epochs = fit_stage("tissues", _tissue_loss, *(split[:2] for split in splits))
        history += [epoch | {"task": 1} for epoch in epochs]
        network.field_net.requires_grad_(True)
        network.tissue_net.requires_grad_(False)
        for split in splits:
            with torch.no_grad():
                parts = (
                    network.tissue_logits(part.float()).softmax(1)
                    for part in torch.from_numpy(split[0]).split(_BATCH)
                )
                split.append(torch.cat([(255 * part).round().byte() for part in parts]).numpy())
    epochs = fit_stage("fields", partial(_field_loss, kind, flips), *splits)
    return history + [epoch | {"task": 2} for epoch in epochs]


def _flipped(*volumes: torch.Tensor) -> list[torch.Tensor]:
    """The paper's augmentation: along x, y or both, half of the time."""
    axes = ([], [], [], [-3], [-2], [-3, -2])[int(torch.randint(6, ()))]
    return [volume.flip(axes) for volume in volumes]


def _tissue_loss(network: FieldNet, t1: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    if network.training:
        t1, classes = _flipped(vary_contrast(t1), classes)
    return functional.cross_entropy(network.tissue_logits(t1).float(), classes.long())


def _field_loss(
    kind: str, flips: bool, network: FieldNet, t1: torch.Tensor, *volumes: torch.Tensor
) -> torch.Tensor:
    if network.training:
        t1 = vary_contrast(t1)
    t1, classes, truth, *tissues = _flipped(t1, *volumes) if flips and network.training else (t1, *volumes)
    miss = network.strength(t1, *(one / 255 for one in tissues)).float() - truth
    weights = (classes > 0) * (1 if kind == "mse" else 1 + (_GREY_WEIGHT - 1) * (classes == Tissue.GREY))
    errors = miss.square() if kind == "mse" else miss.abs() / truth.clamp(min=_WEAKEST_V_M)
    return (errors * weights).sum() / weights.sum()

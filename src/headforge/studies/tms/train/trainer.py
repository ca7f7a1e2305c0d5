"""Training the segmenter on patches, and the paper's networks on windows, in its two steps."""

import math
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from headforge.assets.anatomy.labels import Tissue
from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.history import History
from headforge.learning.networks import in_batches, load_weights, weights_of
from headforge.learning.trainer import Job, Outcome, train_with_baselines
from headforge.studies.tms.fields import window_grid, window_settings
from headforge.studies.tms.tissues import CLASS_OF
from headforge.studies.tms.train.networks import FieldNet, MeanField, Segmenter, build_network
from headforge.studies.tms.train.patches import cut_patches, patch_loss, vary_contrast
from headforge.studies.tms.train.recipe import Training

_VALIDATION_PART, _BATCH = 25, 8
_GREY_WEIGHT, _WEAKEST_V_M = 4, 0.02
_TUNING = 0.2  # of the learning rate, when fine-tuning


def train_model(job: Job[Training]) -> None:
    parent = job.parent
    if parent and parent.kind != "segment" and parent.fitted["window"] != window_settings(job.dataset):
        raise InputError(
            f"--from {parent.folder} is for another coil, distance_mm or window_mm than {job.dataset.path}."
        )
    train_with_baselines(job, _fit_one)


def _fit_one(job: Job[Training]) -> Outcome:
    dataset, recipe, parent = job.dataset, job.recipe, job.parent
    window = window_settings(dataset)
    counts = {"train": recipe.samples, "validation": recipe.samples // _VALIDATION_PART + 1}
    network = build_network(recipe.model, recipe.width, window_grid(window["window_mm"], 0)[1])
    if parent:
        load_weights(network, parent.arrays())
        job = job.changed(learning_rate=_TUNING * recipe.learning_rate)
    history: History = []
    if isinstance(network, Segmenter):
        patches = (cut_patches(dataset, split, count, recipe.seed) for split, count in counts.items())
        history = job.fit(network, patch_loss, next(patches), next(patches), "patches-")
    elif recipe.model != "uniform":
        assert isinstance(network, MeanField)
        training, validation = (
            _windows(dataset, split, count, recipe.seed) for split, count in counts.items()
        )
        flips = dataset.description.provenance["coil"]["figure_of_eight"]
        if not parent:
            network.typical = _typical(training[2], flips)
        if isinstance(network, FieldNet):
            history = _fit_field_net(job, network, flips, training, validation)
    return Outcome(arrays=weights_of(network), fitted={"window": window}, history=history)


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
    job: Job[Training],
    network: FieldNet,
    flips: bool,
    training: list[np.ndarray],
    validation: list[np.ndarray],
) -> History:
    """The tissues' network first. It is then held, so its answers are worked out once."""
    history: History = []
    if network.tissue_net:
        network.field_net.requires_grad_(False)
        shorter = job.changed(epochs=math.ceil(job.recipe.tissue_share * job.recipe.epochs))
        epochs = shorter.fit(network, _tissue_loss, training[:2], validation[:2], "tissues-")
        history += [epoch | {"task": 1} for epoch in epochs]
        network.field_net.requires_grad_(True)
        network.tissue_net.requires_grad_(False)
        network.to(job.device)
        for split in (training, validation):
            split.append(in_batches(partial(_tissue_shares, network), split[0], _BATCH, job.device))
    epochs = job.fit(network, partial(_field_loss, job.recipe.loss, flips), training, validation, "fields-")
    return history + [epoch | {"task": 2} for epoch in epochs]


def _tissue_shares(network: FieldNet, t1: torch.Tensor) -> torch.Tensor:
    return (255 * network.tissue_logits(t1).softmax(1)).round().byte()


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

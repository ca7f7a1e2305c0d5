"""A model's network as ONNX."""

from pathlib import Path

import numpy as np
import torch

from headforge.learning.networks import load_weights
from headforge.learning.onnx import export_network, no_network
from headforge.learning.stored import StoredModel
from headforge.studies.pose.tracking.features import FEATURES
from headforge.studies.pose.tracking.found_view import HINTS
from headforge.studies.pose.tracking.history import HISTORY
from headforge.studies.pose.train.cell_weights import found_trust_net
from headforge.studies.pose.train.lenet import LeNet, load_lenet
from headforge.studies.pose.train.trust_net import TrustNet

_HINTS_OF_KIND = {"keyframe": (), "anyrig": HINTS + HISTORY}


def load_network(model: StoredModel) -> torch.nn.Module:
    """The paper's whole network, or that which weights the cells of a model that aligns to a keyframe."""
    if model.kind == "lenet":
        return load_lenet(model)
    if model.kind not in _HINTS_OF_KIND:
        raise no_network(model)
    network = (found_trust_net if model.kind == "anyrig" else TrustNet)(model.recipe["channels"])
    load_weights(network, model.arrays())
    return network


def export_model(model: StoredModel, folder: Path) -> None:
    """Write `load_network`'s network into `folder`, as model.onnx and onnx.json."""
    network = load_network(model)
    rng = np.random.default_rng(0)
    meaning = {}
    if isinstance(network, LeNet):
        names = ("grids", "normalised_steps")
        free_axes = ["batch"]
        example, trial = (rng.uniform(0, 255, (count, *network.grid_shape)) for count in (2, 3))
    else:
        names = ("features", "trust")
        free_axes = ["cameras", "rows", "columns"]
        meaning["features"] = FEATURES + _HINTS_OF_KIND[model.kind]
        grids = ((2, 30, 28), (3, 21, 40))
        example, trial = (rng.normal(size=(*grid, len(meaning["features"]))) for grid in grids)
    export_network(
        model, network, folder, names=names, free_axes=free_axes, inputs=(example, trial), meaning=meaning
    )

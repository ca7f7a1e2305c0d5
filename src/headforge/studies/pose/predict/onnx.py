"""A model's network as ONNX."""

from pathlib import Path

import numpy as np

from headforge.learning.onnx import export_network, no_network
from headforge.learning.stored import StoredModel
from headforge.studies.pose.predict.estimators import load_estimator
from headforge.studies.pose.tracking.features import FEATURES
from headforge.studies.pose.train.lenet import LeNet


def export_model(model: StoredModel, folder: Path) -> None:
    network = load_estimator(model).network
    if network is None:
        raise no_network(model)
    rng = np.random.default_rng(0)
    if isinstance(network, LeNet):
        names, free = ("grids", "normalised_steps"), ["batch"]
        example, trial = (rng.uniform(0, 255, (count, *network.grid_shape)) for count in (2, 3))
    else:
        names, free = ("features", "trust"), ["cameras", "rows", "columns"]
        example, trial = (rng.normal(size=(*grid, len(FEATURES))) for grid in ((2, 30, 28), (3, 21, 40)))
    meaning = {} if isinstance(network, LeNet) else {"features": FEATURES}
    export_network(
        model, network, folder, names=names, free_axes=free, inputs=(example, trial), meaning=meaning
    )

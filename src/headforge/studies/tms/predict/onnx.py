"""A trained network as ONNX."""

from pathlib import Path

import numpy as np

from headforge.learning.onnx import export_network, no_network
from headforge.learning.stored import StoredModel
from headforge.studies.tms.fields import T1_LEVELS
from headforge.studies.tms.predict.trained import Trained
from headforge.studies.tms.train.networks import SEGMENTER_STEP


def export_model(model: StoredModel, folder: Path) -> None:
    if model.kind in ("uniform", "mean"):
        raise no_network(model)
    trained, rng, whole = Trained(model), np.random.default_rng(0), model.kind == "segment"
    shapes = [(2, 32, 48, 64), (1, 48, 32, 32)] if whole else [(2, *trained.shape), (3, *trained.shape)]
    example, trial = (rng.uniform(0, 2 * T1_LEVELS, shape) for shape in shapes)
    export_network(
        model,
        trained.network,
        folder,
        names=("t1", "logits" if whole else "strength_v_m"),
        free_axes=["batch", "x", "y", "z"] if whole else ["batch"],
        inputs=(example, trial),
        meaning={
            "t1": "headforge.studies.tms.t1.normalised, "
            + (
                f"padded to multiples of {SEGMENTER_STEP}"
                if whole
                else "through tms.fields.for_windows and t1_windows"
            )
        },
    )

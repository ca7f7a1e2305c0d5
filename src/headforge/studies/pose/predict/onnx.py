"""A model's network as ONNX."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from headforge.errors import InputError, import_extra
from headforge.files import claim_export, write_atomically, write_json
from headforge.learning.stored import StoredModel
from headforge.studies.pose.predict.estimators import load_estimator
from headforge.studies.pose.tracking.features import FEATURES
from headforge.studies.pose.train.lenet import LeNet


def export_model(model: StoredModel, folder: Path) -> None:
    """Write model.onnx, once onnxruntime has agreed with torch, and beside it what its numbers mean."""
    claim_export(folder, folder / "onnx.json", model.weights_sha256)
    import_extra("onnxscript", extra="onnx")
    runtime = import_extra("onnxruntime", extra="onnx")
    network = load_estimator(model).network
    if network is None:
        raise InputError(f"{model.folder} is a {model.kind} model, which has no network to export.")
    rng = np.random.default_rng(0)
    if isinstance(network, LeNet):
        names, free = ("grids", "normalised_steps"), ["batch"]
        example, trial = (rng.uniform(0, 255, (count, *network.grid_shape)) for count in (2, 3))
    else:
        names, free = ("features", "trust"), ["cameras", "rows", "columns"]
        example, trial = (rng.normal(size=(*grid, len(FEATURES))) for grid in ((2, 30, 28), (3, 21, 40)))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.tensor(example).float(),),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_shapes=(dict(enumerate(free)),),
            verbose=False,
        )
    assert program is not None
    content = program.model_proto.SerializeToString()
    (output,) = runtime.InferenceSession(content).run(None, {names[0]: trial.astype(np.float32)})
    np.testing.assert_allclose(output, network(torch.tensor(trial).float()).detach(), atol=1e-3)
    meaning = {
        "source": model.weights_sha256,
        "kind": model.kind,
        "input": names[0],
        "output": names[1],
        **model.fitted,
    }
    write_json(folder / "onnx.json", meaning | ({} if isinstance(network, LeNet) else {"features": FEATURES}))
    write_atomically(folder / "model.onnx", content)

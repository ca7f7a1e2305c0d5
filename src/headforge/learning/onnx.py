"""A network as ONNX."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from headforge.errors import InputError, import_extra
from headforge.files import write_atomically, write_json
from headforge.learning.stored import StoredModel


def no_network(model: StoredModel) -> InputError:
    return InputError(f"{model.folder} is a {model.kind} model, which has no network to export.")


def export_network(
    model: StoredModel,
    network: torch.nn.Module,
    folder: Path,
    *,
    names: tuple[str, str],
    free_axes: list[str],
    inputs: tuple[np.ndarray, np.ndarray],
    meaning: dict[str, Any],
) -> None:
    """Write model.onnx, and beside it what its numbers mean.

    It is traced on the first of `inputs`. On the second, onnxruntime must agree with torch.
    """
    import_extra("onnxscript", extra="onnx")
    runtime = import_extra("onnxruntime", extra="onnx")
    example, trial = (torch.tensor(values).float() for values in inputs)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_shapes=(dict(enumerate(free_axes)),),
            verbose=False,
        )
    assert program is not None
    content = program.model_proto.SerializeToString()
    (output,) = runtime.InferenceSession(content).run(None, {names[0]: trial.numpy()})
    np.testing.assert_allclose(output, network(trial).detach(), atol=1e-3)
    about = {"source": model.weights_sha256, "kind": model.kind, "input": names[0], "output": names[1]}
    write_json(folder / "onnx.json", about | model.fitted | meaning)
    write_atomically(folder / "model.onnx", content)

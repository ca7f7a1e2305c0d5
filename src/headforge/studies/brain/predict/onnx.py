"""A model's network as ONNX, with the modes that turn its output into displacement."""

from pathlib import Path

import numpy as np
import torch

from headforge.formats.nifti import write_volume
from headforge.learning.device_request import predicting_on
from headforge.learning.onnx import export_network, no_network
from headforge.learning.stored import StoredModel
from headforge.studies.brain.predict.surrogates import ModalSurrogate, ZeroSurrogate, load_surrogate
from headforge.studies.brain.train.modal_net import OneFrame
from headforge.studies.brain.train.paper_networks import INPUT_FRAMES, paper_input


def export_model(model: StoredModel, folder: Path) -> None:
    with predicting_on("cpu"):  # the network is traced on the CPU
        surrogate = load_surrogate(model)
    rng = np.random.default_rng(0)
    if isinstance(surrogate, ZeroSurrogate):
        raise no_network(model)
    network: torch.nn.Module
    if isinstance(surrogate, ModalSurrogate):
        network, size = OneFrame(surrogate.network), surrogate.network.state_size
        example, trial = (0.1 * rng.normal(size=(count, 6 + size)) for count in (2, 3))
        names = ("spin_before_spin_now_state", "state_coefficients")
        meaning = {"state_size": size, "use": "one call a millisecond, from a state of zeros"}
    else:
        network = surrogate.network
        spins = torch.tensor(rng.normal(size=(5, INPUT_FRAMES, 3)))
        example, trial = np.split(paper_input(spins, torch.arange(40, 90, 10)).numpy(), [2])
        names, meaning = ("masked_kinematics_task", "coefficients_over_output_scale"), {}
    export_network(
        model, network, folder, names=names, free_axes=["batch"], inputs=(example, trial), meaning=meaning
    )
    mesh, modes = surrogate.grid.mesh, surrogate.basis.expand(np.eye(len(surrogate.basis.modes)))
    volume = mesh.volume(modes.swapaxes(0, 1), of_nodes=True, outside=np.nan)
    write_volume(folder / "modes.nii.gz", volume, mesh.affine(of_nodes=True), "mm for a coefficient of 1")

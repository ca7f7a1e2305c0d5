"""Every study's networks at their default sizes, each with its loss, its optimiser and a random batch.

`check_gpu.py` runs them on a real GPU, and `tests/test_gpu.py` on fake CUDA tensors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from headforge.learning.devices import mixed_precision
from headforge.learning.loop import Loss
from headforge.studies import study_part
from headforge.studies.assault.fields import DEFINED
from headforge.studies.assault.train import fitting as assault_fitting
from headforge.studies.assault.train import networks as assault
from headforge.studies.brain.train import modal, modal_net, paper, paper_networks
from headforge.studies.hood.fields import MAP_NAMES, MAP_SIDE, NUMBER_NAMES
from headforge.studies.hood.train import networks as hood
from headforge.studies.hood.train import trainer as hood_trainer
from headforge.studies.pose.tracking.features import FEATURES
from headforge.studies.pose.tracking.networks import FINDER_INPUTS
from headforge.studies.pose.train.finder import FinderNet
from headforge.studies.pose.train.lenet import LeNet
from headforge.studies.pose.train.trust_net import TrustNet
from headforge.studies.tms.tissues import CLASSES
from headforge.studies.tms.train import networks as tms
from headforge.studies.tms.train import patches
from headforge.studies.tms.train import trainer as tms_trainer

BRAIN_MODES = 320
HOOD_VOXELS = 20  # along each side of the window
TMS_WINDOW = (40, 40, 20)
ASSAULT_INPUTS = 40


@dataclass(frozen=True)
class Example:
    """A network on the CPU, and all that one training step needs.

    Attributes
    ----------
    network
        With the weights that training starts from.
    loss
        A function of the network and then of each tensor in `batch`.
    batch
        Float32 tensors, as the training loop hands them over.
    optimiser
        The name of the one that its recipe uses.
    inputs
        A batch for the network's own forward pass.
    """

    network: torch.nn.Module
    loss: Loss
    batch: list[torch.Tensor]
    optimiser: str
    inputs: torch.Tensor


def training_loss(example: Example, batch: list[torch.Tensor]) -> torch.Tensor:
    """The loss in the precision that the training loop uses.

    Parameters
    ----------
    example
        Its network must be where `batch` is.
    batch
        The example's own batch, on any device.
    """
    with mixed_precision(batch[0].device):
        return example.loss(example.network, *batch)


def _squared_distance_from_two(network: torch.nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    """For networks whose own loss needs a rendered scene, or that have none."""
    return (network(inputs).float() - 2).square().mean()


def _with_plain_loss(network: torch.nn.Module, inputs: torch.Tensor, optimiser: str = "adam") -> Example:
    return Example(network, _squared_distance_from_two, [inputs], optimiser, inputs)


def _grey_levels(*shape: int) -> torch.Tensor:
    return torch.randint(256, shape).float()


def _pose_trust() -> Example:
    return _with_plain_loss(TrustNet(16), torch.randn(16, 30, 40, len(FEATURES)))


def _pose_finder() -> Example:
    return _with_plain_loss(FinderNet(), torch.randn(16, 128, 128, FINDER_INPUTS), "muon")


def _pose_lenet() -> Example:
    return _with_plain_loss(LeNet(2, (80, 60)), _grey_levels(16, 120, 160))


def _angular_velocities_rad_s(impacts: int) -> torch.Tensor:
    return torch.randn(impacts, paper_networks.INPUT_FRAMES, 3).cumsum(1)


def _brain_modal() -> Example:
    parity = torch.randn(BRAIN_MODES).sign().numpy()
    network = modal_net.ModalNet(32, 192, parity, symmetric=True)
    velocities = _angular_velocities_rad_s(16)
    coefficients = 0.01 * torch.randn(*velocities.shape[:2], BRAIN_MODES)
    return Example(network, modal._loss, [velocities, coefficients], "soap", velocities)


def _brain_paper(kind: str, size: int) -> Example:
    def loss(network: torch.nn.Module, *batch: torch.Tensor) -> torch.Tensor:
        velocities, coefficients, gram, impacts, frames = batch
        return paper._loss(velocities, coefficients, gram, 0.01, network, impacts, frames)

    velocities = _angular_velocities_rad_s(size)
    coefficients = 0.01 * torch.randn(*velocities.shape[:2], BRAIN_MODES)
    frames = torch.randint(paper_networks.WINDOW.start, paper_networks.WINDOW.stop, (size,))
    batch = [velocities, coefficients, torch.eye(BRAIN_MODES), torch.arange(size).float(), frames.float()]
    network = paper_networks.TaskNetworks(kind, "sequential", BRAIN_MODES)
    return Example(network, loss, batch, "adam", paper_networks.paper_input(velocities, frames))


def _hood(kind: str) -> Example:
    recipe = study_part("hood", "train").resolve_training(kind, {}, {"folds": 0}, None)
    size = recipe.batch_size
    if kind in hood.BACKBONES:
        # Three channels of voxels, packed eight to a byte along the last axis.
        structure = _grey_levels(size, 3 * HOOD_VOXELS**2 * -(-HOOD_VOXELS // 8))
    else:
        draft = (1 + hood.CURVE_POINTS) * (kind == "guided")
        structure = torch.rand(size, draft + len(MAP_NAMES) * MAP_SIDE**2)
    rows = torch.cat([torch.randn(size, len(NUMBER_NAMES)), structure], 1)

    def loss(ensemble: hood.Ensemble, *batch: torch.Tensor) -> torch.Tensor:
        return hood_trainer._loss(recipe.loss, ensemble[0], *batch)

    ensemble = hood.Ensemble(recipe)
    ensemble.factors += 0.1
    batch = [rows, torch.rand(size), torch.rand(size, hood.CURVE_POINTS)]
    return Example(ensemble, loss, batch, recipe.optimiser, rows)


def _tms_segment() -> Example:
    shape = (6, *[patches.PATCH_MM] * 3)
    t1 = _grey_levels(*shape)
    classes = (t1 * CLASSES / 256).floor()
    return Example(tms.Segmenter(24), patches.patch_loss, [t1, classes], "muon", t1)


def _tms_field(kind: str) -> Example:
    def loss(network: tms.FieldNet, *batch: torch.Tensor) -> torch.Tensor:
        """Both steps at once, so that both of `anares`'s networks get gradients."""
        total = tms_trainer._field_loss("relative", True, network, *batch)
        if network.tissue_net:
            total = total + tms_trainer._tissue_loss(network, *batch[:2])
        return total

    t1 = _grey_levels(2, *TMS_WINDOW)
    batch = [t1, (t1 * CLASSES / 256).floor(), 2 + torch.rand(t1.shape)]
    if kind == "anares":
        batch.append(_grey_levels(2, CLASSES, *TMS_WINDOW))
    return Example(tms.build_network(kind, 8, TMS_WINDOW), loss, batch, "muon", t1)


def _assault_mlp() -> Example:
    size, folds = 128, 5
    network = assault.Mlps(len(DEFINED) * folds, ASSAULT_INPUTS, 3, 24)
    network.linear.normal_()
    inputs = torch.randn(size, ASSAULT_INPUTS)
    batch = [inputs, torch.randn(size, *DEFINED.shape), torch.ones(size, folds)]
    return Example(network, assault_fitting._loss, batch, "adam", inputs)


def _assault_gp() -> Example:
    processes = [assault.GaussianProcess(ASSAULT_INPUTS, 200) for _ in DEFINED]
    for process in processes:
        process.known.normal_()
        process.duals.normal_()
    return _with_plain_loss(assault.Rows(processes), torch.randn(128, ASSAULT_INPUTS))


EXAMPLES: dict[str, Callable[[], Example]] = {
    "pose trust": _pose_trust,
    "pose finder": _pose_finder,
    "pose lenet": _pose_lenet,
    "brain modal": _brain_modal,
    "brain tnn": partial(_brain_paper, "tnn", 8),
    "brain cnn": partial(_brain_paper, "cnn", 64),
    **{f"hood {kind}": partial(_hood, kind) for kind in ("guided", "maps", *hood.BACKBONES)},
    "tms segment": _tms_segment,
    "tms anares": partial(_tms_field, "anares"),
    "tms rawres": partial(_tms_field, "rawres"),
    "assault mlp": _assault_mlp,
    "assault gp": _assault_gp,
}

"""Training and fine-tuning the default model."""

import torch

from headforge.learning.networks import weights_of
from headforge.learning.trainer import Outcome
from headforge.studies.brain.train.job import BrainJob, Impacts
from headforge.studies.brain.train.modal_net import COEFFICIENT, ModalNet

_TUNING = 0.1  # of the learning rate, when fine-tuning
_REFIT_IMPACTS, _RIDGE = 256, 1e-3


def train_modal(job: BrainJob) -> Outcome:
    network = ModalNet(job.recipe.oscillators, job.recipe.width, job.basis.parity, job.symmetric)
    if job.inherit(network):
        _fit_exit(network, job.training)
    if job.parent:
        job = job.changed(learning_rate=_TUNING * job.recipe.learning_rate)
    history = job.fit(network, _loss, job.training, job.validation)
    return Outcome(arrays=weights_of(network), fitted={}, history=history)


@torch.no_grad()
def _fit_exit(network: ModalNet, impacts: Impacts) -> None:
    """By ridge regression, so that learned dynamics can drive the modes of another brain."""
    spins, coefficients = (
        torch.from_numpy(array[:_REFIT_IMPACTS]).float().transpose(0, 1) for array in impacts
    )
    rest = torch.zeros(spins.shape[1], len(network.free_motion))
    features = network.features(torch.cat([spins[:1], spins[:-1]]), spins, rest).flatten(0, 1).double()
    gram = features.T @ features
    gram += _RIDGE * gram.diag().mean() * torch.eye(len(gram))
    network.exit.weight.copy_(
        torch.linalg.solve(gram, features.T @ coefficients.flatten(0, 1).double()).T / COEFFICIENT
    )


def _loss(network: ModalNet, spin_rad_s: torch.Tensor, coefficients: torch.Tensor) -> torch.Tensor:
    """The mean, over impacts, of the RMS error in the displacement's gradient."""
    return ((network(spin_rad_s).float() - coefficients).square().sum(2).mean(1) + 1e-8).sqrt().mean()

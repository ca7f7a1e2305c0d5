"""The one training loop: seeded, resumable after any epoch, and stopping early."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field

from headforge.errors import TrainingDivergedError
from headforge.jobs.recipes import Settings, TrainingSeed
from headforge.learning import ranks
from headforge.learning.checkpoints import restore_checkpoint, write_checkpoint
from headforge.learning.devices import mixed_precision
from headforge.learning.history import History, epochs_since_best
from headforge.learning.muon import Muon
from headforge.learning.soap import Soap
from headforge.progress import progress, timed
from headforge.torchrun import RANK, RANKS

Samples = Sequence[np.ndarray]  # arrays with one row a sample
Draw = Callable[[int], Samples]  # an epoch's own samples, from its number
Loss = Callable[..., torch.Tensor]  # of the network, then a batch of each array
_VALIDATION_BATCH = 32
_WARM_UP_SHARE, _LAST_RATE_SHARE = 0.05, 0.05


class LoopSettings(Settings):
    seed: TrainingSeed
    epochs: Annotated[int, Field(ge=1, le=1_000_000)]
    batch_size: Annotated[int, Field(ge=1, le=1_000_000)]
    optimiser: Literal["adam", "soap", "muon"]
    learning_rate: Annotated[float, Field(ge=1e-12, le=1e30)]
    weight_decay: Annotated[float, Field(ge=0, le=1000)]
    schedule: Literal["cosine", "constant", "exponential"]
    patience: Annotated[int, Field(ge=1, le=1_000_000)] | None
    keep: Literal["best", "last"]


def build_optimiser(network: torch.nn.Module, name: str, weight_decay: float) -> torch.optim.Optimizer:
    """An optimiser for all of a network's parameters. The caller sets its learning rate at each step.

    Parameters
    ----------
    network
        Already on the device that it will train on.
    name
        `adam`, `soap` or `muon`.
    weight_decay
        An L2 penalty for Adam, and decoupled weight decay for the other two.
    """
    if name == "adam":
        return torch.optim.Adam(network.parameters(), weight_decay=weight_decay, fused=True)
    return {"soap": Soap, "muon": Muon}[name](network.parameters(), weight_decay=weight_decay)


def fit(
    network: torch.nn.Module,
    loss_of: Loss,
    training: Samples | Draw,
    validation: Samples,
    settings: LoopSettings,
    *,
    checkpoint: Path,
    device: torch.device,
    each_epoch: bool = True,
) -> History:
    """Train, and leave `network` on the CPU with the weights that `settings` keep.

    An epoch's order and learning rates follow from the seed and its number, so a run that resumes
    from its `checkpoint` ends with the same bits as one that never stopped. Under `torchrun` the
    processes share each batch, so that a recipe means the same on any number of them.
    Without `each_epoch` the checkpoint comes at the end, for epochs that are quicker than writing one.
    """
    network.to(device)
    optimiser = build_optimiser(network, settings.optimiser, settings.weight_decay)
    history, best = restore_checkpoint(checkpoint, network, optimiser)
    ranks.take_from_first(network.state_dict().values())

    def batch_loss(samples: Samples, rows: np.ndarray) -> torch.Tensor:
        """This process's part of the batch's mean."""
        own = rows[RANK::RANKS]
        with timed("batches"):
            batch = [
                torch.from_numpy(array[own if len(own) else rows]).to(device).float() for array in samples
            ]
        with mixed_precision(device):
            return loss_of(network, *batch) * (len(own) / len(rows))

    def train_epoch(epoch: int) -> float:
        rng = np.random.default_rng([settings.seed, epoch])
        samples = training(epoch) if callable(training) else training
        order = rng.permutation(len(samples[0]))
        torch.manual_seed(rng.integers(2**31) + RANK)
        batches, total = _batches(order, settings.batch_size), torch.zeros((), device=device)
        for step, rows in enumerate(batches):
            done = (epoch + (step + 0.5) / len(batches)) / settings.epochs
            optimiser.param_groups[0]["lr"] = _learning_rate(settings, done)
            optimiser.zero_grad()
            loss = batch_loss(samples, rows)
            loss.backward()
            ranks.add_up(one.grad for one in network.parameters() if one.grad is not None)
            optimiser.step()
            total += loss.detach() * len(rows)
        ranks.add_up([total])
        ranks.take_from_first(network.state_dict().values())  # such as batch normalisation's statistics
        return total.item() / len(order)

    @torch.no_grad()
    def validate() -> float:
        batches = _batches(np.arange(len(validation[0])), _VALIDATION_BATCH)
        total = torch.tensor(sum(batch_loss(validation, rows).item() * len(rows) for rows in batches))
        ranks.add_up([total])
        return total.item() / len(validation[0])

    epochs = range(len(history), settings.epochs)
    for epoch in progress(epochs, f"Training {type(network).__name__}", len(epochs)):
        if settings.patience and epochs_since_best(history) >= settings.patience:
            break
        network.train()
        train_loss = train_epoch(epoch)
        network.eval()
        history.append({"train": train_loss, "validation": validate()})
        if not all(map(math.isfinite, history[-1].values())):
            raise TrainingDivergedError(f"Training diverged in epoch {epoch + 1}. Lower `learning_rate`.")
        if settings.keep == "last" or epochs_since_best(history) == 0:
            best = {name: value.clone() for name, value in network.state_dict().items()}
        if each_epoch:
            with timed("checkpoints"):
                ranks.once(write_checkpoint, checkpoint, network, optimiser, best, history)
    if not each_epoch:
        ranks.once(write_checkpoint, checkpoint, network, optimiser, best, history)
    network.cpu().eval().load_state_dict(best)
    return history


def _batches(order: np.ndarray, size: int) -> list[np.ndarray]:
    return [order[first : first + size] for first in range(0, len(order), size)]


def _learning_rate(settings: LoopSettings, done: float) -> float:
    if settings.schedule == "constant":
        return settings.learning_rate
    if settings.schedule == "exponential":
        return settings.learning_rate * _LAST_RATE_SHARE**done
    return settings.learning_rate * min(done / _WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)

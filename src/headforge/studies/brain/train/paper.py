"""The paper's two ways to train on six 10 ms tasks: a network each, or one network in sequence."""

from functools import partial

import numpy as np
import torch

from headforge.learning.networks import weights_of
from headforge.learning.trainer import Outcome
from headforge.studies.brain.train.job import BrainJob, Impacts
from headforge.studies.brain.train.paper_networks import (
    INPUT_FRAMES,
    TASKS,
    WINDOW,
    TaskNetworks,
    paper_input,
)

_TASK_FRAMES = len(WINDOW) // TASKS
_VALIDATION_PART = 8


def task_shares(task: int, strategy: str) -> dict[int, float]:
    """How much of each task's frames a stage takes. In sequence, each older task has half the share."""
    if strategy == "baseline":
        return {task: 1.0}
    return {earlier: 0.5 ** (task - max(earlier, 1)) if task else 1.0 for earlier in range(task + 1)}


def train_paper(job: BrainJob) -> Outcome:
    recipe = job.recipe
    networks = TaskNetworks(recipe.model, recipe.strategy, len(job.basis.modes))
    job.inherit(networks)
    spins, coefficients = (
        torch.from_numpy(np.concatenate([one[:, :INPUT_FRAMES] for one in pair])).to(job.device)
        for pair in zip(job.training, job.validation, strict=True)
    )
    gram = torch.from_numpy(job.basis.displacement_gram_mm2()).float().to(job.device)
    scale = float(np.sqrt(np.square(job.training.strain_norms()).mean() / len(gram)))

    loss = partial(_loss, spins, coefficients, gram, scale)

    history = []
    for task in range(TASKS):
        shares, rng = task_shares(task, recipe.strategy), np.random.default_rng([recipe.seed, task])
        training = _frames(job.training, 0, shares, recipe.frames, rng)
        most = recipe.frames and recipe.frames // _VALIDATION_PART + 1
        validation = _frames(job.validation, len(job.training.spin_rad_s), shares, most, rng)
        epochs = job.fit(networks.for_task(task), loss, training, validation, f"task-{task + 1}-")
        history += [epoch | {"task": task + 1} for epoch in epochs]
    fitted = {"output_scale": scale, "starved": recipe.frames is not None}
    return Outcome(arrays=weights_of(networks), fitted=fitted, history=history)


def _loss(
    spins: torch.Tensor,
    coefficients: torch.Tensor,
    gram: torch.Tensor,
    scale: float,
    network: torch.nn.Module,
    impact: torch.Tensor,
    frame: torch.Tensor,
) -> torch.Tensor:
    """Equations 1 and 2: the mean squared error of displacement, in mm²."""
    impact, frame = impact.long(), frame.long()
    error = scale * network(paper_input(spins[impact], frame)).float() - coefficients[impact, frame]
    # Rounded to bfloat16, the Gram matrix need not stay positive definite.
    with torch.autocast(error.device.type, enabled=False):
        return (error @ gram * error).sum(1).mean()


def _frames(
    impacts: Impacts, first: int, shares: dict[int, float], most: int | None, rng: np.random.Generator
) -> list[np.ndarray]:
    """The impact and the frame of each sample."""
    count = len(impacts.spin_rad_s) * _TASK_FRAMES
    chosen = []
    for task, share in shares.items():
        impact, back = np.divmod(
            rng.choice(count, max(round(share * min(most or count, count)), 1), replace=False), _TASK_FRAMES
        )
        chosen.append([first + impact, WINDOW[-1] - _TASK_FRAMES * task - back])
    return list(np.concatenate(chosen, axis=1))

"""Fitting the first layer: the grid search over networks, the Gaussian process and the linear map."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import RidgeCV

from headforge.errors import InputError, TrainingDivergedError
from headforge.learning.history import History
from headforge.learning.trainer import Job
from headforge.progress import progress, quiet
from headforge.studies.assault.fields import DEFINED, ROWS
from headforge.studies.assault.scenes.blows import sobol
from headforge.studies.assault.train.networks import ROW, GaussianProcess, Mlps
from headforge.studies.assault.train.recipe import Grid, Training

_HUBER_LOG = 0.05  # beyond this the loss is the relative error; the grid goes by the paper's squared error
_MOST_FOR_LENGTHS, _MOST_FOR_GP = 800, 6000


@dataclass(frozen=True)
class Samples:
    inputs: np.ndarray  # scaled
    logs: np.ndarray  # (sample, row, ROW); 0 where undefined


@dataclass(frozen=True, kw_only=True)
class Fit:
    rows: list[Mlps]
    held_out: np.ndarray  # each training sample's logs, from a model that did not see it
    history: History = field(default_factory=list)
    search: list[dict[str, Any]] = field(default_factory=list)


def grid_points(grid: Grid, seed: int) -> list[tuple[float, int, int]]:
    axes: tuple[list, list, list] = grid.learning_rate, grid.layers, grid.neurons
    points = list(product(*axes))
    if grid.sample is None or grid.sample >= len(points):
        return points
    places = (sobol(16 * grid.sample, 3, [seed]) * np.array(list(map(len, axes)))).astype(int).tolist()
    return list(dict.fromkeys((axes[0][i], axes[1][j], axes[2][k]) for i, j, k in places))[: grid.sample]


def search_grid(training: Samples, validation: Samples, job: Job[Training]) -> Fit:
    """Every row's and fold's network at one point of the grid trains at once."""
    recipe = job.recipe
    folds = _folds(len(training.inputs), recipe)
    linear = _linear_maps(training, folds, recipe.model)
    arrays = [training.inputs, training.logs, folds[:, None] != np.arange(recipe.folds)]
    checks = [validation.inputs, validation.logs, np.ones((len(validation.inputs), recipe.folds))]
    points = grid_points(recipe.grid, recipe.seed) if recipe.model in ("mlp", "paper") else [(1.0, 0, 0)]
    search, histories, best = [], [], {}
    for index, (rate, layers, neurons) in enumerate(progress(points, "Searching the grid", len(points))):
        torch.manual_seed(recipe.seed + index)
        networks, history = Mlps(len(linear), training.inputs.shape[1], layers, neurons), []
        networks.linear = linear
        if layers:
            try:
                with quiet():
                    history = job.changed(learning_rate=rate).fit(
                        networks, _loss, arrays, checks, str(index), each_epoch=False
                    )
            except TrainingDivergedError:
                continue
        with torch.no_grad():
            outputs = networks(torch.tensor(training.inputs).float()).unflatten(0, (len(ROWS), -1)).numpy()
        held_out = outputs[:, folds, np.arange(len(folds))].swapaxes(0, 1)
        errors = (np.square(held_out - training.logs) * DEFINED).mean(0).sum(1) / DEFINED.sum(1)
        search.append(
            {"learning_rate": rate, "layers": layers, "neurons": neurons, "errors": errors.tolist()}
        )
        histories.append(history)
        is_best = np.argmin([point["errors"] for point in search], 0) == len(search) - 1
        for row in np.flatnonzero(is_best).tolist():
            best[row] = _share_of(networks, row), held_out[:, row]
    if not search:
        raise InputError("Training diverged at every point of the grid. Lower `grid.learning_rate`.")
    return Fit(
        rows=[best[row][0] for row in range(len(ROWS))],
        held_out=np.stack([best[row][1] for row in range(len(ROWS))], 1),
        history=histories[np.argmin([sum(point["errors"]) for point in search])],
        search=search,
    )


def fit_processes(training: Samples, recipe: Training) -> Fit:
    """Lengths and noise by the marginal likelihood. Leaving one sample out has a closed form."""
    if len(training.inputs) > _MOST_FOR_GP:
        raise InputError(
            f"The Gaussian process takes {_MOST_FOR_GP:,} impacts at most. Use --set baselines.gp=null."
        )
    inputs, rows, held_out = torch.tensor(training.inputs).float(), [], training.logs.copy()
    # The linear map has seen every sample, so what it leaves would flatter the intervals.
    folds = _folds(len(inputs), recipe)
    maps = _linear_maps(training, folds, recipe.model).unflatten(0, (len(ROWS), -1))[:, folds]
    unseen = (
        torch.tensor(training.logs).float().transpose(0, 1)
        - (inputs[:, None] @ maps[..., :-1, :])[:, :, 0]
        - maps[..., -1, :]
    )
    for row in progress(range(len(ROWS)), "Fitting Gaussian processes", len(ROWS)):
        process, defined = GaussianProcess(inputs.shape[1], len(inputs)), torch.tensor(DEFINED[row])
        process.linear, process.known = _ridge(training.inputs, training.logs[:, row])[None], inputs
        left = torch.tensor(training.logs[:, row]).float() - Mlps.forward(process, inputs)[0]
        optimiser = torch.optim.Adam([process.log_lengths, process.log_noise], 10 * recipe.learning_rate)
        for _ in range(recipe.epochs):
            optimiser.zero_grad()
            factor = process.factor(inputs[:_MOST_FOR_LENGTHS])
            whitened = torch.linalg.solve_triangular(factor, left[:_MOST_FOR_LENGTHS, defined], upper=False)
            ((whitened.square().mean(0) + 1e-12).log().mean() / 2 + factor.diagonal().log().mean()).backward()
            optimiser.step()
        inverse = torch.cholesky_inverse(process.factor(inputs).detach())
        process.duals = inverse @ left
        held_out[:, row] -= (inverse @ unseen[row] / inverse.diagonal()[:, None]).numpy()
        rows.append(process)
    return Fit(rows=list(rows), held_out=held_out)


def _folds(count: int, recipe: Training) -> np.ndarray:
    if count < 2 * recipe.folds:
        raise InputError(f"{count} training impacts are too few for {recipe.folds} folds. Generate more.")
    return np.random.default_rng(recipe.seed).permutation(count) % recipe.folds


def _linear_maps(training: Samples, folds: np.ndarray, kind: str) -> torch.Tensor:
    """For each row and fold. Some kinds start from the median alone."""
    maps = torch.zeros(len(ROWS), folds.max() + 1, training.inputs.shape[1] + 1, ROW)
    for row, fold in np.ndindex(maps.shape[:2]):
        inputs, logs = training.inputs[folds != fold], training.logs[folds != fold, row]
        if kind in ("paper", "draft", "constant"):
            maps[row, fold, -1] = torch.tensor(np.median(logs, 0))
        else:
            maps[row, fold] = _ridge(inputs, logs)
    return maps.flatten(0, 1)


def _ridge(inputs: np.ndarray, logs: np.ndarray) -> torch.Tensor:
    ridge = RidgeCV(np.logspace(-3, 2, 11)).fit(inputs, logs)
    return torch.tensor(np.c_[ridge.coef_, ridge.intercept_].T).float()


def _loss(networks: Mlps, inputs: torch.Tensor, logs: torch.Tensor, taught: torch.Tensor) -> torch.Tensor:
    misses = networks(inputs).float().unflatten(0, (len(ROWS), -1)) - logs.transpose(0, 1)[:, None]
    losses = torch.nn.functional.smooth_l1_loss(
        misses, torch.zeros_like(misses), reduction="none", beta=_HUBER_LOG
    )
    return (losses * taught.T[:, :, None]).sum() / (taught.sum().clamp(min=1) * DEFINED.sum())


def _share_of(networks: Mlps, row: int) -> Mlps:
    folds = len(networks.linear) // len(ROWS)
    own = Mlps(folds, *networks.shape[1:])
    own.load_state_dict(
        {name: values[row * folds :][:folds] for name, values in networks.state_dict().items()}
    )
    return own

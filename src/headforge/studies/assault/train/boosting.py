"""Boosted trees on a few dozen cases: tuned and calibrated on inner folds, and scored on outer ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import xgboost
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.model_selection import StratifiedKFold

from headforge.studies.assault.train.recipe import Boosting

_FIXED = {
    "objective": "binary:logistic",
    "eta": 0.15,
    "colsample_bytree": 0.5,
    "min_child_weight": 0.5,
    "nthread": 1,
    "max_bin": 64,
}
_SHUFFLES = 10


@dataclass(frozen=True)
class Trees:
    booster: xgboost.Booster
    platt: np.ndarray  # the slope and the offset from its margin to a logit

    @classmethod
    def from_bytes(cls, raw: np.ndarray, platt: list[float]) -> Trees:
        return cls(xgboost.Booster({"nthread": 1}, model_file=bytearray(raw)), np.array(platt))

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.platt[0] * _margins(self.booster, features) + self.platt[1]

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return expit(self.logits(features))


@dataclass(frozen=True)
class Tuning:
    depth: int
    rounds: int
    margins: np.ndarray  # of each case, from trees that did not see it

    def grow(
        self, features: np.ndarray, labels: np.ndarray, seed: int, rows: np.ndarray | slice = slice(None)
    ) -> Trees:
        return Trees(
            _grow(features[rows], labels[rows], self.depth, self.rounds, seed),
            _platt(self.margins[rows], labels[rows]),
        )


@dataclass(frozen=True)
class HeldOut:
    probabilities: np.ndarray
    gains: np.ndarray  # each feature's share of the trees' gain
    losses: dict[str, float]  # how much the log loss rises when a group of features is shuffled


def tune(features: np.ndarray, labels: np.ndarray, settings: Boosting, seed: int) -> Tuning:
    margins = {point: np.empty(len(labels)) for point in product(settings.depths, settings.rounds)}
    for (seen, unseen), depth in product(folds_of(labels, settings.inner_folds, seed), settings.depths):
        booster = _grow(features[seen], labels[seen], depth, max(settings.rounds), seed)
        for rounds in settings.rounds:
            margins[depth, rounds][unseen] = _margins(booster, features[unseen], rounds)
    best = min(margins, key=lambda point: _log_loss(margins[point], labels))
    return Tuning(*best, margins[best])


def cross_validate(
    features: np.ndarray, labels: np.ndarray, groups: Mapping[str, np.ndarray], settings: Boosting, seed: int
) -> HeldOut:
    """No choice is made on a case that scores it. `groups` mark columns."""
    rng, logits, gains = np.random.default_rng(seed), np.empty(len(labels)), np.zeros(features.shape[1])
    shuffled = {name: np.empty((_SHUFFLES, len(labels))) for name in groups}
    for seen, unseen in folds_of(labels, settings.folds, seed):
        trees = tune(features[seen], labels[seen], settings, seed).grow(features[seen], labels[seen], seed)
        logits[unseen] = trees.logits(features[unseen])
        for name, gain in trees.booster.get_score(importance_type="total_gain").items():
            gains[int(name[1:])] += gain
        for name, columns in groups.items():
            mixed = np.where(
                columns, features[rng.integers(len(labels), size=(_SHUFFLES, len(unseen)))], features[unseen]
            )
            shuffled[name][:, unseen] = trees.logits(np.concatenate(mixed)).reshape(_SHUFFLES, -1)
    losses = {name: _log_loss(own, labels) - _log_loss(logits, labels) for name, own in shuffled.items()}
    return HeldOut(expit(logits), gains / (gains.sum() or 1), losses)


def folds_of(labels: np.ndarray, count: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return StratifiedKFold(count, shuffle=True, random_state=seed).split(labels, labels)


def _grow(features: np.ndarray, labels: np.ndarray, depth: int, rounds: int, seed: int) -> xgboost.Booster:
    return xgboost.train(
        _FIXED | {"max_depth": depth, "seed": seed}, xgboost.DMatrix(features, labels, nthread=1), rounds
    )


def _margins(booster: xgboost.Booster, features: np.ndarray, rounds: int = 0) -> np.ndarray:
    return booster.inplace_predict(features, iteration_range=(0, rounds), predict_type="margin").astype(float)


def _log_loss(logits: np.ndarray, targets: np.ndarray) -> float:
    return float(-np.mean(targets * log_expit(logits) + (1 - targets) * log_expit(-logits)))


def _platt(margins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Platt's softened targets keep few cases from claiming certainty. Trees worse than chance get no say."""
    injured, spared = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels, (injured + 1) / (injured + 2), 1 / (spared + 2))
    return minimize(
        lambda line: _log_loss(line[0] * margins + line[1], targets), [0.5, 0], bounds=[(0, 5), (None, None)]
    ).x

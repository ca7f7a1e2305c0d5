"""Training a model and its baselines into one folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from headforge.datasets.dataset import Dataset
from headforge.files import remove_partials
from headforge.learning import ranks, stored
from headforge.learning.loop import CHECKPOINT_FILE, History
from headforge.learning.recipes import Training
from headforge.learning.stored import StoredModel
from headforge.progress import log


@dataclass(frozen=True, kw_only=True)
class Outcome:
    arrays: dict[str, np.ndarray]
    fitted: dict[str, Any]
    history: History = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)  # whose data it saw


# From a recipe, the model to start from and a folder for checkpoints.
Fitter = Callable[[Training, StoredModel | None, Path], Outcome]


def train_with_baselines(
    dataset: Dataset,
    folder: Path,
    recipe: Training,
    parent: StoredModel | None,
    fit_one: Fitter[Training],
    *,
    keep_before: bool = True,
) -> None:
    """Whatever `folder` already has of this same job is kept."""
    identity = {"dataset": dataset.description.key, "starting model": parent and parent.weights_sha256}
    ranks.once(stored.claim_folder, folder, identity | {"recipe": recipe.model_dump(mode="json")})
    baselines, copied = recipe.baseline_recipes(), []
    if parent:
        baselines["from_scratch"] = recipe
    if parent and keep_before:
        before, copied = parent.model_copy(update={"baselines": []}), ["before"]
        ranks.once(stored.write_model, stored.baseline_folder(folder, "before"), before, parent.arrays())
    for name, own_recipe in baselines.items():
        train_one(dataset, stored.baseline_folder(folder, name), own_recipe, None, fit_one, [])
    train_one(dataset, folder, recipe, parent, fit_one, [*baselines, *copied])


def train_one(
    dataset: Dataset,
    folder: Path,
    recipe: Training,
    parent: StoredModel | None,
    fit_one: Fitter[Training],
    baselines: list[str],
) -> None:
    if not (folder / stored.FILE_NAME).exists() or stored.read_model(folder).fault():
        log.info("Model %s: %s", recipe.model, folder)
        torch.manual_seed(recipe.seed)
        outcome, description = fit_one(recipe, parent, folder), dataset.description
        model = StoredModel(
            study=description.study,
            kind=recipe.model,
            recipe=recipe.model_dump(mode="json"),
            data={
                "dataset": description.key,
                "recipe": description.recipe,
                "provenance": description.provenance,
                "subjects": outcome.subjects,
                "started_from": parent and parent.weights_sha256,
            },
            fitted=outcome.fitted,
            history=outcome.history,
            baselines=baselines,
        )
        ranks.once(stored.write_model, folder, model, outcome.arrays)
    ranks.once(_tidy, folder)


def _tidy(folder: Path) -> None:
    for checkpoint in folder.glob(f"*{CHECKPOINT_FILE}"):
        checkpoint.unlink()
    remove_partials(folder)

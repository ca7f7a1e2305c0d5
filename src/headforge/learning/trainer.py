"""Training a model and its baselines into one folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from headforge.datasets.dataset import Dataset
from headforge.files import remove_partials
from headforge.learning import ranks, stored
from headforge.learning.devices import CPU, describe_device
from headforge.learning.history import History
from headforge.learning.loop import Draw, Loss, Samples, fit
from headforge.learning.recipes import TrainingRecipe
from headforge.learning.stored import CHECKPOINT_FILE, StoredModel
from headforge.progress import log


@dataclass(frozen=True, kw_only=True)
class Outcome:
    arrays: dict[str, np.ndarray]
    fitted: dict[str, Any]
    history: History = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)  # whose data it saw, if not the whole training split's
    submodels: list[Path] = field(default_factory=list)  # the folders of its folds and other parts


@dataclass(frozen=True, kw_only=True)
class Job[Training: TrainingRecipe]:
    """One model to train. A study may add what all its kinds of model need."""

    dataset: Dataset
    recipe: Training
    parent: StoredModel | None  # the model to start from
    folder: Path
    device: torch.device

    def changed(self, **keys: Any) -> Self:
        return replace(self, recipe=self.recipe.model_copy(update=keys))

    def fit(
        self,
        network: torch.nn.Module,
        loss: Loss,
        training: Samples | Draw,
        validation: Samples,
        stage: str = "",
        *,
        each_epoch: bool = True,
    ) -> History:
        """Each `stage` of a job has its own checkpoint."""
        checkpoint = self.folder / f"{stage}{CHECKPOINT_FILE}"
        return fit(
            network,
            loss,
            training,
            validation,
            self.recipe,
            checkpoint=checkpoint,
            device=self.device,
            each_epoch=each_epoch,
        )


type Fitter[Training: TrainingRecipe] = Callable[[Job[Training]], Outcome]


def train_with_baselines[Training: TrainingRecipe](
    job: Job[Training], fit_one: Fitter[Training], *, keep_before: bool = True
) -> None:
    """Whatever its folder already has of this same job is kept."""
    log.info("Networks train on %s.", describe_device(job.device))
    baselines, copied = job.recipe.baseline_recipes(), []
    if job.parent:
        baselines["from_scratch"] = job.recipe
    if job.parent and keep_before:
        copied = ["before"]
        keep_copy(job.parent, stored.baseline_folder(job.folder, "before"))
    for name, recipe in baselines.items():
        train_one(
            replace(job, recipe=recipe, parent=None, folder=stored.baseline_folder(job.folder, name)), fit_one
        )
    train_one(job, fit_one, [*baselines, *copied])


def keep_copy(model: StoredModel, folder: Path) -> None:
    ranks.once(
        stored.write_model,
        folder,
        model.model_copy(update={"baselines": [], "submodels": []}),
        model.arrays(),
    )


def train_one[Training: TrainingRecipe](
    job: Job[Training], fit_one: Fitter[Training], baselines: Sequence[str] = ()
) -> None:
    folder, recipe, description = job.folder, job.recipe, job.dataset.description
    if not _is_trained(job):
        log.info("Model %s: %s", recipe.model, folder)
        torch.manual_seed(recipe.seed)
        outcome = fit_one(job)
        model = StoredModel(
            study=description.study,
            kind=recipe.model,
            recipe=recipe.model_dump(mode="json"),
            data={
                "dataset": description.key,
                "recipe": description.recipe,
                "provenance": description.provenance,
                "subjects": outcome.subjects or description.subjects("train"),
                "validation_subjects": description.subjects("validation"),
                "started_from": job.parent and job.parent.weights_sha256,
                "ancestors": job.parent.lineage() if job.parent else [],
            },
            fitted=outcome.fitted,
            history=outcome.history,
            # Only the training loop uses the job's device, and a model without epochs never entered it.
            device=describe_device(job.device if outcome.history else CPU),
            baselines=list(baselines),
            submodels=[path.relative_to(folder).as_posix() for path in outcome.submodels],
        )
        ranks.once(stored.write_model, folder, model, outcome.arrays)
    ranks.once(_tidy, folder)


def _is_trained(job: Job) -> bool:
    if not (job.folder / stored.FILE_NAME).exists():
        return False
    model = stored.read_model(job.folder)
    # A baseline may be left from a job that diverged, and whose recipe the user has changed since.
    return not model.fault() and model.recipe == job.recipe.model_dump(mode="json")


def _tidy(folder: Path) -> None:
    stored.discard_checkpoints(folder)
    remove_partials(folder)

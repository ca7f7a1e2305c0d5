"""Training a model and its baselines into one folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.files import remove_partials
from headforge.learning import stored
from headforge.learning.loop import CHECKPOINT_FILE, choose_device
from headforge.learning.stored import StoredModel
from headforge.progress import log
from headforge.studies.pose.fields import cameras_of, clips_of
from headforge.studies.pose.train.flow_ridge import train_flow_ridge
from headforge.studies.pose.train.job import Job
from headforge.studies.pose.train.keyframe import train_keyframe
from headforge.studies.pose.train.lenet import train_lenet
from headforge.studies.pose.train.recipe import Training
from headforge.studies.pose.train.steps import train_zero

_TRAINERS = {
    "keyframe": train_keyframe,
    "lenet": train_lenet,
    "flow_ridge": train_flow_ridge,
    "zero": train_zero,
}


def train_model(
    dataset: Dataset, folder: Path, recipe: Training, *, parent: StoredModel | None, device: str
) -> None:
    """Whatever `folder` already has of this same job is kept."""
    job = Job(
        training=clips_of(dataset, "train"),
        validation=clips_of(dataset, "validation"),
        recipe=recipe,
        parent=parent,
        folder=folder,
        device=choose_device(device),
    )
    cameras = len(job.training[0].cameras())
    if parent and len(parent.fitted["camera_names"]) != cameras:
        raise InputError(f"{parent.folder} is not for {cameras} cameras. Train without --from.")
    identity = {"dataset": dataset.description.key, "starting model": parent and parent.weights_sha256}
    stored.claim_folder(folder, identity | {"recipe": recipe.model_dump(mode="json")})

    baselines = recipe.baseline_recipes()
    if parent:
        baselines["from_scratch"] = recipe
        before = parent.model_copy(update={"baselines": []})
        stored.write_model(stored.baseline_folder(folder, "before"), before, parent.arrays())
    for name, own_recipe in baselines.items():
        _train_one(
            replace(job, recipe=own_recipe, parent=None, folder=stored.baseline_folder(folder, name)), []
        )
    _train_one(job, [*baselines, *(["before"] if parent else [])])


def _train_one(job: Job, baselines: list[str]) -> None:
    if not (job.folder / stored.FILE_NAME).exists() or stored.read_model(job.folder).fault():
        log.info("Model %s: %s", job.recipe.model, job.folder)
        torch.manual_seed(job.recipe.seed)
        outcome = _TRAINERS[job.recipe.model](job)
        first = job.training[0]
        description = first.dataset.description
        limits = [np.ptp(clip.poses(), axis=0) for clip in job.training]
        limits += [job.parent.fitted["training_range"]] if job.parent else []
        rig = {
            "camera_names": list(cameras_of(first.group)),
            "size_px": first.size_px,
            "aspects": first.group.setup["aspects"],
        }
        model = StoredModel(
            study="pose",
            kind=job.recipe.model,
            recipe=job.recipe.model_dump(mode="json"),
            data={
                "dataset": description.key,
                "recipe": description.recipe,
                "provenance": description.provenance,
                "subjects": sorted({clip.group.subject for clip in job.training}),
                "started_from": job.parent and job.parent.weights_sha256,
            },
            fitted=outcome.fitted | rig | {"training_range": np.max(limits, 0).tolist()},
            history=outcome.history,
            baselines=baselines,
        )
        stored.write_model(job.folder, model, outcome.arrays)
    (job.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    remove_partials(job.folder)

"""Which function trains each kind of model, and what every model stores of its rig."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.errors import InputError
from headforge.learning.loop import choose_device
from headforge.learning.stored import StoredModel
from headforge.learning.trainer import Outcome, train_with_baselines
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
    training, validation, where = (
        clips_of(dataset, "train"),
        clips_of(dataset, "validation"),
        choose_device(device),
    )
    first = training[0]
    cameras = len(first.cameras())
    if parent and len(parent.fitted["camera_names"]) != cameras:
        raise InputError(f"{parent.folder} is not for {cameras} cameras. Train without --from.")

    def fit_one(own: Training, start: StoredModel | None, home: Path) -> Outcome:
        job = Job(
            training=training, validation=validation, recipe=own, parent=start, folder=home, device=where
        )
        outcome = _TRAINERS[own.model](job)
        limits = [np.ptp(clip.poses(), axis=0) for clip in training]
        limits += [start.fitted["training_range"]] if start else []
        rig = {
            "camera_names": list(cameras_of(first.group)),
            "size_px": first.size_px,
            "aspects": first.group.setup["aspects"],
            "training_range": np.max(limits, 0).tolist(),
        }
        subjects = sorted({clip.group.subject for clip in training})
        return replace(outcome, fitted=outcome.fitted | rig, subjects=subjects)

    train_with_baselines(dataset, folder, recipe, parent, fit_one)

"""Which function trains each kind of model, and what every model stores of its rig."""

from dataclasses import replace

import numpy as np

from headforge.errors import InputError
from headforge.learning.trainer import Job, Outcome, train_with_baselines
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.fields import cameras_of
from headforge.studies.pose.train.anyrig import train_anyrig
from headforge.studies.pose.train.flow_ridge import train_flow_ridge
from headforge.studies.pose.train.job import PoseJob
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


def train_model(job: Job[Training]) -> None:
    if job.recipe.model == "anyrig":
        return train_anyrig(job)
    training, validation = clips_of(job.dataset, "train"), clips_of(job.dataset, "validation")
    first, parent = training[0], job.parent
    cameras = len(first.cameras())
    if parent and len(parent.fitted["camera_names"]) != cameras:
        raise InputError(f"{parent.folder} is not for {cameras} cameras. Train without --from.")

    def fit_one(own: Job[Training]) -> Outcome:
        outcome = _TRAINERS[own.recipe.model](PoseJob(training=training, validation=validation, **vars(own)))
        limits = [np.ptp(clip.poses(), axis=0) for clip in training]
        limits += [own.parent.fitted["training_range"]] if own.parent else []
        rig = {
            "camera_names": list(cameras_of(first.group)),
            "size_px": first.size_px,
            "aspects": first.group.setup["aspects"],
            "training_range": np.max(limits, 0).tolist(),
        }
        return replace(outcome, fitted=outcome.fitted | rig)

    train_with_baselines(job, fit_one)

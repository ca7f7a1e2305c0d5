"""Which function trains each kind of model, and what every model stores of its rig."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.learning.stored import SHIPPED_MODEL, baseline_folder, read_model
from headforge.learning.trainer import Job, Outcome, keep_copy, train_one, train_with_baselines
from headforge.studies.pose.clips import clips_of
from headforge.studies.pose.fields import cameras_of
from headforge.studies.pose.train.anyrig import train_anyrig
from headforge.studies.pose.train.finder import train_finder
from headforge.studies.pose.train.flow_ridge import train_flow_ridge
from headforge.studies.pose.train.job import PoseJob
from headforge.studies.pose.train.keyframe import train_keyframe
from headforge.studies.pose.train.lenet import train_lenet
from headforge.studies.pose.train.recipe import Training
from headforge.studies.pose.train.runs import has_frame_labels
from headforge.studies.pose.train.steps import train_zero

_ONE_RIG_TRAINERS = {
    "keyframe": train_keyframe,
    "lenet": train_lenet,
    "flow_ridge": train_flow_ridge,
    "zero": train_zero,
}


def train_model(job: Job[Training]) -> None:
    """Train the model that the job's recipe names, and its baselines, into the job's folder."""
    if job.recipe.model != "anyrig":
        cameras = len(cameras_of(job.dataset.description.groups[0]))
        if job.parent and len(job.parent.fitted["camera_names"]) != cameras:
            raise InputError(f"{job.parent.folder} is not for {cameras} cameras. Train with --from shipped.")
        train_with_baselines(job, _fit_one_rig)
    elif job.recipe.views:
        train_one(job, train_finder)
    else:
        _train_any_rig(replace(job, parent=job.parent or read_model(Path(SHIPPED_MODEL), "pose")))


def _train_any_rig(job: Job[Training]) -> None:
    """Such a model cannot be learned from one lab's footage, so it has no `from_scratch` baseline."""
    assert job.parent
    is_labelled = all(has_frame_labels(clips_of(job.dataset, split)) for split in ("train", "validation"))
    recipes = job.recipe.baseline_recipes() if is_labelled else {}
    for name, recipe in recipes.items():
        baseline = replace(job, recipe=recipe, parent=None, folder=baseline_folder(job.folder, name))
        train_one(baseline, _fit_one_rig)
    baselines = list(recipes)
    if "intervals" in job.parent.fitted:
        keep_copy(job.parent, baseline_folder(job.folder, "before"))
        baselines.append("before")
    train_one(job, train_anyrig, baselines)


def _fit_one_rig(job: Job[Training]) -> Outcome:
    training = clips_of(job.dataset, "train")
    validation = clips_of(job.dataset, "validation")
    trainer = _ONE_RIG_TRAINERS[job.recipe.model]
    outcome = trainer(PoseJob(training=training, validation=validation, **vars(job)))
    all_poses = (clip.poses() for clip in training)
    labelled = (poses[np.isfinite(poses[:, 0])] for poses in all_poses)
    limits = [np.ptp(poses, axis=0) for poses in labelled if len(poses)]
    if job.parent:
        limits.append(job.parent.fitted["training_range"])
    first = training[0]
    rig = {
        "camera_names": list(cameras_of(first.group)),
        "size_px": first.size_px,
        "aspects": first.group.setup["aspects"],
        "training_range": np.max(limits, 0).tolist(),
    }
    return replace(outcome, fitted=outcome.fitted | rig)

"""What the models that predict a step from frame to frame share, and the simplest of them."""

from typing import Any

import numpy as np

from headforge.learning.intervals import COVERAGE
from headforge.learning.trainer import Outcome
from headforge.measures.frames import relative_pose
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.train.job import PoseJob


def true_steps(clip: Clip) -> np.ndarray:
    poses = clip.poses()
    return relative_pose(poses[1:], poses[:-1])


def step_spread(errors: np.ndarray) -> dict[str, Any]:
    """The 95% half-width of one step, from held-out errors. That of n steps is taken as √n times it."""
    return {"step_half_width": np.quantile(np.abs(errors), COVERAGE, axis=0).tolist()}


def train_zero(job: PoseJob) -> Outcome:
    """The head never moves."""
    return Outcome(arrays={}, fitted=step_spread(np.concatenate(list(map(true_steps, job.pieces()[1])))))

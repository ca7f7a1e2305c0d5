"""The classical baseline: dense optical flow, pooled to 16×12, and ridge regression."""

from collections.abc import Iterator

import cv2
import numpy as np

from headforge.learning.trainer import Outcome
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.train.job import PoseJob
from headforge.studies.pose.train.samples import collect
from headforge.studies.pose.train.steps import step_spread, true_steps

_POOLED_SIZE = (16, 12)
_PENALTIES = np.logspace(-3, 4, 15)


def pooled_flow(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    fields = [flow.calc(first, second, None) for first, second in zip(before, after, strict=True)]
    return np.ravel(
        [cv2.resize(field, _POOLED_SIZE, interpolation=cv2.INTER_AREA) for field in fields]
    ).astype(float)


def train_flow_ridge(job: PoseJob) -> Outcome:
    """The penalty is the best on the validation split."""

    def flows(clip: Clip, images: np.ndarray) -> Iterator[list[np.ndarray]]:
        for before, after, step in zip(images, images[1:], true_steps(clip), strict=False):
            yield [pooled_flow(before, after), step]

    (inputs, steps), (held_inputs, held_steps) = (
        collect(pieces, flows, "Optical flow") for pieces in job.pieces()
    )
    strengths, directions = np.linalg.eigh(inputs.T @ inputs)
    projected = directions.T @ inputs.T @ steps
    candidates = (directions @ (projected / (strengths[:, None] + penalty)) for penalty in _PENALTIES)
    weights = min(candidates, key=lambda candidate: np.square(held_inputs @ candidate - held_steps).sum())
    return Outcome(arrays={"weights": weights}, fitted=step_spread(held_inputs @ weights - held_steps))

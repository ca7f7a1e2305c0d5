"""The baselines as estimators. Each sums the steps from frame to frame."""

import numpy as np
import torch

from headforge.learning.stored import StoredModel
from headforge.measures.frames import matrix_to_pose, pose_to_matrix
from headforge.studies.pose.fields import resize_pictures
from headforge.studies.pose.tracking.estimator import Estimate, Estimator, Images
from headforge.studies.pose.train.flow_ridge import pooled_flow
from headforge.studies.pose.train.lenet import load_lenet, picture_grid


class StepEstimator(Estimator):
    """By itself it is the model that never sees motion."""

    def __init__(self, model: StoredModel) -> None:
        self._fitted = model.fitted
        self._arrays = model.arrays()

    def start(self, images: Images) -> bool:
        self._previous = self.prepare(images)
        self._motion = np.eye(4)
        self._steps = 0
        return True

    def prepare(self, images: Images) -> np.ndarray:
        return resize_pictures(images, tuple(self._fitted["size_px"]))

    def estimate(self, frame: np.ndarray, usable: np.ndarray) -> Estimate:
        self._motion = pose_to_matrix(self._step(self._previous, frame)) @ self._motion
        self._previous = frame
        self._steps += 1
        half_width = np.sqrt(self._steps) * np.array(self._fitted["step_half_width"])
        return Estimate(matrix_to_pose(self._motion), half_width, usable & usable.all())

    def _step(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.zeros(6)


class FlowRidgeEstimator(StepEstimator):
    def _step(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return pooled_flow(before, after) @ self._arrays["weights"]


class LeNetEstimator(StepEstimator):
    def __init__(self, model: StoredModel) -> None:
        super().__init__(model)
        self._picture_px = tuple(model.recipe["picture_px"])
        self._network = load_lenet(model)

    @torch.inference_mode()
    def _step(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        grid = torch.from_numpy(picture_grid(before, after, self._picture_px))
        return self._fitted["least"] + self._network(grid[None].float())[0].numpy() * self._fitted["extent"]


STEP_ESTIMATORS = {"zero": StepEstimator, "flow_ridge": FlowRidgeEstimator, "lenet": LeNetEstimator}

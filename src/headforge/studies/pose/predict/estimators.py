"""Each kind of stored model as an estimator: a first frame, then a pose for each frame after it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch

from headforge.geometry.camera import Camera
from headforge.learning.intervals import half_widths
from headforge.learning.networks import load_weights
from headforge.learning.stored import StoredModel
from headforge.measures.frames import matrix_to_pose, pose_to_matrix
from headforge.studies.pose.tracking.aligner import Aligner
from headforge.studies.pose.tracking.bumps import FixedEdges
from headforge.studies.pose.tracking.pictures import Texture
from headforge.studies.pose.tracking.view import RigView
from headforge.studies.pose.train.flow_ridge import pooled_flow
from headforge.studies.pose.train.keyframe import uncertainty_cues, view_for
from headforge.studies.pose.train.lenet import LeNet, picture_grid
from headforge.studies.pose.train.trust_net import TrustNet


class Estimate(NamedTuple):
    pose: np.ndarray
    half_width: np.ndarray
    seeing: np.ndarray  # whether each camera found the face


class Estimator(ABC):
    network: torch.nn.Module | None = None

    @abstractmethod
    def start(self, images: np.ndarray) -> None:
        """Take `images` as the frame that poses are relative to."""

    @abstractmethod
    def rewind(self) -> None:
        """Go back to just after `start`, keeping what was learned since."""

    @abstractmethod
    def estimate(self, frame: Any, usable: np.ndarray) -> Estimate:
        """The pose in a frame that went through `prepare`, from its `usable` cameras."""

    def prepare(self, images: np.ndarray) -> Any:
        """The work on a frame that needs no other frame, and so may run ahead on another thread."""
        return images

    def resemblance(self, images: np.ndarray) -> np.ndarray:
        """How like the training rig's each picture is, up to 1, where the model can tell."""
        return np.ones(len(images))

    def are_in_place(self, images: np.ndarray) -> np.ndarray:
        """Whether each camera still sees the rig as at the `start`, where the model can tell."""
        return np.ones(len(images), bool)


class KeyframeEstimator(Estimator):
    network: TrustNet

    def __init__(self, model: StoredModel, cameras: list[Camera] | None) -> None:
        arrays, fitted = model.arrays(), model.fitted
        self.network = TrustNet(model.recipe["channels"])
        load_weights(self.network, arrays)
        stated = [Camera.from_dict(camera) for camera in fitted["stated_cameras"]]
        self._view = view_for(RigView.from_stored(fitted["cameras"], arrays), stated, cameras)
        self._intervals = np.array(fitted["intervals"])

    def start(self, images: np.ndarray) -> None:
        self._aligner = Aligner(self._view, images, self.network.trust)
        self._fixed_edges = FixedEdges(self._view.landmarks, images)

    def rewind(self) -> None:
        self._aligner.rewind()

    def prepare(self, images: np.ndarray) -> Texture:
        return self._view.texture_of(images)

    def estimate(self, frame: Texture, usable: np.ndarray) -> Estimate:
        alignment = self._aligner.align(frame, usable)
        half_width = half_widths(self._intervals, uncertainty_cues(alignment))
        return Estimate(matrix_to_pose(alignment.motion), half_width, alignment.seeing)

    def resemblance(self, images: np.ndarray) -> np.ndarray:
        return self._view.resemblance(images)

    def are_in_place(self, images: np.ndarray) -> np.ndarray:
        return self._fixed_edges.are_in_place(images)


class StepEstimator(Estimator):
    """Sums the steps from frame to frame. By itself it is the model that never sees motion."""

    def __init__(self, model: StoredModel, _cameras: list[Camera] | None) -> None:
        self._model, self._arrays = model, model.arrays()

    def start(self, images: np.ndarray) -> None:
        self._first = images
        self.rewind()

    def rewind(self) -> None:
        self._previous, self._motion, self._steps = self._first, np.eye(4), 0

    def estimate(self, frame: np.ndarray, usable: np.ndarray) -> Estimate:
        self._motion = pose_to_matrix(self._step(self._previous, frame)) @ self._motion
        self._previous, self._steps = frame, self._steps + 1
        half_width = np.sqrt(self._steps) * np.array(self._model.fitted["step_half_width"])
        return Estimate(matrix_to_pose(self._motion), half_width, usable & usable.all())

    def _step(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.zeros(6)


class FlowRidgeEstimator(StepEstimator):
    def _step(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return pooled_flow(before, after) @ self._arrays["weights"]


class LeNetEstimator(StepEstimator):
    network: LeNet

    def __init__(self, model: StoredModel, cameras: list[Camera] | None) -> None:
        super().__init__(model, cameras)
        self._picture_px = tuple(model.recipe["picture_px"])
        self.network = LeNet(len(model.fitted["camera_names"]), self._picture_px)
        load_weights(self.network, self._arrays)

    @torch.inference_mode()
    def _step(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        grid = torch.from_numpy(picture_grid(before, after, self._picture_px))
        return (
            self._model.fitted["least"]
            + self.network(grid[None].float())[0].numpy() * self._model.fitted["extent"]
        )


def load_estimator(model: StoredModel, cameras: list[Camera] | None = None) -> Estimator:
    kinds: dict[str, type[KeyframeEstimator | StepEstimator]] = {
        "keyframe": KeyframeEstimator,
        "lenet": LeNetEstimator,
        "flow_ridge": FlowRidgeEstimator,
        "zero": StepEstimator,
    }
    return kinds[model.kind](model, cameras)

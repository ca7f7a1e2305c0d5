"""The `anyrig` model: alignment through views that are found in the footage itself."""

from typing import NamedTuple

import numpy as np

from headforge.formats.calibration import Calibration
from headforge.learning.intervals import NORMAL_QUANTILE
from headforge.measures.frames import adjoint, matrix_to_pose
from headforge.studies.pose.tracking.aligner import Aligner, Alignment
from headforge.studies.pose.tracking.background import Background
from headforge.studies.pose.tracking.estimator import (
    Estimate,
    Estimator,
    Images,
    Prepared,
    Tracing,
    align_steadily,
    watch_backgrounds,
)
from headforge.studies.pose.tracking.found_model import FoundModel
from headforge.studies.pose.tracking.found_view import FoundView, find_view
from headforge.studies.pose.tracking.uncertainty import found_covariances, rig_covariance


class Frame(NamedTuple):
    images: Images
    prepared: Prepared


class FoundEstimator(Estimator):
    """Tracks with any cameras.

    Parameters
    ----------
    model
        Its networks and intervals.
    calibration
        Of the cameras at the size that they film at. None guesses their lenses.
    masks
        Boolean images that replace the finder's own idea of what to track.
    """

    rehearsed_frames = 32

    def __init__(
        self, model: FoundModel, calibration: Calibration | None, masks: Images | None = None
    ) -> None:
        self._model = model
        self._given = calibration
        self._masks = masks

    def start(self, images: Images) -> bool:
        self.calibration = self._model.calibration_for(self._given, [image.shape[::-1] for image in images])
        found = find_view(self._model.finder, images, self.calibration, self._masks)
        if found is not None:
            self.start_with(found, images)
        return found is not None

    def start_with(self, found: FoundView, images: Images) -> None:
        self.found = found
        self.aligner = Aligner(found.view, found.cut(images), self._model.trust)
        self._backgrounds = [
            Background(found.rig.cameras[index], images[index], is_fixed)
            for index, is_fixed in zip(found.used, found.backgrounds, strict=True)
        ]
        self.frame_name = "rig" if self.calibration.placed else "head"
        self.is_nominal = (
            not (self.calibration.has_extrinsics and self.calibration.is_metric) or len(found.used) == 1
        )
        self._to_output = found.rig.to_calibration if self.calibration.placed else np.eye(4)

    def prepare(self, images: Images) -> Frame:
        found = self.found
        motions = watch_backgrounds(self._backgrounds, [images[index] for index in found.used])
        return Frame(images, Prepared(found.view.texture_of(found.cut(images)), motions))

    def rehearse(self, frames: list[tuple[Frame, np.ndarray]]) -> None:
        for frame, usable in frames:
            align_steadily(self.aligner, frame.prepared, usable[self.found.used])
        self.aligner.rewind()

    def estimate(self, frame: Frame, usable: np.ndarray) -> Estimate:
        found = self.found
        alignment, bumped = align_steadily(self.aligner, frame.prepared, usable[found.used])
        seeing = np.zeros(len(usable), bool)
        seeing[found.used] = alignment.seeing
        motion = alignment.motion
        self.cues, self.rig_variance = self._variances(alignment, seeing)
        half_width = np.sqrt(
            self.cues @ self._model.interval_factors + NORMAL_QUANTILE**2 * self.rig_variance
        )
        pose = matrix_to_pose(self._to_output @ motion @ np.linalg.inv(self._to_output))
        tracing = Tracing(alignment, found.rig.cameras, found.used, motion)
        return Estimate(pose, half_width, seeing, bumped, matrix_to_pose(motion), tracing)

    def _variances(self, alignment: Alignment, seeing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions_mm = np.array([self.found.rig.cameras[index].position_mm for index in self.found.used])
        systematic = rig_covariance(
            alignment.motion,
            positions_mm,
            has_scale=not self.is_nominal,
            has_frame=self.calibration.placed,
            has_lens=self.calibration.known != "nothing",
        )
        to_output = adjoint(self._to_output)
        covariances = np.array([*found_covariances(alignment), systematic])
        variances = np.einsum("ij,cjk,ik->ic", to_output, covariances, to_output)
        return variances[:, :-1], variances[:, -1]

"""The `keyframe` model: alignment through the view that it learned of its own rig."""

from dataclasses import replace

import cv2
import numpy as np

from headforge.geometry.camera import Camera
from headforge.learning.intervals import half_widths
from headforge.learning.stored import StoredModel
from headforge.measures.frames import matrix_to_pose
from headforge.studies.pose.fields import resize_pictures
from headforge.studies.pose.tracking.aligner import Aligner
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
from headforge.studies.pose.tracking.networks import CellTrust
from headforge.studies.pose.tracking.surveyed_view import SurveyedView
from headforge.studies.pose.tracking.uncertainty import surveyed_cues
from headforge.studies.pose.tracking.window import Window


class SurveyedEstimator(Estimator):
    """`cameras` replace the model's calibration, and `masks` where it expects skin."""

    rehearsed_frames = 15

    def __init__(self, model: StoredModel, cameras: list[Camera] | None, masks: Images | None = None) -> None:
        arrays = model.arrays()
        self._trust = CellTrust(arrays)
        self._intervals = np.array(model.fitted["intervals"])
        self._size_px = tuple(model.fitted["size_px"])
        stated = [Camera.from_dict(camera) for camera in model.fitted["stated_cameras"]]
        self.survey = SurveyedView.from_stored(model.fitted["cameras"], arrays).recalibrated(stated, cameras)
        if masks:
            undistorted = list(map(_undistorted_mask, self.survey.cameras, masks, strict=True))
            self.survey = replace(self.survey, mask=np.array(undistorted))

    def start(self, images: Images) -> bool:
        resized = resize_pictures(images, self._size_px)
        self._aligner = Aligner(self.survey.view, resized, self._trust)
        self._backgrounds = list(
            map(Background, self.survey.cameras, resized, self.survey.backgrounds(), strict=True)
        )
        self._cameras = [
            camera.resized(image.shape[::-1])
            for camera, image in zip(self.survey.cameras, images, strict=True)
        ]
        return True

    def prepare(self, images: Images) -> Prepared:
        resized = resize_pictures(images, self._size_px)
        return Prepared(
            self.survey.view.texture_of(resized), watch_backgrounds(self._backgrounds, list(resized))
        )

    def rehearse(self, frames: list[tuple[Prepared, np.ndarray]]) -> None:
        for frame, usable in frames:
            align_steadily(self._aligner, frame, usable)
        self._aligner.rewind()

    def estimate(self, frame: Prepared, usable: np.ndarray) -> Estimate:
        alignment, bumped = align_steadily(self._aligner, frame, usable)
        half_width = half_widths(self._intervals, surveyed_cues(alignment))
        tracing = Tracing(alignment, self._cameras, list(range(len(usable))), alignment.motion)
        return Estimate(
            matrix_to_pose(alignment.motion), half_width, alignment.seeing, bumped, tracing=tracing
        )


def _undistorted_mask(camera: Camera, mask: np.ndarray) -> np.ndarray:
    resized = cv2.resize(mask.astype(np.float32), camera.size_px, interpolation=cv2.INTER_AREA)
    return Window(camera, np.zeros(2), camera.size_px, 1).cut(resized) > 0.5

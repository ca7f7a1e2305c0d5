"""The `anyrig` model: alignment through views that are found in the footage itself."""

from contextlib import suppress

import numpy as np

from headforge.formats.calibration import Calibration
from headforge.measures.frames import adjoint, matrix_to_pose
from headforge.studies.pose.tracking.background import STEADY, Background
from headforge.studies.pose.tracking.estimator import Estimate, Estimator, Images, Tracing
from headforge.studies.pose.tracking.found_model import FoundModel
from headforge.studies.pose.tracking.found_view import find_view
from headforge.studies.pose.tracking.key_view import FARTHEST, Frame, KeyView, Origin
from headforge.studies.pose.tracking.sightings import RigMismatchError
from headforge.studies.pose.tracking.uncertainty import camera_spreads, rig_covariance

_RECALIBRATIONS = 2
_MOST_KEYFRAMES = 32
_PAUSE_FRAMES = 10  # after a new keyframe could not be made


class FoundEstimator(Estimator):
    """Tracks with any cameras. A head that moves far gets more keyframes, and returns to the earlier ones.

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
        self._pause = 0

    def start(self, images: Images) -> bool:
        self.calibration = self._model.calibration_for(self._given, [image.shape[::-1] for image in images])
        found = find_view(self._model.finder, images, self.calibration, self._masks)
        if found is None:
            return False
        self.first = KeyView(found, images, self._model.trust, None)
        self._keys = [self.first]
        self._key = self.first
        self._backgrounds = {
            index: Background(found.rig.cameras[index], images[index], is_fixed)
            for index, is_fixed in zip(found.used, found.backgrounds, strict=True)
        }
        self.frame_name = "rig" if self.calibration.placed else "head"
        has_baseline = self.calibration.has_extrinsics and len(found.used) > 1
        self.is_nominal = not (has_baseline and self.calibration.is_metric)
        self.to_output = found.rig.to_calibration if self.calibration.placed else np.eye(4)
        self._from_output = np.linalg.inv(self.to_output)
        self._adjoint = adjoint(self.to_output)
        return True

    def prepare(self, images: Images) -> Frame:
        motions = [STEADY] * len(images)
        for index, background in self._backgrounds.items():
            motions[index] = background.measure(images[index])
        key = self._key  # the thread that estimates may change it
        return Frame(images, motions, key, key.texture_of(images))

    def rehearse(self, frames: list[tuple[Frame, np.ndarray]]) -> None:
        if not self.calibration.has_extrinsics and len(self.first.found.used) > 1:
            for _ in range(_RECALIBRATIONS):
                self.first.recalibrate(self.first.rehearse(frames), camera_spreads(self.calibration))
        self.first.rehearse(frames)

    def estimate(self, frame: Frame, usable: np.ndarray) -> Estimate:
        key = self._key
        alignment, bumped = key.align(frame, usable)
        seeing = np.zeros(len(usable), bool)
        seeing[key.found.used] = alignment.seeing
        motion, covariances = key.total(alignment)
        if alignment.seeing.all() and not bumped:
            self._choose_keyframe(frame, motion, covariances)

        covariances = np.array([*covariances, self._rig_covariance(motion)])
        cues = np.einsum("ij,cjk,ik->ic", self._adjoint, covariances, self._adjoint)
        return Estimate(
            pose=matrix_to_pose(self.to_output @ motion @ self._from_output),
            half_width=np.sqrt(cues @ self._model.interval_factors),
            seeing=seeing,
            bumped=bumped,
            is_out_of_range=key.distance_to(motion) > FARTHEST,
            tracing=Tracing(alignment, key.found.rig.cameras, key.found.used, key.from_first @ motion),
            cues=cues,
        )

    def _rig_covariance(self, motion: np.ndarray) -> np.ndarray:
        found = self.first.found
        return rig_covariance(
            motion,
            np.array([found.rig.cameras[index].position_mm for index in found.used]),
            has_scale=not self.is_nominal,
            has_frame=self.calibration.placed,
            has_lens=self.calibration.known != "nothing",
        )

    def _choose_keyframe(self, frame: Frame, motion: np.ndarray, covariances: np.ndarray) -> None:
        """For the next frame: the earliest that is within reach, since each adds to the error."""
        self._pause -= 1
        for key in self._keys:
            if key.distance_to(motion) < (1 if key is self._key else 0.8):
                break
        else:
            key = min(self._keys, key=lambda one: one.distance_to(motion))
            if key.distance_to(motion) >= 1 and self._pause <= 0 and len(self._keys) < _MOST_KEYFRAMES:
                key = self._new_keyframe(frame, motion, covariances) or key
        if key is not self._key:
            key.aligner.rewind(key.own_motion(motion))
            self._key = key

    def _new_keyframe(self, frame: Frame, motion: np.ndarray, covariances: np.ndarray) -> KeyView | None:
        calibration = Calibration(self.first.found.rig.cameras, "stereo")
        found = None
        with suppress(RigMismatchError):
            found = find_view(self._model.finder, frame.images, calibration, self._masks)
        if found is None or not set(found.used) >= set(self.first.found.used):
            self._pause = _PAUSE_FRAMES
            return None
        rotations = np.array([camera.rotation for camera in frame.camera_motions])
        origin = Origin(found.rig.to_calibration, motion, covariances, rotations)
        self._keys.append(KeyView(found, frame.images, self._model.trust, origin))
        return self._keys[-1]

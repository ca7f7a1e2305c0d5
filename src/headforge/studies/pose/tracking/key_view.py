"""One keyframe of the `anyrig` model: the view that was found in it, and where the head then was."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headforge.measures.frames import adjoint, rigid_matrix, rotation_angle_deg, transform_points
from headforge.studies.pose.tracking.aligner import Aligner, Alignment, Trust
from headforge.studies.pose.tracking.background import CameraMotion
from headforge.studies.pose.tracking.bundle import (
    camera_equations,
    corrected_camera,
    corrected_view,
    relief_equations,
    solve_corrections,
)
from headforge.studies.pose.tracking.estimator import Images, Prepared, align_steadily
from headforge.studies.pose.tracking.found_view import FoundView
from headforge.studies.pose.tracking.networks import PLACE_CENTRE_MM
from headforge.studies.pose.tracking.pictures import Texture
from headforge.studies.pose.tracking.uncertainty import found_covariances

FACE_PIVOT = rigid_matrix(np.eye(3), PLACE_CENTRE_MM)
_FEWEST_ADJUSTED_FRAMES = 4
# A keyframe serves until the head has rotated, or the face has moved, by about this much.
_REACH_DEG = 10.0
_REACH_MM = 20.0
FARTHEST = 1.5  # times that: beyond it an alignment is not to be relied on


class Frame(NamedTuple):
    """A frame, with the work on it that needs no pose."""

    images: Images
    camera_motions: list[CameraMotion]  # of every camera, since the first frame
    key: KeyView  # through which `texture` was taken
    texture: Texture


class Origin(NamedTuple):
    """A keyframe as the first one knows it. All is in the first one's head frame."""

    to_first: np.ndarray  # 4×4, from its own head frame
    motion: np.ndarray  # 4×4, of the head
    covariances: np.ndarray | float  # of that motion, as `found_covariances` gives them
    camera_rotations: np.ndarray


class KeyView:
    """Aligns frames with the keyframe `images`, in which `found` was found."""

    def __init__(self, found: FoundView, images: Images, trust: Trust | None, origin: Origin | None) -> None:
        self.found = found
        self.origin = origin or Origin(np.eye(4), np.eye(4), 0.0, np.zeros((len(images), 3)))
        self.from_first = np.linalg.inv(self.origin.to_first)
        self._before_key = np.linalg.inv(self.origin.motion) @ self.origin.to_first
        self._adjoint = adjoint(self.origin.to_first)
        self._trust = trust
        self._key_images = found.cut(images)
        self.aligner = Aligner(found.view, self._key_images, trust)

    def texture_of(self, images: Images) -> Texture:
        """From every camera's image."""
        return self.found.view.texture_of(self.found.cut(images))

    def align(self, frame: Frame, usable: np.ndarray) -> tuple[Alignment, bool]:
        """As `align_steadily`. `usable` has an entry for every camera."""
        used = self.found.used
        texture = frame.texture if frame.key is self else self.texture_of(frame.images)
        motions = [
            CameraMotion(motion.rotation - rotation, motion.bumped)
            for motion, rotation in zip(frame.camera_motions, self.origin.camera_rotations, strict=True)
        ]
        return align_steadily(self.aligner, Prepared(texture, [motions[i] for i in used]), usable[used])

    def rehearse(self, frames: Sequence[tuple[Frame, np.ndarray]]) -> list[Alignment]:
        """Learn the face's relief from these frames and their `usable` cameras, then go back to the start.

        Returns the alignments of the frames that every camera followed.
        """
        alignments = [self.align(*frame)[0] for frame in frames]
        followed = [one for one in alignments if one.seeing.all() and _distance(one.motion) < FARTHEST]
        if len(followed) >= _FEWEST_ADJUSTED_FRAMES:
            matrix, vector = relief_equations(followed, self.aligner.prior)
            mean = followed[-1].relief.mean + np.linalg.solve(matrix, vector)
            self.aligner.relief = replace(self.aligner.relief, mean=mean, information=matrix)
        self.aligner.rewind()
        return followed

    def recalibrate(self, alignments: Sequence[Alignment], spreads: np.ndarray) -> None:
        """Move the cameras until they agree on these frames, under a prior with 7 standard deviations."""
        if len(alignments) < _FEWEST_ADJUSTED_FRAMES:
            return
        found = self.found
        equations = camera_equations(found.view, alignments, self.aligner.prior, FACE_PIVOT)
        corrections = solve_corrections(equations, spreads)
        cameras = list(found.rig.cameras)
        for index, correction in zip(found.used, corrections, strict=True):
            cameras[index] = corrected_camera(cameras[index], correction, FACE_PIVOT)
        view = corrected_view(found.view, corrections, FACE_PIVOT)
        self.found = replace(found, rig=replace(found.rig, cameras=cameras), view=view)
        self.aligner = Aligner(view, self._key_images, self._trust)

    def total(self, alignment: Alignment) -> tuple[np.ndarray, np.ndarray]:
        """The 4×4 motion since the first frame, and its covariances, in the first keyframe's head frame."""
        motion = self.origin.to_first @ alignment.motion @ self.from_first @ self.origin.motion
        covariances = self._adjoint @ found_covariances(alignment) @ self._adjoint.T
        return motion, covariances + self.origin.covariances

    def own_motion(self, total: np.ndarray) -> np.ndarray:
        """The motion since this keyframe, in its own head frame, from what `total` returns."""
        return self.from_first @ total @ self._before_key

    def distance_to(self, total: np.ndarray) -> float:
        """How far the head is from this keyframe after that motion. At 1 it needs another."""
        return _distance(self.own_motion(total))


def _distance(motion: np.ndarray) -> float:
    shift_mm = np.linalg.norm(transform_points(motion, PLACE_CENTRE_MM) - PLACE_CENTRE_MM)
    return float(np.hypot(rotation_angle_deg(motion) / _REACH_DEG, shift_mm / _REACH_MM))

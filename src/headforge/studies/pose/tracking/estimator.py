"""What every kind of model does for the tracker, and what those that align to a keyframe share."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from headforge.geometry.camera import Camera
from headforge.studies.pose.tracking.aligner import Aligner, Alignment
from headforge.studies.pose.tracking.background import Background, CameraMotion
from headforge.studies.pose.tracking.pictures import Texture

Images = list[np.ndarray]  # one for each camera: 8-bit grey, as filmed


class Tracing(NamedTuple):
    """What a pose rests on, for drawing."""

    alignment: Alignment
    cameras: list[Camera]  # as they film, in the frame that the alignment is in
    camera_indices: list[int]  # of each of the alignment's cameras, among those
    head_motion: np.ndarray  # 4×4, from the head frame to where the head now is


class Estimate(NamedTuple):
    pose: np.ndarray
    half_width: np.ndarray
    seeing: np.ndarray  # whether each camera found the face
    bumped: bool = False  # whether the pose comes from a camera that was bumped
    is_out_of_range: bool | None = None  # None leaves that to the model's training range
    tracing: Tracing | None = None
    cues: np.ndarray | None = None  # (6, cue): the variances that `half_width` is mixed from


class Estimator(ABC):
    """A first frame, then a pose for each frame after it."""

    frame_name = "rig"  # of the frame that poses are in
    is_nominal = False  # whether millimetres rest on the head being of average size

    @abstractmethod
    def start(self, images: Images) -> bool:
        """Take `images` as the frame that poses are relative to. Returns False if they show no head."""

    @abstractmethod
    def prepare(self, images: Images) -> Any:
        """The work on a frame that needs no pose, and so may run ahead on another thread, in order."""

    @abstractmethod
    def estimate(self, frame: Any, usable: np.ndarray) -> Estimate:
        """The pose in a frame that went through `prepare`, from its `usable` cameras."""

    rehearsed_frames = 0

    def rehearse(self, frames: list[tuple[Any, np.ndarray]]) -> None:  # noqa: B027 (most have nothing to learn)
        """Learn from a recording's next `rehearsed_frames`, as `estimate` takes them, before they come."""


class Prepared(NamedTuple):
    texture: Texture
    camera_motions: list[CameraMotion]

    @property
    def rotations(self) -> np.ndarray:
        return np.array([motion.rotation for motion in self.camera_motions])


def watch_backgrounds(backgrounds: list[Background], images: Images) -> list[CameraMotion]:
    """Each camera's own motion."""
    return [background.measure(image) for background, image in zip(backgrounds, images, strict=True)]


def align_steadily(aligner: Aligner, frame: Prepared, usable: np.ndarray) -> tuple[Alignment, bool]:
    """Align a frame with the cameras' vibration cancelled, and say whether a bumped camera had to be used.

    A bump also shifts a camera, which its background hardly shows. So it is used only if no other is left,
    and only if its rotation could be measured.
    """
    is_steady = usable & [not motion.bumped for motion in frame.camera_motions]
    if is_steady.any():
        return aligner.align(frame.texture, is_steady, frame.rotations), False
    return aligner.align(frame.texture, usable & frame.rotations.any(1), frame.rotations), True

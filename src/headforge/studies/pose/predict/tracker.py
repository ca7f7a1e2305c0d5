"""The frame-by-frame tracker, and the flags that keep a fault from passing as stillness."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from headforge.errors import InputError
from headforge.formats.footage import GreyBytes
from headforge.geometry.camera import Camera
from headforge.jobs.threads import one_library_thread, read_ahead
from headforge.learning.stored import StoredModel, read_model
from headforge.studies.pose.fields import blank_pictures, resize_pictures
from headforge.studies.pose.predict.estimators import load_estimator
from headforge.studies.pose.tracking.stream import rehearsed

Pictures = Sequence[np.ndarray | None]
_RANGE_MARGIN = 1.25
_LEAST_RESEMBLANCE = 0.3
_WAY_FORWARD = (
    "Film a head whose motion is known, read it in with `headforge pose import`, and fine-tune with "
    "`headforge train DATASET --from MODEL`; or render this rig and train on that."
)


class Flag(StrEnum):
    OK = "ok"
    OUT_OF_RANGE = "out_of_range"  # beyond the motion seen in training
    CAMERA_LOST = "camera_lost"  # the pose comes from the other cameras
    LOST = "lost"  # no camera finds the face; this and the next two have no pose
    DROPPED = "dropped"
    REPEATED = "repeated"  # a camera sent the same picture again


@dataclass(frozen=True)
class Tracked:
    pose: np.ndarray  # POSE_COLUMNS, relative to the first usable frame; NaN if there is none
    half_width: np.ndarray  # of each value's 95% interval
    flag: Flag


class _Frame(NamedTuple):
    images: np.ndarray
    filmed_shapes: list[tuple[int, ...]]
    blank: np.ndarray
    prepared: Any


class Tracker:
    """Head pose from one picture per camera, in the order of `camera_names`.

    `cameras` replaces the model's calibration. `any_rig` accepts footage that looks like another
    rig's. `trust_repeats` is for noiseless renders, in which a still head gives identical pictures.
    """

    def __init__(
        self,
        model: str | Path | StoredModel,
        *,
        cameras: list[Camera] | None = None,
        any_rig: bool = False,
        trust_repeats: bool = False,
    ) -> None:
        self._model = model if isinstance(model, StoredModel) else read_model(Path(model), "pose")
        fitted = self._model.fitted
        self.camera_names: list[str] = fitted["camera_names"]
        self._any_rig, self._trust_repeats = any_rig, trust_repeats
        self._estimator = load_estimator(self._model, cameras)
        self._limit = _RANGE_MARGIN * np.array(fitted["training_range"])
        self._to_grey = [GreyBytes() for _ in self.camera_names]
        self._previous: np.ndarray | None = None
        self._started = self._referenced = False

    def track(self, pictures: Pictures) -> Tracked:
        """The next frame, in any size, colour or grey, 8 or 16 bit. None is a dropped picture."""
        return self._follow(self._prepare(pictures))

    def track_recording(self, frames: Iterable[Pictures]) -> Iterator[Tracked]:
        """`track` for a whole recording, on a new tracker. It reads ahead, on a second core."""
        return rehearsed(self._follow, self._rewind, read_ahead(map(self._prepare, frames)))

    def _prepare(self, pictures: Pictures) -> _Frame | None:
        if len(pictures) != len(self.camera_names):
            names = ", ".join(self.camera_names)
            raise InputError(f"{self._model.folder} takes the cameras {names}, not {len(pictures)}.")
        present = [picture for picture in pictures if picture is not None]
        if len(present) < len(pictures):
            return None
        grey = [to_grey(picture) for to_grey, picture in zip(self._to_grey, present, strict=True)]
        images = resize_pictures(grey, tuple(self._model.fitted["size_px"]))
        shapes = [picture.shape for picture in grey]
        return _Frame(images, shapes, blank_pictures(images), self._estimator.prepare(images))

    def _follow(self, frame: _Frame | None) -> Tracked:
        if frame is None:
            return _unknown(Flag.DROPPED)
        previous, self._previous = self._previous, frame.images
        if not self._referenced:
            return self._reference(frame)
        if not self._trust_repeats and ((frame.images == previous).all((1, 2)) & ~frame.blank).any():
            return _unknown(Flag.REPEATED)
        usable = ~frame.blank & self._estimator.are_in_place(frame.images)
        with one_library_thread():
            pose, half_width, seeing = self._estimator.estimate(frame.prepared, usable)
        if not seeing.any():
            return _unknown(Flag.LOST)
        in_range = Flag.OK if (np.abs(pose) <= self._limit).all() else Flag.OUT_OF_RANGE
        return Tracked(pose, half_width, in_range if seeing.all() else Flag.CAMERA_LOST)

    def _rewind(self) -> None:
        if self._started:
            self._estimator.rewind()
        self._referenced = False

    def _reference(self, frame: _Frame) -> Tracked:
        if frame.blank.any():
            return _unknown(Flag.LOST)
        if not self._started:
            if not self._any_rig:
                self._check_rig(frame.images, frame.filmed_shapes)
            with one_library_thread():
                self._estimator.start(frame.images)
        self._started = self._referenced = True
        return Tracked(np.zeros(6), np.zeros(6), Flag.OK)

    def _check_rig(self, images: np.ndarray, as_filmed: list[tuple[int, ...]]) -> None:
        for name, (height, width), aspect in zip(
            self.camera_names, as_filmed, self._model.fitted["aspects"], strict=True
        ):
            if abs(width / height / aspect - 1) > 0.02:
                raise InputError(
                    f"The pictures of {name} are {width}×{height}, but {self._model.folder} was trained on "
                    f"a shape of {aspect:.2f} to 1. {_WAY_FORWARD}"
                )
        if (resemblance := self._estimator.resemblance(images)).min() < _LEAST_RESEMBLANCE:
            if self._estimator.resemblance(images[::-1]).min() >= _LEAST_RESEMBLANCE:
                raise InputError(
                    f"The cameras look swapped. Give them in the order {', '.join(self.camera_names)}."
                )
            raise InputError(
                f"The coil's edges in {self.camera_names[resemblance.argmin()]} are not where "
                f"{self._model.folder} "
                "learned them, so this footage is from another rig. "
                f"{_WAY_FORWARD} --any-rig tracks it as it is."
            )


def _unknown(flag: Flag) -> Tracked:
    return Tracked(np.full(6, np.nan), np.full(6, np.nan), flag)

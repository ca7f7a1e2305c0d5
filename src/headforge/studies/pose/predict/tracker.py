"""The frame-by-frame tracker, and the flags that keep a fault from passing as stillness."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, as_path
from headforge.formats.calibration import Calibration, read_calibration
from headforge.formats.footage import GreyBytes
from headforge.geometry.camera import Camera
from headforge.jobs.threads import one_library_thread, read_ahead
from headforge.learning.stored import SHIPPED_MODEL, StoredModel, read_model
from headforge.studies.pose.fields import MAX_CAMERAS, blank_pictures
from headforge.studies.pose.predict.estimators import choose_model, load_estimator
from headforge.studies.pose.predict.masks import fit_masks
from headforge.studies.pose.tracking.estimator import Estimator, Images, Tracing

Pictures = Sequence[np.ndarray | None]
_RANGE_MARGIN = 1.25
# A search for the head takes up to a second. After a failure, so many frames pass before the next.
_SEARCH_PAUSES = (1, 2, 4, 8, 15, 30, 60, 120)


class Flag(StrEnum):
    OK = "ok"
    OUT_OF_RANGE = "out_of_range"  # too far from a keyframe, or beyond the motion seen in training
    CAMERA_LOST = "camera_lost"  # a camera is covered, was bumped, or does not find the face
    LOST = "lost"  # no camera finds the face; this and the next two have no pose
    DROPPED = "dropped"
    REPEATED = "repeated"  # a camera sent the same image again


class HeadNotFoundError(InputError):
    """A recording shows no head."""


@dataclass(frozen=True)
class Tracked:
    pose: np.ndarray  # POSE_COLUMNS, relative to the first usable frame; NaN if there is none
    half_width: np.ndarray  # of each value's 95% interval
    flag: Flag
    tracing: Tracing | None = field(default=None, repr=False)  # what the pose rests on


class _Frame(NamedTuple):
    prepared: Any
    usable: np.ndarray  # which cameras are not blank


class Tracker:
    """Head pose from one image for each camera, frame by frame.

    Parameters
    ----------
    model
        A model's folder. The shipped one takes any rig.
    calibration
        An OpenCV file, or what `formats.calibration` read from one. It replaces a model's own cameras.
    cameras
        In place of `calibration`: cameras that are placed in the rig's frame.
    masks
        An image for each camera, white where it is to be tracked, in place of the model's own mask.
    any_rig
        Whether a model of one rig hands footage from another to the shipped model, or refuses it.
    check_rig
        False makes a model of one rig track whatever it is given, as scoring it must.
    trust_repeats
        For noiseless renders, in which a still head gives identical images.
    """

    def __init__(
        self,
        model: PathLike | StoredModel = SHIPPED_MODEL,
        *,
        calibration: PathLike | Calibration | None = None,
        cameras: list[Camera] | None = None,
        masks: Sequence[np.ndarray] | None = None,
        any_rig: bool = False,
        check_rig: bool = True,
        trust_repeats: bool = False,
    ) -> None:
        self.model = model if isinstance(model, StoredModel) else read_model(as_path(model), "pose")
        self.camera_names: list[str] = self.model.fitted.get("camera_names", [])
        self._calibration = Calibration(cameras, "all") if cameras else calibration
        self._masks = masks
        self._any_rig = any_rig
        self._check_rig = check_rig
        self._trust_repeats = trust_repeats
        self._to_grey: list[GreyBytes] = []
        self._estimator: Estimator | None = None
        self._started = False
        self._failed_searches = 0
        self._pause = 0

    @property
    def frame_name(self) -> str:
        """Once a frame has a pose: `rig` if poses are in the calibration's frame, or else `head`."""
        assert self._estimator
        return self._estimator.frame_name

    @property
    def is_nominal(self) -> bool:
        """Once a frame has a pose: whether its millimetres rest on the head being of average size."""
        assert self._estimator
        return self._estimator.is_nominal

    def track(self, pictures: Pictures) -> Tracked:
        """The next frame, in any size, colour or grey, 8 or 16 bit. None is a dropped image."""
        if not self._started:
            return self._try_to_start(self._as_grey(pictures))
        return self._follow(self._prepare(pictures))

    def track_recording(self, frames: Iterable[Pictures]) -> Iterator[Tracked]:
        """`track` for a whole recording, on a new tracker.

        It reads ahead on a second core, and learns the face's shape from the opening before it tracks that.
        Raises `HeadNotFoundError` if the first 240 frames show no head.
        """
        frames = iter(frames)
        for pictures in frames:
            yield self.track(pictures)
            if self._started or self._failed_searches > len(_SEARCH_PAUSES):
                break
        if not self._started:
            if self._failed_searches:
                raise HeadNotFoundError(
                    "No head was found in the footage. Check that a camera shows the face from its start, "
                    "or mark the face in an image for each camera and give those as --mask."
                )
            return
        assert self._estimator
        prepared = read_ahead(map(self._prepare, frames))
        opening = list(islice(prepared, self._estimator.rehearsed_frames))
        with one_library_thread():
            self._estimator.rehearse([frame for frame in opening if isinstance(frame, _Frame)])
        yield from map(self._follow, chain(opening, prepared))

    def _as_grey(self, pictures: Pictures) -> Images | None:
        if not self.camera_names:
            if not 1 <= len(pictures) <= MAX_CAMERAS:
                raise InputError(f"Give 1 to {MAX_CAMERAS} cameras, not {len(pictures)}.")
            self.camera_names = [f"cam{index}" for index in range(len(pictures))]
        if len(pictures) != len(self.camera_names):
            names = ", ".join(self.camera_names)
            raise InputError(f"{self.model.folder} takes the cameras {names}, not {len(pictures)}.")
        self._to_grey = self._to_grey or [GreyBytes() for _ in pictures]
        # A copy, since a camera's driver may fill the same array again.
        images = [
            convert(one).copy()
            for convert, one in zip(self._to_grey, pictures, strict=True)
            if one is not None
        ]
        return images if len(images) == len(pictures) else None

    def _try_to_start(self, images: Images | None) -> Tracked:
        if images is None:
            return _unknown(Flag.DROPPED)
        self._pause -= 1
        if self._pause > 0 or blank_pictures(images).any():
            return _unknown(Flag.LOST)
        self._estimator = self._estimator or self._load_estimator(images)
        with one_library_thread():
            self._started = self._estimator.start(images)
        if not self._started:
            self._pause = _SEARCH_PAUSES[min(self._failed_searches, len(_SEARCH_PAUSES) - 1)]
            self._failed_searches += 1
            return _unknown(Flag.LOST)
        self._previous = images
        return Tracked(np.zeros(6), np.zeros(6), Flag.OK)

    def _load_estimator(self, images: Images) -> Estimator:
        sizes_px = [(image.shape[1], image.shape[0]) for image in images]
        calibration = self._calibration
        if isinstance(calibration, str | Path):
            calibration = read_calibration(as_path(calibration), sizes_px)
        elif calibration is not None:
            if len(calibration.cameras) != len(images):
                raise InputError(
                    f"The calibration has {len(calibration.cameras)} cameras, not {len(images)}."
                )
            calibration = calibration.resized(sizes_px)
        if self._check_rig:
            self.model = choose_model(self.model, images, calibration, any_rig=self._any_rig)
        masks = fit_masks(self._masks, sizes_px) if self._masks else None
        return load_estimator(self.model, calibration, masks)

    def _prepare(self, pictures: Pictures) -> _Frame | Flag:
        assert self._estimator
        images = self._as_grey(pictures)
        if images is None:
            return Flag.DROPPED
        for name, image, earlier in zip(self.camera_names, images, self._previous, strict=True):
            if image.shape != earlier.shape:
                raise InputError(
                    f"The images of {name} change size part of the way through. Track each part alone."
                )
        usable = ~blank_pictures(images)
        is_repeated = usable & list(map(np.array_equal, images, self._previous, strict=True))
        self._previous = images
        if is_repeated.any() and not self._trust_repeats:
            return Flag.REPEATED
        return _Frame(self._estimator.prepare(images), usable)

    def _follow(self, frame: _Frame | Flag) -> Tracked:
        assert self._estimator
        if isinstance(frame, Flag):
            return _unknown(frame)
        with one_library_thread():
            estimate = self._estimator.estimate(*frame)
        if not estimate.seeing.any():
            return _unknown(Flag.LOST)
        is_out_of_range = estimate.is_out_of_range
        if is_out_of_range is None:
            limits = _RANGE_MARGIN * np.array(self.model.fitted["training_range"])
            is_out_of_range = bool((np.abs(estimate.pose) > limits).any())
        flag = Flag.OUT_OF_RANGE if is_out_of_range else Flag.OK
        if estimate.bumped or not estimate.seeing.all():
            flag = Flag.CAMERA_LOST
        return Tracked(estimate.pose, estimate.half_width, flag, estimate.tracing)


def _unknown(flag: Flag) -> Tracked:
    return Tracked(np.full(6, np.nan), np.full(6, np.nan), flag)

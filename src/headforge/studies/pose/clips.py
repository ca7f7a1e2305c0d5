"""Runs of a dataset's frames, as training and scoring read them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.datasets.description import Group, Span
from headforge.errors import InputError
from headforge.formats.calibration import Calibration
from headforge.geometry.camera import Camera
from headforge.measures.frames import relative_pose
from headforge.measures.timing import moving_mean
from headforge.studies.pose.fields import cameras_of, resize_pictures, working_size_px


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one sequence."""

    dataset: Dataset
    group: Group
    span: Span

    def __len__(self) -> int:
        return self.span[1] - self.span[0]

    def stored_images(self, frame: int) -> np.ndarray:
        """(camera, row, column), at the size that they are stored at."""
        index = self.span[0] + frame
        return self.dataset.read("images", index, index + 1)[0]

    def images(self, frame: int) -> np.ndarray:
        """At the size that the models of one rig work at."""
        return resize_pictures(self.stored_images(frame), self.size_px)

    def calibration(self) -> Calibration:
        """Of the stored images."""
        return Calibration(list(cameras_of(self.group).values()), self.group.setup["calibrated"])

    @cached_property
    def size_px(self) -> tuple[int, int]:
        return working_size_px(next(iter(cameras_of(self.group).values())).size_px)

    def cameras(self) -> list[Camera]:
        return [camera.resized(self.size_px) for camera in cameras_of(self.group).values()]

    def poses(self) -> np.ndarray:
        """Relative to the clip's first frame that has one. A frame without one has NaN."""
        poses = self.dataset.read("pose", *self.span)
        return relative_pose(poses, poses[np.isfinite(poses[:, 0]).argmax()])

    def as_labelled(self, poses: np.ndarray) -> np.ndarray:
        """Tracked `poses` as the labels were measured: since the first label, and averaged as each was."""
        averaged = moving_mean(poses, self.group.setup.get("label_frames", 1))
        return relative_pose(averaged, averaged[np.isfinite(self.poses()[:, 0]).argmax()])

    def pieces(self, frames: int, stride: int | None = None) -> list[Clip]:
        """Clips of at most `frames`. By default each starts on the frame that the one before ends on."""
        start, stop = self.span
        firsts = range(start, stop - 1, stride or frames - 1)
        return [Clip(self.dataset, self.group, (first, min(first + frames, stop))) for first in firsts]


def clips_of(dataset: Dataset, split: str) -> list[Clip]:
    clips = [Clip(dataset, group, span) for group, span in dataset.spans(split) if span[1] - span[0] > 1]
    if not clips:
        raise InputError(
            f"{dataset.path} has no two consecutive frames in its `{split}` split. Use more frames."
        )
    return clips


def sample_pieces(clips: list[Clip], *, frames: int, pairs: int, seed: int, overlap: bool) -> list[Clip]:
    """Pieces of `clips` with about `pairs` steps in all, so that memory does not grow with a dataset.

    With `overlap`, clips that have too few steps are cut at more places, which gives more keyframes.
    """
    supply = min(sum(len(clip) - 1 for clip in clips) / pairs, 1) if overlap else 1
    pieces = [piece for clip in clips for piece in clip.pieces(frames, math.ceil(supply * (frames - 1)))]
    order = np.random.default_rng(seed).permutation(len(pieces))
    count = np.searchsorted(np.cumsum([len(pieces[index]) - 1 for index in order]), pairs) + 1
    return [pieces[index] for index in sorted(order[:count])]

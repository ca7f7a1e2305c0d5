"""An `anyrig` model's run through a piece of a dataset, with all that training needs to know of it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from headforge.learning.trainer import Job
from headforge.measures.frames import change_frame, pose_to_matrix, relative_pose
from headforge.studies.pose.clips import Clip, clips_of, sample_pieces
from headforge.studies.pose.fields import blank_pictures
from headforge.studies.pose.tracking.aligner import Alignment
from headforge.studies.pose.tracking.found_estimator import FoundEstimator
from headforge.studies.pose.tracking.found_model import FoundModel
from headforge.studies.pose.tracking.key_view import KeyView
from headforge.studies.pose.tracking.sightings import RigMismatchError
from headforge.studies.pose.train.labels import labelled_runs
from headforge.studies.pose.train.recipe import Training

_PIECE_FRAMES = 25
_VALIDATION_PART = 4


def has_frame_labels(clips: list[Clip]) -> bool:
    """Whether most frames have a pose of their own. A volume's mean is too coarse to judge a frame by."""
    labelled = sum(np.isfinite(clip.poses()[:, 0]).sum() for clip in clips)
    is_averaged = any(clip.group.setup.get("label_frames", 1) > 1 for clip in clips)
    return not is_averaged and bool(labelled > 0.75 * sum(map(len, clips)))


def pieces_of(job: Job[Training], *, overlap: bool) -> tuple[list[Clip], list[Clip], bool]:
    """Short clips to train and to validate on, and whether every frame of those has a pose.

    With `overlap`, too few frames are cut into overlapping clips, which gives more keyframes.
    """
    splits = [clips_of(job.dataset, "train"), clips_of(job.dataset, "validation")]
    is_labelled = all(map(has_frame_labels, splits))
    training, validation = map(labelled_runs, splits) if is_labelled else splits
    sample = partial(sample_pieces, frames=_PIECE_FRAMES, seed=job.recipe.seed, overlap=overlap)
    pairs = job.recipe.pairs
    return sample(training, pairs=pairs), sample(validation, pairs=pairs // _VALIDATION_PART + 1), is_labelled


@dataclass(frozen=True, eq=False)
class Run:
    """Each array has a row for each frame. A frame that not every camera followed has NaN."""

    poses: np.ndarray
    cues: np.ndarray
    key: KeyView  # the first
    to_output: np.ndarray  # 4×4, from that keyframe's head frame to the frame of the poses
    alignments: dict[int, Alignment]  # with that keyframe, by frame

    def in_head_frame(self, poses: np.ndarray) -> np.ndarray:
        """Poses like this run's own, as 4×4 motions like its alignments'."""
        return pose_to_matrix(change_frame(poses, np.linalg.inv(self.to_output)))


def run_through(model: FoundModel, clip: Clip, *, backwards: bool = False, live: bool = False) -> Run | None:
    """Track `clip`, from its last frame if `backwards`. Returns None if that frame shows no head.

    A `live` run does not learn from the opening frames first.
    """
    order = range(len(clip))[:: -1 if backwards else 1]
    estimator = FoundEstimator(model, clip.calibration())
    has_started = False
    with suppress(RigMismatchError):
        has_started = estimator.start(list(clip.stored_images(order[0])))
    if not has_started:
        return None
    images = (list(clip.stored_images(frame)) for frame in order[1:])
    frames = [(estimator.prepare(one), ~blank_pictures(one)) for one in images]
    if not live:
        estimator.rehearse(frames[: estimator.rehearsed_frames])

    poses = np.full((len(clip), 6), np.nan)
    cues = np.full((len(clip), 6, len(model.interval_factors)), np.nan)
    poses[order[0]] = 0
    cues[order[0]] = 0
    alignments = {}
    for index, frame in zip(order[1:], frames, strict=True):
        estimate = estimator.estimate(*frame)
        assert estimate.tracing
        alignment = estimate.tracing.alignment
        if alignment.seeing.all():
            poses[index] = estimate.pose
            cues[index] = estimate.cues
            if alignment.rays.cells is estimator.first.aligner.rays.cells:
                alignments[index] = alignment
    return Run(poses, cues, estimator.first, estimator.to_output, alignments)


def poses_both_ways(model: FoundModel, clip: Clip) -> tuple[Run, np.ndarray] | None:
    """The forward run, and the backward run's poses in its terms. They differ by errors, and by no motion."""
    forward = run_through(model, clip)
    backward = run_through(model, clip, backwards=True)
    if forward is None or backward is None or np.isnan(backward.poses[0]).any():
        return None
    # Each run has its own head frame, but both know where the first camera is.
    camera = next(iter(set(forward.key.found.used) & set(backward.key.found.used)), None)
    if camera is None:
        return None
    forward_camera, backward_camera = (
        run.to_output @ run.key.found.rig.cameras[camera].to_rig for run in (forward, backward)
    )
    since_the_first = relative_pose(backward.poses, backward.poses[0])
    return forward, change_frame(since_the_first, forward_camera @ np.linalg.inv(backward_camera))

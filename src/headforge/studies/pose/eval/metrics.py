"""Tracking a split through the users' own tracker, and scoring it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from headforge.jobs.threads import map_threads
from headforge.learning.stored import StoredModel
from headforge.measures.frames import POSE_COLUMNS
from headforge.progress import progress
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.predict.tracker import Flag, HeadNotFoundError, Tracker
from headforge.studies.pose.tracking.sightings import RigMismatchError

_AGE_BANDS = {"under 18": 18, "18 to 39": 40, "40 to 59": 60, "60 and over": np.inf}


@dataclass(frozen=True)
class Trace:
    """A clip as tracked, at its labelled frames. Where a frame has no pose, the last one is held."""

    clip: Clip
    truth: np.ndarray
    poses: np.ndarray
    half_widths: np.ndarray
    flags: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        """Without the first frame, which is right by definition."""
        return (self.poses - self.truth)[1:]


def track_clips(model: StoredModel, clips: list[Clip]) -> list[Trace]:
    def track(clip: Clip) -> Trace:
        noiseless = clip.dataset.description.recipe.get("noise") == 0
        tracker = Tracker(model, calibration=clip.calibration(), check_rig=False, trust_repeats=noiseless)
        poses = np.full((len(clip), 6), np.nan)
        half_widths = np.zeros_like(poses)
        flags = np.full(len(clip), Flag.LOST, object)
        frames = (list(clip.stored_images(frame)) for frame in range(len(clip)))
        with suppress(HeadNotFoundError, RigMismatchError):  # a rig that cannot be tracked scores badly
            for index, frame in enumerate(tracker.track_recording(frames)):
                poses[index] = frame.pose
                half_widths[index] = np.nan_to_num(frame.half_width)
                flags[index] = frame.flag
        last_known = np.maximum.accumulate(np.arange(len(poses)) * np.isfinite(poses[:, 0]))
        poses = clip.as_labelled(np.nan_to_num(poses[last_known]))
        truth = clip.poses()
        labelled = np.isfinite(truth[:, 0])
        return Trace(clip, truth[labelled], poses[labelled], half_widths[labelled], flags[labelled])

    return list(progress(map_threads(track, clips), f"Tracking with {model.kind}", len(clips)))


def score(traces: list[Trace]) -> dict[str, Any]:
    """`mse` is of the steps between frames, as in the paper; `rmse` is of the pose since the first."""
    errors = np.concatenate([trace.errors for trace in traces])
    step_errors = np.concatenate([np.diff(trace.poses - trace.truth, axis=0) for trace in traces])
    flags = np.concatenate([trace.flags[1:] for trace in traces])
    half_widths = np.concatenate([trace.half_widths[1:] for trace in traces])
    return {
        "mse": float(np.square(step_errors).mean()),
        "rmse": _rms(errors),
        "interval_coverage": float((np.abs(errors) <= half_widths).mean()),
        "out_of_range_share": float((flags == Flag.OUT_OF_RANGE).mean()),
        "flagged_share": float((flags != Flag.OK).mean()),
        "frames": len(errors),
        "mse_by_axis": dict(zip(POSE_COLUMNS, np.square(step_errors).mean(0).tolist(), strict=True)),
        "rmse_by_axis": dict(zip(POSE_COLUMNS, map(_rms, errors.T), strict=True)),
        **{f"rmse_by_{trait}": _by_trait(traces, trait) for trait in TRAITS},
    }


TRAITS = ("skin_tone", "sex", "age")


def trait_of(trace: Trace, trait: str) -> str:
    metadata = trace.clip.group.metadata
    if trait == "age" and isinstance(age := metadata.get("age_years"), int | float):
        return next(band for band, below in _AGE_BANDS.items() if age < below)
    return str(metadata.get(trait) or "unknown")


def _by_trait(traces: list[Trace], trait: str) -> dict[str, float]:
    return {
        value: _rms(np.concatenate([trace.errors for trace in traces if trait_of(trace, trait) == value]))
        for value in sorted({trait_of(trace, trait) for trace in traces})
    }


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.square(errors).mean()))

"""Bringing a recording's reference poses onto its cameras' clock and into the tracker's frame."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.learning.intervals import NORMAL_QUANTILE
from headforge.measures.agreement import Agreement
from headforge.measures.frames import POSE_COLUMNS, change_frame
from headforge.measures.reference_fit import ReferenceFit, fit_reference
from headforge.measures.trajectories import Trajectory
from headforge.progress import log
from headforge.studies.pose.importing.tracked import TrackedMotion
from headforge.studies.pose.synth.labels import Labels, label_frames
from headforge.studies.pose.synth.recordings import Recording
from headforge.studies.pose.synth.references import Reference

# RMS motion, in mm and degrees, below which a correlation says more about noise than about the labels.
_STILL_HEAD = 0.1
_STILL_REFERENCE = 0.3
_GOOD_CORRELATION = 0.85
_LARGEST_SIZE_RATIO = 3.0


@dataclass(frozen=True, eq=False)
class MatchedLabels:
    """A recording's labels, and how they came about.

    Attributes
    ----------
    labels
        What is stored.
    transform
        The 4×4, in mm, that was applied to the reference poses.
    report
        For the user, as plain data.
    """

    labels: Labels
    transform: np.ndarray
    report: dict[str, Any]


def match_labels(recording: Recording, motion: TrackedMotion, assumed_frame: np.ndarray) -> MatchedLabels:
    """Label a recording's frames with its reference poses, at the offset and in the frame that fit.

    Parameters
    ----------
    recording
        It must have a reference.
    motion
        As tracked. If that failed, the poses are taken as they are given.
    assumed_frame
        The 4×4, in mm, to apply unless the user gave one, or the footage clearly shows another.

    Raises
    ------
    InputError
        If the poses are uncorrelated with the footage at every offset.
    """
    reference = recording.reference
    assert reference
    tracked = Trajectory(_frame_times_s(recording, len(motion.poses)), motion.poses)
    measured = reference.trajectory(tracked.times_s)
    fit, unchecked = _fit(reference, tracked, measured, motion, assumed_frame)

    offset_s = reference.clock_offset_s or 0.0
    transform = assumed_frame if reference.transform is None else reference.transform
    noise = None
    if fit:
        offset_s = fit.chosen.offset_s
        noise = fit.chosen.agreement.reference_noise(motion.error_sd).round(5).tolist()
        transform = fit.chosen.to_tracked if reference.transform is None else transform
        # A given transform need not lead to the tracker's frame.
        to_labels = transform @ np.linalg.inv(fit.chosen.to_tracked)
        tracked = replace(tracked, poses=change_frame(tracked.poses, to_labels))
        _warn_of_disagreement(reference, fit, "s" if recording.clock.known else "frames")
    else:
        tracked = replace(tracked, poses=np.full_like(tracked.poses, np.nan))
    on_frames = Trajectory(
        measured.times_s - offset_s, change_frame(measured.poses, transform), measured.window_s
    )
    labels = label_frames(on_frames, tracked, noise)
    _require_overlap(reference, labels, measured, tracked)
    if unchecked:
        log.warning("%s is imported as it is given, because %s.", reference.path, unchecked)

    is_frame_estimated = bool(fit and fit.is_frame_estimated and reference.transform is None)
    report = {
        "poses_format": reference.file_format,
        "clock_offset_s": offset_s if recording.clock.known else None,
        "clock_offset_frames": offset_s / tracked.period_s,
        "clock_offset_source": _source(reference.clock_offset_s, bool(fit and fit.is_offset_estimated)),
        "to_rig": transform.tolist(),
        "to_rig_source": _source(reference.to_rig, is_frame_estimated),
        "tracked_frame": motion.frame_name if fit else None,
        "agreement": _by_axis(fit.chosen.agreement, noise) if fit and noise else None,
        "unchecked": unchecked,
    }
    return MatchedLabels(labels, transform, report)


def _frame_times_s(recording: Recording, frames: int) -> np.ndarray:
    """Frames without times are counted instead, so an offset can still be estimated, in frames."""
    if frames < 2:
        raise InputError(f"{recording.cameras[0]} has under two frames.")
    clock = recording.clock
    clock.require_count(frames)
    return clock.all_times_s(frames) if clock.known else np.arange(frames, dtype=float)


def _fit(
    reference: Reference,
    tracked: Trajectory,
    measured: Trajectory,
    motion: TrackedMotion,
    assumed_frame: np.ndarray,
) -> tuple[ReferenceFit | None, str | None]:
    """The fit, or else why the footage cannot check the poses."""
    if motion.failure:
        return None, motion.failure
    half_width = NORMAL_QUANTILE * float(np.sqrt(np.square(motion.error_sd).mean()))
    if _size(tracked) < half_width:
        return None, "the head moves less than the tracker's own uncertainty"
    fit = fit_reference(
        tracked,
        measured,
        offset_s=reference.clock_offset_s,
        # The tracker knows the rig's frame only from a calibration. Without one, the two must be related.
        to_tracked=reference.transform if motion.frame_name == "rig" else None,
        assumed_frame=assumed_frame if reference.transform is None else reference.transform,
        frame_tolerance=half_width,
        offset_step_s=None if reference.has_own_clock else tracked.period_s,
    )
    if fit is None:
        return None, "it shares too few poses with the footage to compare them"
    best = fit.best.agreement
    if best.is_related:
        return fit, None
    if best.tracked.std() < _STILL_HEAD and best.reference.std() < _STILL_REFERENCE:
        return None, "the head moves too little to compare the two"
    raise InputError(
        f"{reference.path} is uncorrelated with the footage at every clock offset and in every frame. "
        f"The best match, {fit.best.offset_s / tracked.period_s:+.1f} frames off, is no better than chance: "
        f"{_figures(best)}. Check that the file belongs to this footage, and its rate or --tr. "
        "Leave out --poses to import without labels, or give --trust-poses to skip this check."
    )


def _size(trajectory: Trajectory) -> float:
    return float(np.sqrt(trajectory.poses[trajectory.is_known].var(0).mean()))


def _warn_of_disagreement(reference: Reference, fit: ReferenceFit, time_unit: str) -> None:
    chosen = fit.chosen.agreement
    best = fit.best.agreement
    is_given = reference.clock_offset_s is not None or reference.to_rig
    ratio = best.reference.std() / best.tracked.std()
    if is_given and chosen.correlation < _GOOD_CORRELATION and best.is_clearly_better(chosen):
        log.warning(
            "%s has a correlation of %.2f with the footage as it is given, but of %.2f at a clock offset of "
            "%.3f %s and in the frame that fits best. Leave out --clock-offset and --to-rig to use those.",
            reference.path,
            chosen.correlation,
            best.correlation,
            fit.best.offset_s,
            time_unit,
        )
    elif chosen.correlation < _GOOD_CORRELATION or max(ratio, 1 / ratio) > _LARGEST_SIZE_RATIO:
        log.warning(
            "%s agrees poorly with the footage: %s. Unless it is noisy, check its units, signs and rate.",
            reference.path,
            _figures(chosen),
        )


def _require_overlap(reference: Reference, labels: Labels, measured: Trajectory, tracked: Trajectory) -> None:
    if np.isfinite(labels.poses[:, 0]).sum() < 2:
        raise InputError(
            f"{reference.path} labels under two frames. Its clock runs from {measured.times_s[0]:g} to "
            f"{measured.times_s[-1]:g} s, and the cameras' from {tracked.times_s[0]:g} to "
            f"{tracked.times_s[-1]:g} s. Check --clock-offset and the rates."
        )


def _source(given: object, is_estimated: bool) -> str:
    if given is not None:
        return "given"
    return "estimated" if is_estimated else "assumed"


def _figures(agreement: Agreement) -> str:
    axes = zip(POSE_COLUMNS, np.nan_to_num(agreement.correlations), agreement.rms_differences, strict=True)
    return "; ".join(f"{name} r = {r:.2f}, RMS difference {rms:.2g}" for name, r, rms in axes)


def _by_axis(agreement: Agreement, noise: list[float]) -> dict[str, dict[str, float | None]]:
    axes = zip(POSE_COLUMNS, agreement.correlations, agreement.rms_differences, noise, strict=True)
    return {
        name: {"correlation": None if np.isnan(r) else float(r), "rms_difference": float(rms), "noise": sd}
        for name, r, rms, sd in axes
    }

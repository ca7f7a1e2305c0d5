"""What the models of one rig ask of their labels: one for each frame, and some relation to the footage."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from headforge.errors import InputError
from headforge.jobs.threads import map_threads
from headforge.measures.frames import POSE_COLUMNS
from headforge.progress import log
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.fields import resize_pictures

_CHECKED_CLIPS = 6
_CHECKED_FRAMES = 120  # of each of those clips
_FEWEST_FRAMES = 12  # with fewer, any labels fit by chance
_FLOW_GRID = (12, 9)
_FLOW_COMPONENTS = 8
_FRAMES_PER_COMPONENT = 4
_LEAST_CORRELATION = 0.35
_LEAST_MOTION = 0.2  # mm or degrees RMS: labels that move less may be all noise, on a head that is still
_CLEARLY_BETTER = 0.5  # an offset must leave under this share of the variance that no offset leaves


def labelled_runs(clips: list[Clip]) -> list[Clip]:
    """The stretches of `clips` in which every frame has a pose.

    Parameters
    ----------
    clips
        Those of one split.

    Raises
    ------
    InputError
        If no two consecutive frames have poses.
    """
    runs = []
    labelled = 0
    for clip in clips:
        has_pose = np.isfinite(clip.poses()[:, 0])
        labelled += int(has_pose.sum())
        edges = clip.span[0] + np.flatnonzero(np.diff(has_pose, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2).tolist():
            if stop - start > 1:
                runs.append(replace(clip, span=(start, stop)))
    if not runs:
        path = clips[0].dataset.path
        raise InputError(
            f"{path} has poses for {labelled} of the {sum(map(len, clips))} frames in a split, but a model "
            "of one rig needs them for consecutive frames. Adapt the shipped model, which needs none: "
            f"`headforge train {path} --from shipped -o MODEL`."
        )
    return runs


def require_related_labels(clips: list[Clip]) -> None:
    """Refuse imported labels that are uncorrelated with the footage at every clock offset.

    The labels are regressed on the footage's optical flow. That takes neither a calibration nor a tracker,
    so a badly placed camera is not mistaken for bad labels. Rendered labels are exact, and are not checked.

    Parameters
    ----------
    clips
        Fully labelled clips of one dataset.
    """
    dataset = clips[0].dataset
    if "imported" not in dataset.description.recipe:
        return
    longest = sorted(clips, key=len, reverse=True)[:_CHECKED_CLIPS]
    pieces = [_liveliest_piece(clip) for clip in longest if len(clip) >= _FEWEST_FRAMES]
    pieces = [piece for piece in pieces if _motion(piece) >= _LEAST_MOTION]
    if not pieces:
        return

    flows = list(map_threads(_flow_components, pieces))
    labels = [piece.poses() for piece in pieces]
    reach = min(map(len, pieces)) // 3
    variances = {offset: _variances(flows, labels, offset) for offset in range(-reach, reach + 1)}
    shares = {offset: explained.sum() / total.sum() for offset, (explained, total) in variances.items()}
    best = max(shares, key=shares.__getitem__)
    if shares[best] < _LEAST_CORRELATION**2:
        explained, total = variances[best]
        correlations = np.sqrt(explained.clip(0) / total)
        by_axis = ", ".join(f"{name} {r:.2f}" for name, r in zip(POSE_COLUMNS, correlations, strict=True))
        raise InputError(
            f"{dataset.path}: the poses are uncorrelated with the footage at every offset within {reach} "
            f"frames. The best, {best:+d} frames, gives correlations of {by_axis}. Check that the poses "
            "belong to this footage, or import it without --poses and train with --from shipped."
        )
    if 1 - shares[best] < _CLEARLY_BETTER * (1 - shares[0]):
        log.warning(
            "%s: the poses' correlation with the footage is %.2f as they are, but %.2f at an offset of "
            "%+d frames. Import without --clock-offset to have the offset estimated.",
            dataset.path,
            np.sqrt(max(shares[0], 0)),
            np.sqrt(shares[best]),
            best,
        )


def _motion(clip: Clip) -> float:
    return float(np.sqrt(clip.poses().var(0).mean()))


def _liveliest_piece(clip: Clip) -> Clip:
    pieces = clip.pieces(_CHECKED_FRAMES)
    return max((piece for piece in pieces if len(piece) >= _FEWEST_FRAMES), key=_motion)


def _flow_components(clip: Clip) -> np.ndarray:
    """(frame, component): the leading principal components of the flow that has built up since the start."""
    half_size_px = (clip.size_px[0] // 2, clip.size_px[1] // 2)
    frames = (resize_pictures(clip.stored_images(frame), half_size_px) for frame in range(len(clip)))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    steps = []
    for before, after in pairwise(frames):
        fields = [flow.calc(first, second, None) for first, second in zip(before, after, strict=True)]
        pooled = [cv2.resize(field, _FLOW_GRID, interpolation=cv2.INTER_AREA) for field in fields]
        steps.append(np.ravel(pooled))
    displacements = np.cumsum([0 * steps[0], *steps], axis=0, dtype=float)
    components, strengths, _ = np.linalg.svd(displacements - displacements.mean(0), full_matrices=False)
    return (components * strengths)[:, :_FLOW_COMPONENTS]


def _variances(flows: list[np.ndarray], labels: list[np.ndarray], offset: int) -> np.ndarray:
    """(2, axis): the labels' variance that the flow `offset` frames earlier explains, and all of it.

    What any regressors would explain by chance is taken off, as in the adjusted R².
    """
    variances = np.full((2, len(POSE_COLUMNS)), [[0], [1e-12]])
    for components, poses in zip(flows, labels, strict=True):
        frames = np.arange(max(-offset, 0), len(poses) - max(offset, 0))
        used = components[frames, : len(frames) // _FRAMES_PER_COMPONENT]
        regressors = np.column_stack([used, np.ones(len(frames))])
        targets = poses[frames + offset]
        residuals = targets - regressors @ np.linalg.lstsq(regressors, targets, rcond=None)[0]
        unexplained = np.square(residuals).sum(0) / (len(frames) - regressors.shape[1])
        total = targets.var(0, ddof=1)
        variances += [total - unexplained, total]
    return variances

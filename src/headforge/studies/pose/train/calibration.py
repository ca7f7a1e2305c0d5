"""Calibrating a camera from the head itself: its motion is known, and its flow is measured."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from headforge.formats.calibration import Known
from headforge.geometry.camera import Camera
from headforge.measures.frames import matrix_to_pose, pose_to_matrix, rigid_matrix, transform_points

_WORTH_REPLACING = 0.93  # a stated calibration stands unless ours leaves less than this of its misfit
# What is not stated is held this loosely to its guess: mm, degrees, log focal length, k1.
_LEEWAY = np.array([50, 50, 50, 20, 20, 20, 0.5, 0.3])
_UNKNOWNS = {"intrinsics": 6, "stereo": 6, "all": 7, "nothing": 8}  # the first so many of those
_FEWEST_MATCHES = 500


class Matches(NamedTuple):
    """One camera's flows from one keyframe."""

    pixels_px: np.ndarray  # (row, column, 2)
    flow_px: np.ndarray  # (frame, row, column, 2); NaN where there is none
    motions: np.ndarray  # (frame, 4, 4)
    error_px: float


def triangulate(camera: Camera, matches: Matches) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each place's nearness (1 / mm), the flow that this leaves unexplained, and its parallax."""
    moves = camera.from_rig @ matches.motions @ camera.to_rig
    rays = camera.rays(matches.pixels_px)
    turned = transform_points(rigid_matrix(moves[:, :3, :3], np.zeros(3)), rays.reshape(-1, 3))
    turned, shift = turned.reshape(-1, *rays.shape), moves[:, None, None, :3, 3]
    found = np.isfinite(matches.flow_px[..., 0])
    seen = camera.rays(matches.pixels_px + np.nan_to_num(matches.flow_px))[..., :2]
    # seen = (turned + nearness × shift) / its z, which is linear in nearness once multiplied out.
    slope = camera.focal_px * (shift[..., :2] - seen * shift[..., 2:])
    target = camera.focal_px * (seen * turned[..., 2:] - turned[..., :2])
    leverage, pull = (slope**2).sum(-1), (slope * target).sum(-1)
    weights = found / (1 + np.square(np.nan_to_num(matches.flow_px)).sum(-1) / 400)
    for tolerance_px in matches.error_px * np.array([16, 6, 3, 2]):
        nearness = (weights * pull).sum(0) / ((weights * leverage).sum(0) + 1)
        misses_px = target - nearness[..., None] * slope
        weights = found / (1 + (misses_px**2).sum(-1) / tolerance_px**2) ** 2
    # A fixed part of the rig fits too, but only by standing far from the face.
    moving = (weights * np.linalg.norm(np.nan_to_num(matches.flow_px), axis=-1)).sum(0)
    typical = np.average(nearness, weights=moving**2 + 1e-9)
    nearness = np.where(np.abs(nearness - typical) < 0.45 * typical, nearness, 0)
    return nearness, np.where(found[..., None], misses_px, np.nan), np.sqrt(leverage) * typical


def calibrate_rig(
    stated: list[Camera], matches: list[list[Matches]], known: Known, *, placed: bool = False
) -> list[Camera]:
    """The cameras that best explain the measured flows, in the frame of the head's poses.

    Parameters
    ----------
    stated
        The cameras to start from. They are returned as they are if the head moves too little.
    matches
        For each camera, its flows in each clip.
    known
        How much of `stated` is calibrated. A stereo pair is placed as one rigid body. A full calibration
        is replaced only if it is clearly wrong.
    placed
        Whether `stated` is roughly in the frame of the poses already.
    """
    moving = [[clip._replace(flow_px=_without_fixed_places(clip.flow_px)) for clip in own] for own in matches]
    if known != "stereo":
        return [_calibrate([one], [own], known, placed)[0] for one, own in zip(stated, moving, strict=True)]
    return _calibrate(stated, moving, known, placed)


def _calibrate(
    stated: list[Camera], matches: list[list[Matches]], known: Known, placed: bool
) -> list[Camera]:
    """Cameras that keep their places relative to each other."""
    counts = [sum(np.isfinite(clip.flow_px[..., 0]).sum() for clip in own) for own in matches]
    lead = int(np.argmax(counts))
    if counts[lead] < _FEWEST_MATCHES:
        return stated
    from_lead = [camera.from_rig @ stated[lead].to_rig for camera in stated]
    start = stated[lead] if known == "all" or placed else _rough_placement(stated[lead], matches[lead])
    leeway = _LEEWAY[: _UNKNOWNS[known]]

    def adjusted(change: np.ndarray) -> list[Camera]:
        lead_from_rig = pose_to_matrix(change[:6]) @ start.from_rig
        return [
            _with_lens_changed(camera.placed(relative @ lead_from_rig), *change[6:])
            for camera, relative in zip(stated, from_lead, strict=True)
        ]

    def misfit(change: np.ndarray) -> np.ndarray:
        misses_px = np.concatenate(
            [
                triangulate(camera, clip)[1].ravel()
                for camera, own in zip(adjusted(change), matches, strict=True)
                for clip in own
            ]
        )
        return np.concatenate([misses_px[np.isfinite(misses_px)] / matches[0][0].error_px, change / leeway])

    steps = 1e-3 * leeway

    def slopes(change: np.ndarray) -> np.ndarray:
        return (np.array([misfit(change + nudge) for nudge in np.diag(steps)]) - misfit(change)).T / steps

    no_change = np.zeros(len(leeway))
    fit = least_squares(misfit, no_change, slopes, loss="cauchy", x_scale=leeway, ftol=1e-4, max_nfev=25)
    before, after = (np.median(np.abs(misfit(change))) for change in (no_change, fit.x))
    return stated if known == "all" and after > _WORTH_REPLACING * before else adjusted(fit.x)


def _with_lens_changed(camera: Camera, log_focal: float = 0.0, k1: float = 0.0) -> Camera:
    fx, fy = np.multiply(camera.focal_px, np.exp(log_focal)).tolist()
    distortion = (camera.distortion[0] + float(k1), *camera.distortion[1:])
    return replace(camera, focal_px=(fx, fy), distortion=distortion)


def _without_fixed_places(flow_px: np.ndarray) -> np.ndarray:
    """Keep the places that are found in most frames and move by more than a pixel."""
    moved = np.linalg.norm(np.nan_to_num(flow_px), axis=-1) > 1
    return np.where(moved.mean(0)[..., None] > 0.6, flow_px, np.nan)


def _rough_placement(lens: Camera, matches: list[Matches]) -> Camera:
    """Place a camera from the face's mean flow, (f / Z)·(rx, ry)·(t + ω × X), which is linear in the pose."""
    poses = matrix_to_pose(np.concatenate([clip.motions for clip in matches]))
    flows = np.concatenate([clip.flow_px for clip in matches])
    flows = np.ma.masked_invalid(flows.reshape(len(poses), -1, 2))
    mean_px, usable = np.ma.median(flows, 1), flows.count((1, 2)) > 20
    if not poses[usable, :3].any():  # only translations tell which way the camera faces
        return lens
    slopes = np.linalg.lstsq(poses[usable], mean_px.data[usable], rcond=None)[0].T
    by_shift, by_turn = slopes[:, :3], np.degrees(slopes[:, 3:])
    left, scales, right = np.linalg.svd(by_shift, full_matrices=False)
    across, down = left @ right
    rotation = np.array([across, down, np.cross(across, down)])
    crossings = np.concatenate([np.cross(np.eye(3), slope).T for slope in by_shift])
    face_mm = np.linalg.lstsq(crossings, by_turn.ravel(), rcond=None)[0]
    face_px = np.average(matches[0].pixels_px.reshape(-1, 2), 0, flows.count((0, 2)))
    in_camera_mm = lens.rays(face_px) * lens.focal_px[0] / scales.mean()
    return lens.placed(rigid_matrix(rotation, in_camera_mm - rotation @ face_mm))

"""Calibrating a camera from the head itself: its motion is known, and its flow is measured."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from headforge.geometry.camera import Camera
from headforge.measures.frames import matrix_to_pose, pose_to_matrix, rigid_matrix, transform_points

_WORTH_REPLACING = 0.93  # a stated calibration stands unless ours leaves less than this of its misfit
# What is not stated is held this loosely to its guess: mm, degrees, log focal length, k1.
_LEEWAY = np.array([50, 50, 50, 20, 20, 20, 0.5, 0.3])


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


def calibrate(stated: Camera, matches: list[Matches], known: str, *, placed: bool = False) -> Camera:
    """The camera that best explains `matches`. `known` is all, intrinsics or nothing.

    Unless all is known or the camera is roughly `placed`, its stated extrinsics are ignored.
    """
    matches = [clip._replace(flow_px=_without_fixed_places(clip.flow_px)) for clip in matches]
    count = sum(np.isfinite(clip.flow_px).sum() for clip in matches)
    if count < 1000:
        return stated
    start = stated if known == "all" or placed else _rough_placement(stated, matches)
    unknowns = {"intrinsics": 6, "all": 7, "nothing": 8}[known]

    def adjusted(change: np.ndarray) -> Camera:
        camera = start.placed(pose_to_matrix(change[:6]) @ start.from_rig)
        fx, fy = np.multiply(start.focal_px, np.exp(change[6:7].sum())).tolist()
        k1 = start.distortion[0] + float(change[7:].sum())
        return replace(camera, focal_px=(fx, fy), distortion=(k1, *start.distortion[1:]))

    def misfit(change: np.ndarray) -> np.ndarray:
        misses_px = np.concatenate([triangulate(adjusted(change), clip)[1].ravel() for clip in matches])
        return np.concatenate(
            [misses_px[np.isfinite(misses_px)] / matches[0].error_px, change / _LEEWAY[:unknowns]]
        )

    steps = 1e-3 * _LEEWAY[:unknowns]

    def slopes(change: np.ndarray) -> np.ndarray:
        return (np.array([misfit(change + nudge) for nudge in np.diag(steps)]) - misfit(change)).T / steps

    fit = least_squares(
        misfit, np.zeros(unknowns), slopes, loss="cauchy", x_scale=_LEEWAY[:unknowns], ftol=1e-4, max_nfev=25
    )
    before, after = (np.median(np.abs(misfit(change))) for change in (np.zeros(unknowns), fit.x))
    return stated if known == "all" and after > _WORTH_REPLACING * before else adjusted(fit.x)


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

"""Learning a rig from labelled footage: what is fixed, what is skin, and how far away that is."""

import math
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from scipy import ndimage

from headforge.formats.calibration import Known
from headforge.geometry.camera import Camera, pixel_grid
from headforge.jobs.threads import map_threads
from headforge.measures.frames import pose_to_matrix
from headforge.progress import log
from headforge.studies.pose.clips import Clip
from headforge.studies.pose.tracking.aligner import FAR_REACH, Aligner
from headforge.studies.pose.tracking.features import measured_flow_px
from headforge.studies.pose.tracking.matching import CELL_PX, search
from headforge.studies.pose.tracking.pictures import TextureFilter, fixed_edges
from headforge.studies.pose.tracking.surveyed_view import SurveyedView
from headforge.studies.pose.tracking.view import skin_cells
from headforge.studies.pose.train.calibration import Matches, calibrate_rig, triangulate

_CLIPS, _FRAMES, _CLIP_FRAMES = 12, 72, 100
_MATCH_STEP_CELLS = 2
_SEARCH_ERROR_PX, _CELL_ERROR_PX, _REFINEMENTS = 0.5, 0.15, 3
_FIXED_COHERENCE = 0.55
_LEAST_SKIN_CELLS = 30
_HEAD_RADIUS_MM = 80.0


def survey_rig(clips: list[Clip], stated: list[Camera], calibrated: Known | None) -> SurveyedView:
    """Learn a rig from its footage. A rig that shows little of the head gets a poor view, not an error.

    Parameters
    ----------
    clips
        Fully labelled clips.
    stated
        The cameras as the dataset states them, at the size of the clips' images.
    calibrated
        How much of `stated` is known. The rest is calibrated from the head's motion. With None the cameras
        are left as stated, as they must be if each sequence has its own.
    """
    pieces = [piece for clip in clips for piece in clip.pieces(_CLIP_FRAMES)]
    pieces = _spread(pieces, _CLIPS)
    chosen = [_spread(list(range(1, len(piece))), _FRAMES // len(pieces)) for piece in pieces]
    footage = [
        np.array([piece.images(i) for i in [0, *frames]])
        for piece, frames in zip(pieces, chosen, strict=True)
    ]
    motions = [pose_to_matrix(piece.poses()[frames]) for piece, frames in zip(pieces, chosen, strict=True)]

    fixed, landmarks = _fixed_parts(footage)
    pixels_px = pixel_grid(stated[0].size_px, CELL_PX)[::_MATCH_STEP_CELLS, ::_MATCH_STEP_CELLS]
    raw = TextureFilter([replace(camera, distortion=(0, 0, 0, 0)) for camera in stated], ~fixed)
    flows = list(map_threads(lambda images: _match(raw, images, pixels_px.shape[:2]), footage))
    matches = [
        [
            Matches(pixels_px, flow[:, camera], motion, _SEARCH_ERROR_PX)
            for flow, motion in zip(flows, motions, strict=True)
        ]
        for camera in range(len(stated))
    ]

    if calibrated is None:
        return _view_through(stated, matches, fixed, landmarks)[0]
    view, is_blind = _view_through(calibrate_rig(stated, matches, calibrated), matches, fixed, landmarks)
    for _ in range(_REFINEMENTS):
        # A searched patch is wide enough to blur the lens's geometry. The tracker's own cells are not.
        by_clip = map_threads(partial(_cell_matches, view), zip(footage, motions, strict=True))
        closer = [list(own) for own in zip(*by_clip, strict=True)]
        cameras = calibrate_rig(view.cameras, closer, calibrated, placed=True)
        if cameras == view.cameras:
            break
        view, is_blind = _view_through(cameras, matches, fixed, landmarks)
    for index in np.flatnonzero(is_blind):
        log.warning(
            "%s: next to nothing in camera %d moves with the poses, so its whole image is tracked. "
            "Unless the head is still, expect a bad score.",
            clips[0].dataset.path,
            index,
        )
    return view


def _view_through(
    cameras: list[Camera], matches: list[list[Matches]], fixed: np.ndarray, landmarks: np.ndarray
) -> tuple[SurveyedView, np.ndarray]:
    """The view, and which cameras show too little skin to be masked."""
    mask, depth_mm = map(
        np.array, zip(*map(_skin_and_depth, cameras, matches, fixed, strict=True), strict=True)
    )
    is_blind = np.bincount(skin_cells(mask)[:, 0], minlength=len(cameras)) < _LEAST_SKIN_CELLS
    mask[is_blind] = True
    return SurveyedView(cameras=cameras, mask=mask, depth_mm=depth_mm, landmarks=landmarks), is_blind


def _skin_and_depth(
    camera: Camera, matches: list[Matches], fixed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mask and each cell's usual depth, in the undistorted picture."""
    skin, depth_mm = _face_map(camera, matches)
    seen_at = _distorted(camera, pixel_grid(camera.size_px)).astype(np.float32)
    mask = cv2.remap((skin & ~fixed).astype(np.float32), seen_at, None, cv2.INTER_LINEAR) > 0.99
    centres = np.ascontiguousarray(seen_at[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX])
    return mask, cv2.remap(depth_mm, centres, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _cell_matches(view: SurveyedView, clip: tuple[np.ndarray, np.ndarray]) -> list[Matches]:
    """For each camera, the flows that the tracker measures in a third of its cells."""
    (key_images, *frames), motions = clip
    aligner = Aligner(view.view, key_images)
    alignments = aligner.align_recording(frames)
    flows_px = np.array(
        [measured_flow_px(one.judged.sums, one.judged.noise, one.judged.flow_px) for one in alignments]
    )
    matches = []
    for index, camera in enumerate(view.cameras):
        own = (aligner.rays.cells[:, 0] == index) & (aligner.rays.cells.sum(1) % 3 == 0)
        centres_px = aligner.rays.centres_px[own]
        pixels_px = _distorted(camera, centres_px)
        flow_px = _distorted(camera, centres_px + flows_px[:, own]) - pixels_px
        matches.append(Matches(pixels_px[:, None], flow_px[:, :, None], motions, _CELL_ERROR_PX))
    return matches


def _spread(items: list, most: int) -> list:
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, most).round().astype(int))]


def _fixed_parts(footage: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where detail survives averaging over heads and poses, and that detail."""
    count = 0
    total = np.zeros(footage[0].shape[1:], np.float32)
    squares = np.zeros(footage[0].shape[1:], np.float32)
    for images in (images for clip in footage for images in clip):
        edges = np.array([fixed_edges(image.astype(np.float32)) for image in images])
        count, total, squares = count + 1, total + edges, squares + edges**2
    # Leaving out each picture's product with itself keeps a short clip's face from looking fixed.
    shared, whole = (
        ndimage.gaussian_filter(x, (0, 1, 1)) for x in ((total**2 - squares) / (count - 1), squares)
    )
    fixed = shared > _FIXED_COHERENCE * whole + 0.01 * count
    return ndimage.binary_dilation(fixed, np.ones((1, 3, 3))), total / count * fixed


def _match(texture_of: TextureFilter, images: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(frame, camera, row, column, 2) flows from the first of `images`; NaN where none is found."""
    key, *frames = map(texture_of, images)
    cells = np.argwhere(np.ones((images.shape[1], *shape))) * [1, _MATCH_STEP_CELLS, _MATCH_STEP_CELLS]
    cells, flows = np.ascontiguousarray(cells), []
    for frame in frames:
        flow_px, correlation = search(key.coarse, frame.coarse, cells, np.zeros((len(cells), 2)), FAR_REACH)
        flows.append(np.where(correlation[:, None] > 0.45, flow_px, np.nan))
    return np.reshape(flows, (len(frames), -1, *shape, 2))


def _face_map(camera: Camera, matches: list[Matches]) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, whether it moves with the head, and its usual depth in mm."""
    usual_nearness = 1 / max(math.hypot(*camera.position_mm) - _HEAD_RADIUS_MM, _HEAD_RADIUS_MM / 2)
    tried, agreed, summed = np.zeros((3, *matches[0].pixels_px.shape[:2]))
    for clip in matches:
        nearness, misses_px, parallax_px = triangulate(camera, clip)
        telling = parallax_px > 2
        agrees = (telling & (np.linalg.norm(misses_px, axis=-1) < 1.5)).sum(0) * (nearness > 0)
        tried, agreed, summed = tried + telling.sum(0), agreed + agrees, summed + agrees * nearness
    if agreed.sum() > agreed.size:
        usual_nearness = summed.sum() / agreed.sum()
    # Where the footage says nothing, a pixel counts as skin at the usual depth.
    skin = (agreed + 1) / (tried + 1)
    nearness = (ndimage.gaussian_filter(summed, 0.6) + 0.01 * usual_nearness) / (
        ndimage.gaussian_filter(agreed, 0.6) + 0.01
    )
    on_grid = ((pixel_grid(camera.size_px) - (CELL_PX - 1) / 2) / (_MATCH_STEP_CELLS * CELL_PX)).astype(
        np.float32
    )
    skin, nearness = (
        cv2.remap(values.astype(np.float32), on_grid, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for values in (skin, nearness)
    )
    return skin > 0.3, 1 / nearness


def _distorted(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """Where pixels of the undistorted picture are in the raw one."""
    rays = np.concatenate([(pixels - camera.centre_px) / camera.focal_px, np.ones_like(pixels[..., :1])], -1)
    return camera.placed(np.eye(4)).project(rays)

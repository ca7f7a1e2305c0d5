"""A video of what the tracker did: the cells that it trusted, and the head's axes as it tracked them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from headforge.files import replacing
from headforge.formats.footage import Footage, GreyBytes
from headforge.formats.video import h264_writer
from headforge.measures.frames import transform_points
from headforge.studies.pose.predict.tracker import Flag, Tracked
from headforge.studies.pose.tracking.estimator import Tracing
from headforge.studies.pose.tracking.matching import GXX, GYY

_TILE_HEIGHT_PX, _TILES_ACROSS = 480, 4
_AXES_MM = np.array([0.0, 108, -30]) + np.vstack([np.zeros(3), 50 * np.eye(3)])  # from the nose's tip
_RED, _GREEN, _BLUE, _YELLOW = (60, 60, 255), (80, 230, 80), (255, 140, 60), (60, 230, 255)
_SUBPIXEL_BITS = 4


def with_overlay(
    frames: Iterable[Tracked], footage: Footage, path: Path, rate_hz: float
) -> Iterator[Tracked]:
    """Pass `frames` on, while drawing each over its images into the MP4 file at `path`."""
    sizes_px = footage.sizes_px()
    to_grey = [GreyBytes() for _ in sizes_px]
    with replacing(path) as file, h264_writer(file, rate_hz=rate_hz, crf=23, preset="veryfast") as write:
        for index, (frame, pictures) in enumerate(zip(frames, footage, strict=True)):
            tiles = []
            for camera, (picture, (width, height)) in enumerate(zip(pictures, sizes_px, strict=True)):
                grey = np.zeros((height, width), np.uint8) if picture is None else to_grey[camera](picture)
                size_px = (round(width * _TILE_HEIGHT_PX / height), _TILE_HEIGHT_PX)
                tiles.append(
                    cv2.cvtColor(cv2.resize(grey, size_px, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR)
                )
            if frame.tracing:
                _draw_tracing(tiles, frame.tracing)
            colour = _GREEN if frame.flag == Flag.OK else _RED
            cv2.putText(tiles[0], f"{index} {frame.flag}", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2)
            write(_mosaic(tiles))
            yield frame


def _draw_tracing(tiles: list[np.ndarray], tracing: Tracing) -> None:
    """A green dot's area is its cell's share in the fit. A cell with next to none is a yellow speck."""
    alignment = tracing.alignment
    rays = alignment.rays
    sums = alignment.evidence.sums
    information = alignment.weights * (sums[:, GXX] + sums[:, GYY])
    shares = (information / (np.quantile(information, 0.9) + 1e-9)).clip(0, 1)
    points_mm = transform_points(alignment.motion, rays.origins_mm[rays.cells[:, 0]] + rays.reaches_mm)
    for view, index in enumerate(tracing.camera_indices):
        tile = tiles[index]
        camera = tracing.cameras[index].resized((tile.shape[1], tile.shape[0]))
        is_own = rays.cells[:, 0] == view
        centres = _fixed_point(camera.project(points_mm[is_own]))
        spacing = np.sqrt(cv2.contourArea(cv2.convexHull(centres)) / len(centres))
        for centre, share in zip(centres.tolist(), shares[is_own], strict=True):
            colour = _GREEN if share > 0.05 else _YELLOW
            radius = round(0.3 * spacing * np.sqrt(share))
            cv2.circle(tile, centre, radius, colour, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
        origin, *tips = _fixed_point(camera.project(transform_points(tracing.head_motion, _AXES_MM))).tolist()
        for tip, colour in zip(tips, (_RED, _GREEN, _BLUE), strict=True):
            cv2.line(tile, origin, tip, colour, 2, cv2.LINE_AA, _SUBPIXEL_BITS)


def _fixed_point(pixels_px: np.ndarray) -> np.ndarray:
    return np.rint(pixels_px.clip(-1e5, 1e5) * 2**_SUBPIXEL_BITS).astype(np.int32)


def _mosaic(tiles: list[np.ndarray]) -> np.ndarray:
    rows = [np.hstack(tiles[first : first + _TILES_ACROSS]) for first in range(0, len(tiles), _TILES_ACROSS)]
    width = max(row.shape[1] for row in rows)
    return np.vstack([np.pad(row, [(0, 0), (0, width - row.shape[1]), (0, 0)]) for row in rows])

"""Training samples for the head finder: rendered views, cut out and degraded as real cameras would."""

from typing import NamedTuple

import cv2
import numpy as np

from headforge.datasets.dataset import Dataset
from headforge.geometry.camera import pixel_grid
from headforge.geometry.patterns import random_pattern, smooth_noise
from headforge.jobs.threads import map_threads
from headforge.studies.pose.fields import PixelClass, cameras_of
from headforge.studies.pose.tracking.networks import (
    FINDER_STRIDE_PX,
    PLACE_CENTRE_MM,
    PLACE_UNIT_MM,
    finder_input,
)

_SIDE_PX = 128
_PATTERNS = 300
_WHOLE_HEAD_MM = 260.0  # a narrower view cuts the head off, which shows if it is made much smaller


class _View(NamedTuple):
    image: np.ndarray  # float32 grey levels
    classes: np.ndarray
    places_mm: np.ndarray  # once it is cut out, only at the network's outputs


def draw_finder_samples(dataset: Dataset, split: str, count: int, seed: list[int]) -> list[np.ndarray]:
    """About `count` inputs, with their classes at half size and their places at a quarter.

    A place is in the network's own unit, and NaN off the head. Each `seed` gives other samples.
    """
    frames = [(group, index) for group, span in dataset.spans(split) for index in range(*span)]
    wanted = -(-count // len(cameras_of(frames[0][0])))
    order = np.resize(np.random.default_rng(seed).permutation(len(frames)), wanted)

    patterns = _patterns(np.random.default_rng([*seed, wanted]))

    def samples_of(number: int) -> list[tuple[np.ndarray, ...]]:
        group, index = frames[order[number]]
        rng = np.random.default_rng([*seed, number])
        fields = dataset.sample(index, ["images", "mask", "template"]).values()
        samples = []
        for camera, image, classes, places_mm in zip(cameras_of(group).values(), *fields, strict=True):
            mm_per_px = np.linalg.norm(camera.position_mm - PLACE_CENTRE_MM) / camera.focal_px[0]
            view = _View(image.astype(np.float32), classes, places_mm)
            samples.append(_sample(view, float(mm_per_px), patterns, rng))
        return samples

    samples = [sample for some in map_threads(samples_of, range(wanted)) for sample in some]
    return [np.array(part) for part in zip(*samples, strict=True)]


def _sample(
    view: _View, mm_per_px: float, patterns: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    view = _cut_out(view, mm_per_px, rng)
    view = _with_backdrop(view, _pattern(patterns, rng), rng)
    if rng.uniform() < 0.25:
        view = _occluded(view, _pattern(patterns, rng), rng)
    places = (view.places_mm - PLACE_CENTRE_MM) / PLACE_UNIT_MM
    at_outputs = view.classes[
        FINDER_STRIDE_PX // 2 :: FINDER_STRIDE_PX, FINDER_STRIDE_PX // 2 :: FINDER_STRIDE_PX
    ]
    places[(at_outputs != PixelClass.RIGID_SKIN) & (at_outputs != PixelClass.MOVING_SKIN)] = np.nan
    classes = view.classes[rng.integers(2) :: 2, rng.integers(2) :: 2]
    return finder_input(_filmed(view.image, rng)).astype(np.float16), classes, places.astype(np.float16)


def _cut_out(view: _View, mm_per_px: float, rng: np.random.Generator) -> _View:
    """Scaled, rotated, shifted and perhaps mirrored. Outside the rendered view the image is NaN."""
    height, width = view.image.shape
    field_mm = mm_per_px * min(height, width)
    filling_zoom = _SIDE_PX / min(height, width)
    least_zoom = filling_zoom * (0.42 if field_mm > _WHOLE_HEAD_MM else 0.85)
    most_zoom = max(min(mm_per_px / 0.85, 1.7), least_zoom)
    zoom = float(np.exp(rng.uniform(np.log(least_zoom), np.log(most_zoom))))
    angle_deg = rng.normal(0, 12) if rng.uniform() < 0.7 else rng.uniform(-50, 50)

    centre_px = np.array([width - 1, height - 1]) / 2
    affine = cv2.getRotationMatrix2D(centre_px.tolist(), angle_deg, zoom)
    affine[0] *= np.exp(rng.normal(0, 0.04))  # faces are wider and narrower than ours
    is_mirrored = rng.uniform() < 0.5
    affine[0] *= -1 if is_mirrored else 1
    play_px = abs(zoom * min(height, width) - _SIDE_PX) / 2 + 10
    affine[:, 2] = _SIDE_PX / 2 + rng.uniform(-play_px, play_px, 2) - affine[:, :2] @ centre_px

    def warped(values: np.ndarray, interpolation: int, outside: float) -> np.ndarray:
        size_px = (_SIDE_PX, _SIDE_PX)
        return cv2.warpAffine(values, affine, size_px, flags=interpolation, borderValue=(outside,) * 4)

    image = cv2.GaussianBlur(view.image, (0, 0), 0.35 / zoom) if zoom < 0.9 else view.image
    outputs_px = cv2.transform(
        pixel_grid((_SIDE_PX, _SIDE_PX), FINDER_STRIDE_PX), cv2.invertAffineTransform(affine)
    )
    columns, rows = np.rint(outputs_px).clip(0, [width - 1, height - 1]).astype(int).transpose(2, 0, 1)
    places_mm = view.places_mm[rows, columns].astype(np.float32)
    places_mm[..., 0] *= -1 if is_mirrored else 1
    classes = warped(view.classes, cv2.INTER_NEAREST, PixelClass.BACKGROUND)
    return _View(warped(image, cv2.INTER_LINEAR, np.nan), classes, places_mm)


def _with_backdrop(view: _View, backdrop: np.ndarray, rng: np.random.Generator) -> _View:
    """A pattern outside the view, often in place of its background too, and sometimes of the head."""
    is_outside = np.isnan(view.image)
    image = np.where(is_outside, backdrop, view.image)
    classes = np.where(is_outside, np.uint8(PixelClass.BACKGROUND), view.classes)
    draw = rng.uniform()
    if draw < 0.05:
        return view._replace(image=backdrop, classes=np.zeros_like(classes))
    if draw < 0.45:
        coverage = cv2.GaussianBlur((classes != PixelClass.BACKGROUND).astype(np.float32), (3, 3), 0.5)
        image = backdrop + coverage * (image - backdrop)
    if rng.uniform() < 0.4:  # real skin has more marks and creases than ours
        marks = smooth_noise(_SIDE_PX, int(rng.integers(10, 70)), rng)
        image *= np.exp(rng.uniform(0, 0.1) * marks * (classes != PixelClass.BACKGROUND))
    return view._replace(image=image, classes=classes)


def _occluded(view: _View, pattern: np.ndarray, rng: np.random.Generator) -> _View:
    """Behind a bar or a box, black or patterned, as of a rig that we do not model."""
    sides_px = (rng.uniform(30, 200), np.exp(rng.uniform(0.7, 3.6)))
    corners_px = cv2.boxPoints((rng.uniform(0, _SIDE_PX, 2).tolist(), sides_px, rng.uniform(0, 180)))
    coverage = cv2.fillConvexPoly(np.zeros_like(view.classes), corners_px.astype(np.int32), 255, cv2.LINE_AA)
    front = pattern if rng.uniform() < 0.7 else 0
    image = view.image + coverage / np.float32(255) * (front - view.image)
    return view._replace(image=image, classes=np.where(coverage > 127, np.uint8(0), view.classes))


def _patterns(rng: np.random.Generator) -> np.ndarray:
    """Drawing is slow, so an epoch's samples take their patterns from these few large ones."""
    sharp = (np.sqrt(random_pattern(_SIDE_PX * 3 // 2, rng)) for _ in range(_PATTERNS))
    return np.array(
        [cv2.GaussianBlur(pattern, (0, 0), rng.uniform(0.4, 1.2)) for pattern in sharp], np.float32
    )


def _pattern(patterns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    row, column = rng.integers(_SIDE_PX // 2, size=2)
    pattern = patterns[rng.integers(len(patterns)), row : row + _SIDE_PX, column : column + _SIDE_PX]
    return rng.uniform(0, 60) + rng.uniform(20, 260) * np.rot90(pattern, rng.integers(4))


def _filmed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Uneven light, another response and exposure, haze, blur or sharpening, noise and compression."""
    unevenness = rng.uniform(0, 0.7) ** 2 * smooth_noise(_SIDE_PX, int(rng.integers(2, 7)), rng)
    light = cv2.pow(image.clip(0).astype(np.float32) / 255, np.exp(rng.normal(0, 0.3))) * np.exp(unevenness)
    highlight = rng.uniform(25, 130) if rng.uniform() < 0.3 else rng.uniform(130, 310)
    levels = light * np.float32(highlight / (np.sort(light[::8, ::8], None)[-8] + 0.02))
    if rng.uniform() < 0.4:
        levels += highlight * rng.uniform(-0.2, 0.4)
    softened = cv2.GaussianBlur(levels, (0, 0), rng.uniform(0.4, 1.4))
    levels += rng.choice([0, 1, -1], p=[0.5, 0.35, 0.15]) * (softened - levels)
    levels += rng.uniform(0, 2.2) ** 2 * rng.standard_normal(levels.shape, np.float32)
    recorded = np.rint(levels).clip(0, 255).astype(np.uint8)
    if rng.uniform() < 0.25:
        encoded = cv2.imencode(".jpg", recorded, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
        return cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)
    return recorded

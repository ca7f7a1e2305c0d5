"""Training samples for the head finder: rendered views, cut out and degraded as real cameras would."""

from typing import NamedTuple

import cv2
import numpy as np

from headforge.geometry.camera import pixel_grid
from headforge.geometry.patterns import random_pattern, smooth_noise
from headforge.studies.pose.fields import PixelClass
from headforge.studies.pose.tracking.networks import (
    FINDER_INPUTS,
    FINDER_STRIDE_PX,
    PLACE_CENTRE_MM,
    PLACE_UNIT_MM,
    finder_input,
)

_SIDE_PX = 128
_PATTERNS = 40
_WHOLE_HEAD_MM = 260.0  # a narrower view cuts the head off, which shows if it is made much smaller
INPUT_STEP = 1 / 32  # a sample's input is kept in 8 bits, in steps of this size
# The shape and type of a sample's three arrays: the input, the classes and the places.
SAMPLE_LAYOUT = (
    ((_SIDE_PX, _SIDE_PX, FINDER_INPUTS), np.int8),
    ((_SIDE_PX // 2, _SIDE_PX // 2), np.uint8),
    ((_SIDE_PX // FINDER_STRIDE_PX, _SIDE_PX // FINDER_STRIDE_PX, 3), np.float16),
)


class LabelledView(NamedTuple):
    """One camera's render, with its `mask` and `template` passes."""

    image: np.ndarray  # float32 grey levels
    classes: np.ndarray
    places_mm: np.ndarray  # once it is cut out, only at the network's outputs


def draw_sample(
    view: LabelledView, mm_per_px: float, patterns: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """A random variant of `view`, as `SAMPLE_LAYOUT` describes it.

    A place is in the network's own unit, and NaN off the head. `mm_per_px` is a pixel's size at the face,
    and `patterns` come from `draw_patterns`.
    """
    view = _cut_out(view, mm_per_px, rng)
    view = _with_backdrop(view, _pattern(patterns, rng), rng)
    if rng.uniform() < 0.3:
        view = _with_glare(view, rng)
    if rng.uniform() < 0.25:
        view = _occluded(view, _pattern(patterns, rng), rng)
    places = (view.places_mm - PLACE_CENTRE_MM) / PLACE_UNIT_MM
    middles = slice(FINDER_STRIDE_PX // 2, None, FINDER_STRIDE_PX)
    at_outputs = view.classes[middles, middles]
    places[(at_outputs != PixelClass.RIGID_SKIN) & (at_outputs != PixelClass.MOVING_SKIN)] = np.nan
    classes = view.classes[rng.integers(2) :: 2, rng.integers(2) :: 2]
    inputs = np.rint(finder_input(_filmed(view.image, rng)) / INPUT_STEP).clip(-127, 127)
    return inputs, classes, places


def _cut_out(view: LabelledView, mm_per_px: float, rng: np.random.Generator) -> LabelledView:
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
    return LabelledView(warped(image, cv2.INTER_LINEAR, np.nan), classes, places_mm)


def _with_backdrop(view: LabelledView, backdrop: np.ndarray, rng: np.random.Generator) -> LabelledView:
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


def _with_glare(view: LabelledView, rng: np.random.Generator) -> LabelledView:
    """Bright and dark patches that hide nothing: reflections in lenses, shadows, tape and make-up."""
    log_gain = np.zeros(view.image.shape, np.float32)
    for _ in range(rng.integers(1, 6)):
        centre_px = rng.normal(_SIDE_PX / 2, _SIDE_PX / 5, 2).tolist()
        axes_px = np.exp(rng.uniform(0.7, 3.8, 2)).tolist()
        cv2.ellipse(log_gain, (centre_px, axes_px, rng.uniform(0, 180)), rng.normal(0, 0.45), -1)
    softened = cv2.GaussianBlur(log_gain, (0, 0), rng.uniform(0.5, 2.5))
    return view._replace(image=view.image * np.exp(softened))


def _occluded(view: LabelledView, pattern: np.ndarray, rng: np.random.Generator) -> LabelledView:
    """Behind a bar or a box, black or patterned, as of a rig that we do not model."""
    sides_px = (rng.uniform(30, 200), np.exp(rng.uniform(0.7, 3.6)))
    corners_px = cv2.boxPoints((rng.uniform(0, _SIDE_PX, 2).tolist(), sides_px, rng.uniform(0, 180)))
    coverage = cv2.fillConvexPoly(
        np.zeros(view.classes.shape, np.uint8), corners_px.astype(np.int32), 255, cv2.LINE_AA
    )
    front = pattern if rng.uniform() < 0.7 else 0
    image = view.image + coverage / np.float32(255) * (front - view.image)
    return view._replace(image=image, classes=np.where(coverage > 127, np.uint8(0), view.classes))


def draw_patterns(rng: np.random.Generator) -> np.ndarray:
    """A few large backdrops. Drawing one is slow, so many samples take parts of the same ones."""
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

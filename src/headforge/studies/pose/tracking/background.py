"""A camera's own motion, measured on the fixed background: vibration to cancel, and bumps to flag."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from headforge.compiled import kernel
from headforge.geometry.camera import Camera
from headforge.measures.frames import transform_points
from headforge.studies.pose.fields import stored_size_px

_PATCH_PX, _MARGIN_PX = 12, 8
_FEWEST_PATCHES, _MOST_PATCHES = 8, 72
_BLUR_PX = 1.2
_LEAST_SLOPE = 1.0  # grey levels per pixel, root mean square over a patch
_PIXELS_PER_SAMPLE = 12.0  # blurring makes neighbours share their noise
_MODEL_ERROR_PX = 0.03
_LEAST_CORRELATION = 0.6
_AGREEING_CHI_SQUARED = 6.0
_BUMP_PX = 1.7
_MEMORY_FRAMES = 30


class CameraMotion(NamedTuple):
    rotation: np.ndarray  # a rotation vector, as `Camera.rotated` takes it; zero if the camera is steady
    bumped: bool  # it has moved too far to be trusted


STEADY = CameraMotion(np.zeros(3), False)


class _Patches(NamedTuple):
    """Each patch's Lucas–Kanade equations, in the camera's rotation."""

    matrices: np.ndarray  # (patch, 3, 3)
    vectors: np.ndarray  # (patch, 3)
    chi_squared: np.ndarray  # of no rotation at all
    is_found: np.ndarray

    def chi_squared_of(self, rotation: np.ndarray) -> np.ndarray:
        return self.chi_squared + (self.matrices @ rotation - 2 * self.vectors) @ rotation

    def agreeing_share(self, rotation: np.ndarray) -> float:
        """Of all the patches, found or not."""
        return float((self.is_found & (self.chi_squared_of(rotation) < _AGREEING_CHI_SQUARED)).mean())


class Background:
    """Watches the patches of `key_image` that have contrast and lie where `is_fixed` is true.

    `camera` is at the size of the images. `is_fixed` may have any size. With too few such patches, the
    camera is taken as steady.
    """

    def __init__(self, camera: Camera, key_image: np.ndarray, is_fixed: np.ndarray) -> None:
        self._camera = camera.placed(np.eye(4)).resized(stored_size_px(camera.size_px))
        width, _ = self._camera.size_px
        key = self._blurred(key_image)
        slopes = np.stack(np.gradient(key, axis=(1, 0)), -1)
        corners_px = _choose_patches(slopes, is_fixed)
        self._is_watching = len(corners_px) >= _FEWEST_PATCHES
        if not self._is_watching:
            return
        rows, columns = np.divmod(np.arange(_PATCH_PX**2), _PATCH_PX)
        self._pixels = (corners_px[:, 1:] + rows) * width + corners_px[:, :1] + columns
        self._flow_slopes = self._flow_per_radian(corners_px + (_PATCH_PX - 1) / 2)

        # A patch's brightness and contrast may change, so they are projected out of it and its gradient.
        levels = key.take(self._pixels)
        levels -= levels.mean(1, keepdims=True)
        contrasts = np.linalg.norm(levels, axis=1, keepdims=True)
        self._templates = levels / contrasts
        gradients = slopes.reshape(-1, 2)[self._pixels] / contrasts[..., None]
        gradients -= gradients.mean(1, keepdims=True)
        gradients -= self._templates[..., None] * (self._templates[:, None] @ gradients)
        self._gradients = gradients

        self._start = np.zeros(3)
        self._usual_gain = 0.0
        self._usual_shift_px2 = 0.0

    def measure(self, image: np.ndarray) -> CameraMotion:
        """The camera's motion since the keyframe. Call it for each frame in turn."""
        if not self._is_watching:
            return STEADY
        blurred = self._blurred(image)
        in_place = self._compare(blurred, np.zeros((len(self._pixels), 2)))
        if in_place.agreeing_share(np.zeros(3)) > 0.95:  # the usual case, which needs no fit
            self._usual_gain -= self._usual_gain / _MEMORY_FRAMES
            self._start = np.zeros(3)
            return STEADY
        patches, rotation = self._align(blurred, self._start)
        if patches.agreeing_share(rotation) < 0.6:  # a bump may be too large for gradients to follow
            wider = self._align(blurred, self._search(blurred))
            if wider[0].agreeing_share(wider[1]) > patches.agreeing_share(rotation) + 0.1:
                patches, rotation = wider
        if patches.is_found.mean() < 0.25:
            self._start = np.zeros(3)
            return CameraMotion(np.zeros(3), True)

        # A breathing chest or a pillow may pass for background. Only the camera moves nearly all of it.
        agreeing = (patches.chi_squared_of(rotation)[patches.is_found] < _AGREEING_CHI_SQUARED).mean()
        unmoved = (patches.chi_squared[patches.is_found] < _AGREEING_CHI_SQUARED).mean()
        gain = agreeing - unmoved if agreeing > 0.75 else 0.0
        self._usual_gain += (gain - self._usual_gain) / _MEMORY_FRAMES
        has_moved = gain > 0.25 or (self._usual_gain > 0.05 and agreeing > 0.6)
        if not has_moved:
            self._start = np.zeros(3)
            return STEADY

        shift_px2 = np.square(self._flow_slopes @ rotation).sum(1).mean()
        is_bumped = shift_px2 > max(_BUMP_PX**2, 9 * self._usual_shift_px2)
        if not is_bumped:
            self._usual_shift_px2 += (shift_px2 - self._usual_shift_px2) / _MEMORY_FRAMES
        self._start = rotation if is_bumped else np.zeros(3)
        return CameraMotion(rotation, bool(is_bumped))

    def _align(self, blurred: np.ndarray, rotation: np.ndarray) -> tuple[_Patches, np.ndarray]:
        for _ in range(4):
            whole_px = np.rint(self._flow_slopes @ rotation).clip(-_MARGIN_PX, _MARGIN_PX)
            patches = self._compare(blurred, whole_px)
            rotation = _fit_robustly(patches)
            if np.abs(self._flow_slopes @ rotation - whole_px).max() < 0.8:
                break
        return patches, rotation

    def _search(self, blurred: np.ndarray) -> np.ndarray:
        """The pan and tilt, on a coarse grid, at which some of the patches correlate best."""
        some = slice(None, None, len(self._pixels) // 16 + 1)
        steps = np.linspace(-_MARGIN_PX, _MARGIN_PX, 9) / self._camera.focal_px[0]
        rotations = np.array([[tilt, pan, 0] for tilt in steps for pan in steps])
        whole_px = np.rint(self._flow_slopes[some] @ rotations.T).clip(-_MARGIN_PX, _MARGIN_PX)
        offsets = (whole_px[:, 0] + whole_px[:, 1] * blurred.shape[1]).astype(int)
        levels = blurred.take(self._pixels[some, None] + offsets[..., None])
        levels -= levels.mean(2, keepdims=True)
        products = (levels @ self._templates[some, :, None])[..., 0]
        return rotations[(products / (np.linalg.norm(levels, axis=2) + 1e-6)).sum(0).argmax()]

    def _blurred(self, image: np.ndarray) -> np.ndarray:
        shrunk = cv2.resize(image, self._camera.size_px, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(shrunk.astype(np.float32), (7, 7), _BLUR_PX)

    def _flow_per_radian(self, centres_px: np.ndarray) -> np.ndarray:
        """(patch, 2, 3), through the lens's distortion."""
        rays = self._camera.rays(centres_px)
        step = 1e-4
        moved = [transform_points(self._camera.rotated(step * axis).from_rig, rays) for axis in np.eye(3)]
        return (
            np.stack([self._camera.project(points) - self._camera.project(rays) for points in moved], -1)
            / step
        )

    def _compare(self, blurred: np.ndarray, whole_px: np.ndarray) -> _Patches:
        offsets = (whole_px @ [1, blurred.shape[1]]).astype(int)
        levels = blurred.take(self._pixels + offsets[:, None])
        return _Patches(*_equations(levels, self._templates, self._gradients, self._flow_slopes, whole_px))


@kernel
def _equations(
    levels: np.ndarray,
    templates: np.ndarray,
    gradients: np.ndarray,
    flow_slopes: np.ndarray,
    whole_px: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The fields of `_Patches`, from the (patch, pixel) `levels` at these whole-pixel shifts."""
    count, pixels = levels.shape
    matrices = np.zeros((count, 3, 3))
    vectors = np.zeros((count, 3))
    chi_squared = np.zeros(count)
    is_found = np.zeros(count, np.bool_)
    for patch in range(count):
        total = square = product = by_x = by_y = xx = xy = yy = 0.0
        for pixel in range(pixels):
            level = np.float64(levels[patch, pixel])
            gx = gradients[patch, pixel, 0]
            gy = gradients[patch, pixel, 1]
            total += level
            square += level * level
            product += level * templates[patch, pixel]
            by_x += level * gx
            by_y += level * gy
            xx += gx * gx
            xy += gx * gy
            yy += gy * gy
        correlation = product / (math.sqrt(max(square - total * total / pixels, 0)) + 1e-6)
        if correlation <= _LEAST_CORRELATION:
            continue
        is_found[patch] = True
        determinant = (xx + 1e-9) * (yy + 1e-9) - xy * xy
        rest_x = -(yy * by_x - xy * by_y) / (product * determinant)
        rest_y = -(xx * by_y - xy * by_x) / (product * determinant)
        explained = correlation**2 * (1 - (by_x * rest_x + by_y * rest_y) / product)
        variance = _PIXELS_PER_SAMPLE * max(1 - explained, 0) / pixels + _MODEL_ERROR_PX**2 * (xx + yy)
        flow_x = whole_px[patch, 0] + rest_x
        flow_y = whole_px[patch, 1] + rest_y
        chi_squared[patch] = (xx * flow_x**2 + 2 * xy * flow_x * flow_y + yy * flow_y**2) / variance
        slopes = flow_slopes[patch]
        for i in range(3):
            pulled_x = (xx * slopes[0, i] + xy * slopes[1, i]) / variance
            pulled_y = (xy * slopes[0, i] + yy * slopes[1, i]) / variance
            vectors[patch, i] = pulled_x * flow_x + pulled_y * flow_y
            for j in range(3):
                matrices[patch, i, j] = pulled_x * slopes[0, j] + pulled_y * slopes[1, j]
    return matrices, vectors, chi_squared, is_found


def _choose_patches(slopes: np.ndarray, is_fixed: np.ndarray) -> np.ndarray:
    """The (patch, 2) top left corners: the best horizontal edges and the best vertical ones, in turn."""
    height, width, _ = slopes.shape
    fixed = cv2.resize(is_fixed.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    box = {"ksize": (_PATCH_PX, _PATCH_PX), "anchor": (0, 0)}
    energies = cv2.blur(np.square(slopes), **box)
    is_usable = (cv2.blur(fixed, **box) > 0.97) & (energies.sum(-1) > _LEAST_SLOPE**2)
    last = -_PATCH_PX - _MARGIN_PX
    grid = np.s_[_MARGIN_PX : last : _PATCH_PX * 2 // 3, _MARGIN_PX : last : _PATCH_PX * 2 // 3]
    corners_px = np.argwhere(is_usable[grid])[:, ::-1] * (_PATCH_PX * 2 // 3) + _MARGIN_PX
    ranks = np.argsort(np.argsort(-energies[grid][is_usable[grid]], axis=0), axis=0).min(1)
    best = np.argsort(ranks, kind="stable")[: 3 * _MOST_PATCHES]
    # Taking every few of the better ones spreads them, so that no one object has most.
    return corners_px[best[:: max(-(-len(best) // _MOST_PATCHES), 1)]]


def _fit_robustly(patches: _Patches) -> np.ndarray:
    """Iteratively reweighted least squares. A weak prior holds what the edges do not show."""
    prior = np.eye(3) / np.radians(0.3) ** 2
    weights = np.ones(len(patches.vectors))
    for tolerance in _AGREEING_CHI_SQUARED * np.array([30, 5, 1, 1]):
        matrix = prior + (weights @ patches.matrices.reshape(-1, 9)).reshape(3, 3)
        rotation = np.linalg.solve(matrix, weights @ patches.vectors)
        weights = 1 / np.square(1 + patches.chi_squared_of(rotation) / tolerance)
    return rotation

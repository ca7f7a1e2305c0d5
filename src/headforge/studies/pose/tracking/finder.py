"""Finding the head in one camera's image: a search over scales, then a close look at the best place."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from headforge.geometry.camera import Camera, pixel_grid
from headforge.learning.layers import NumpyLayers
from headforge.studies.pose.fields import PixelClass
from headforge.studies.pose.tracking.head_fit import HeadFit, Matches, depths_mm, fit_in_camera, misfit_mm
from headforge.studies.pose.tracking.networks import (
    CLASS_LOGITS,
    FINDER_OUTPUTS,
    FINDER_STRIDE_PX,
    FINDER_TILE_PX,
    LOG_ERROR,
    PLACE,
    PLACE_CENTRE_MM,
    PLACE_UNIT_MM,
    finder_input,
    finder_network,
)

_SEARCH_AREAS_PX = (128**2, 280**2, 620**2)  # the whole image is searched at each of these sizes
_CLOSE_MM_PER_PX = 1.35
_CLOSE_FIELD_MM = 290.0
_GOOD_ERROR_MM = 5.0
# In a mirror, x on the template changes sign, and each output's left and right logits change places.
_MIRRORED_SIGNS = np.array([-1] + [1] * (FINDER_OUTPUTS - 1), np.float32)
_MIRRORED_CHANNELS = [
    *range(CLASS_LOGITS.start),
    *(index ^ 1 for index in range(FINDER_OUTPUTS)[CLASS_LOGITS]),
]
_LEAST_MATCHES, _MOST_MATCHES = 20, 500
# Evidence is the area of the template that is recognised, and fits one pose. A clear face gives 60 to 200.
_CERTAIN_CM2 = 55.0  # a face that is the wrong way up gives less
CONVINCING_CM2 = 14.0  # clutter and hands give less
_FAINTEST_CM2 = 5.0


@dataclass(frozen=True, eq=False)
class HeadMap:
    """The finder's output for a part of an image."""

    to_image: np.ndarray  # 2×3, from the pixels of the network's input to the image's
    outputs: np.ndarray  # (row, column, channel)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(row, column, `PixelClass`), at twice the size of the other outputs."""
        rows, columns, _ = self.outputs.shape
        logits = self.outputs[..., CLASS_LOGITS].reshape(rows, columns, -1, 2, 2).transpose(0, 3, 1, 4, 2)
        odds = np.exp(logits - logits.max(-1, keepdims=True)).reshape(2 * rows, 2 * columns, -1)
        return odds / odds.sum(-1, keepdims=True)

    @cached_property
    def on_head(self) -> np.ndarray:
        """The probability of either class of skin, for each output."""
        skin = (
            self.probabilities[..., PixelClass.RIGID_SKIN] + self.probabilities[..., PixelClass.MOVING_SKIN]
        )
        return cv2.resize(skin, self.outputs.shape[1::-1], interpolation=cv2.INTER_AREA)

    @property
    def places_mm(self) -> np.ndarray:
        return PLACE_CENTRE_MM + PLACE_UNIT_MM * self.outputs[..., PLACE]

    @property
    def errors_mm(self) -> np.ndarray:
        return PLACE_UNIT_MM * (np.exp(self.outputs[..., LOG_ERROR].clip(max=3)) + 0.01)

    @property
    def size_px(self) -> tuple[int, int]:
        return FINDER_STRIDE_PX * self.outputs.shape[1], FINDER_STRIDE_PX * self.outputs.shape[0]

    def pixels_px(self) -> np.ndarray:
        """(row, column, 2): where each output is in the image."""
        return cv2.transform(pixel_grid(self.size_px, FINDER_STRIDE_PX), self.to_image)

    def sample(self, values: np.ndarray, pixels_px: np.ndarray, outside: tuple = (0,) * 4) -> np.ndarray:
        """One of this map's arrays at (row, column, 2) pixels of the image."""
        in_input = cv2.transform(pixels_px, cv2.invertAffineTransform(self.to_image))
        at = ((in_input + 0.5) * (values.shape[1] / self.size_px[0]) - 0.5).astype(np.float32)
        sampled = cv2.remap(values, at, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        is_outside = ((in_input < -0.5) | (in_input > np.subtract(self.size_px, 0.5))).any(-1)
        sampled[is_outside] = outside[: values.shape[2]] if values.ndim == 3 else outside[0]
        return sampled


@dataclass(frozen=True, eq=False)
class Sighting:
    """A head as one camera sees it."""

    head_map: HeadMap
    matches: Matches
    fit: HeadFit  # in the camera's own frame
    centre_px: np.ndarray
    mm_per_px: float
    evidence_cm2: float


class HeadFinder:
    """Runs the network whose weights are the `arrays` named `finder.*`."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._layers = NumpyLayers(arrays, "finder.")

    def find(
        self, image: np.ndarray, camera: Camera, allowed: np.ndarray | None = None, *, thorough: bool = False
    ) -> Sighting | None:
        """The most convincing head in an 8-bit grey image, which may be on its side or upside down.

        Only pixels that are true in `allowed` count. A `thorough` search does not stop at a convincing
        head. Returns None if nothing is like a head. A sighting under `CONVINCING_CM2` needs another
        camera to confirm it.
        """
        lens = camera.placed(np.eye(4))
        best = None
        for quarter_turns, head_map in self._searches(image):
            sighting = _sighting(head_map, lens, allowed)
            for is_last in (False, True):
                if sighting is not None:
                    place = (sighting.centre_px, sighting.mm_per_px, quarter_turns)
                    closer = self._look_closely(image, *place, both_ways=is_last)
                    sighting = _sighting(closer, lens, allowed)
            if sighting is not None and (best is None or sighting.evidence_cm2 > best.evidence_cm2):
                best = sighting
            if best is not None and best.evidence_cm2 > _CERTAIN_CM2 and not thorough:
                break
        return best if best is not None and best.evidence_cm2 > _FAINTEST_CM2 else None

    def read_whole(self, image: np.ndarray, mm_per_px: float) -> HeadMap:
        """The whole image, coarsely, given the size of its pixels at the head."""
        zoom = min(mm_per_px / (2 * _CLOSE_MM_PER_PX), np.sqrt(400**2 / image.size))
        return self._read(image, (0, 0), image.shape[::-1], max(zoom, np.sqrt(128**2 / image.size)), 0)

    def _searches(self, image: np.ndarray) -> Iterator[tuple[int, HeadMap]]:
        for quarter_turns in (0, 2, 1, 3):
            for area_px in _SEARCH_AREAS_PX:
                zoom = np.sqrt(area_px / image.size)
                if zoom < 1.3 or area_px == _SEARCH_AREAS_PX[0]:
                    yield quarter_turns, self._read(image, (0, 0), image.shape[::-1], zoom, quarter_turns)

    def _look_closely(
        self,
        image: np.ndarray,
        centre_px: np.ndarray,
        mm_per_px: float,
        quarter_turns: int,
        *,
        both_ways: bool,
    ) -> HeadMap:
        reach_px = _CLOSE_FIELD_MM / mm_per_px / 2
        size_px = np.array(image.shape[::-1])
        first_px = (centre_px - reach_px).clip(0, size_px - 8).astype(int)
        last_px = (centre_px + reach_px).clip(first_px + 8, size_px).astype(int)
        # A close-up is enlarged until it fills about as many pixels as a training image.
        zoom = max(mm_per_px / _CLOSE_MM_PER_PX, 128 / np.sqrt(np.prod(last_px - first_px)))
        return self._read(image, tuple(first_px), tuple(last_px), min(zoom, 3), quarter_turns, both_ways)

    def _read(
        self,
        image: np.ndarray,
        first_px: tuple,
        last_px: tuple,
        zoom: float,
        quarter_turns: int,
        both_ways: bool = False,
    ) -> HeadMap:
        """The network's view of a box of the image, scaled by `zoom` and rotated anticlockwise.

        `both_ways` averages it with the view of the mirror image, whose errors are partly others.
        """
        part = image[first_px[1] : last_px[1], first_px[0] : last_px[0]].astype(np.float32)
        size_px = np.rint(zoom * np.array(part.shape[::-1])).clip(8).astype(int)
        steps_px = np.divide(part.shape[::-1], size_px)
        part = cv2.resize(part, size_px, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
        to_image = np.column_stack([np.diag(steps_px), first_px + (steps_px - 1) / 2])
        for _ in range(quarter_turns):
            to_image = to_image @ [[0, -1, part.shape[1] - 1], [1, 0, 0], [0, 0, 1]]
            part = np.rot90(part)
        rows, columns = part.shape
        padding = [(0, -rows % FINDER_TILE_PX), (0, -columns % FINDER_TILE_PX), (0, 0)]
        inputs = np.pad(finder_input(part), padding)[None]
        outputs = finder_network(self._layers, inputs)[0]
        if both_ways:
            mirrored = finder_network(self._layers, inputs[:, :, ::-1])[0]
            outputs = (outputs + mirrored[:, ::-1, _MIRRORED_CHANNELS] * _MIRRORED_SIGNS) / 2
        return HeadMap(to_image, outputs[: -(-rows // FINDER_STRIDE_PX), : -(-columns // FINDER_STRIDE_PX)])


def _sighting(head_map: HeadMap, lens: Camera, allowed: np.ndarray | None) -> Sighting | None:
    """The pose of the head that the finder is surest of."""
    pixels_px = head_map.pixels_px()
    on_head = head_map.on_head
    if allowed is not None:
        on_head = on_head * cv2.remap(allowed.astype(np.uint8), pixels_px.astype(np.float32), None, 0)
    confidence = on_head * np.exp(-np.square(head_map.errors_mm / (2 * _GOOD_ERROR_MM)))
    # A bar may cut a face in two, so parts that are near each other belong together.
    is_head = on_head > 0.5
    _, labels = cv2.connectedComponents(cv2.dilate(is_head.astype(np.uint8), np.ones((5, 5))))
    is_head &= labels == np.bincount(labels.ravel(), (confidence * is_head).ravel()).argmax()
    count = int(is_head.sum())
    if count < _LEAST_MATCHES:
        return None

    some = np.linspace(0, count - 1, min(count, _MOST_MATCHES)).astype(int)
    pixels_px = pixels_px[is_head][some]
    places_mm = head_map.places_mm[is_head][some].astype(float)
    matches = Matches(lens.rays(pixels_px), places_mm, head_map.errors_mm[is_head][some])
    fit = fit_in_camera(matches)
    if fit is None or (depth_mm := np.median(depths_mm(fit, lens, places_mm))) < 30:
        return None

    mm_per_px = depth_mm / np.sqrt(np.prod(lens.focal_px))
    agreement = np.exp(-np.square(misfit_mm(fit, np.eye(4), matches) / (2 * _GOOD_ERROR_MM)))
    output_area_mm2 = abs(np.linalg.det(head_map.to_image[:, :2])) * (FINDER_STRIDE_PX * mm_per_px) ** 2
    evidence_cm2 = (confidence[is_head][some] * agreement).mean() * count * output_area_mm2 / 100
    centre_px = (pixels_px.min(0) + pixels_px.max(0)) / 2
    return Sighting(head_map, matches, fit, centre_px, float(mm_per_px), float(evidence_cm2))

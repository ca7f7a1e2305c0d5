"""A `RigView` from the footage itself: where the finder sees skin, and how far away it puts it."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from headforge.formats.calibration import Calibration
from headforge.geometry.camera import Camera, pixel_grid
from headforge.jobs.threads import map_threads
from headforge.studies.pose.fields import PixelClass, stored_size_px
from headforge.studies.pose.tracking.finder import CONVINCING_CM2, HeadFinder, Sighting
from headforge.studies.pose.tracking.head_fit import HEAD_SIZE_SPREAD, HeadFit, depths_mm
from headforge.studies.pose.tracking.matching import CELL_PX
from headforge.studies.pose.tracking.networks import PLACE_CENTRE_MM
from headforge.studies.pose.tracking.sightings import PlacedRig, RigMismatchError, place_rig
from headforge.studies.pose.tracking.view import RigView, skin_cells
from headforge.studies.pose.tracking.window import Window

# What a cell's features gain from the finder, and from the keyframe. A codec freezes detail that is faint in
# grey levels, whatever its contrast.
HINTS = ("on the head", "moving skin", "place error", "sideways", "forwards", "height", "grey level")
_HEAD_AREAS_PX = (9_000, 46_000)  # a smaller head is enlarged, and a larger one shrunk
_MARGIN_PX = 8
_FEWEST_CELLS = 20
# How a face departs from the depths that the finder gives: (standard deviation, correlation length) in mm.
_SHAPE_PRIOR_MM = ((5.0, 60.0), (4.0, 20.0), (5.0, 6.0))
_UNKNOWN_SHAPE_FACTOR = 5.0
_OFF_THE_MAP = (1, 0, 0, 0)  # the probabilities of the classes


@dataclass(frozen=True, eq=False)
class FoundView:
    """What the tracker needs of one keyframe. All is in the head frame."""

    rig: PlacedRig
    used: list[int]  # the cameras that see enough of the head; `view` and `windows` have only these
    view: RigView
    windows: list[Window]
    backgrounds: list[np.ndarray]  # for each used camera, where its image shows what is fixed

    def cut(self, images: list[np.ndarray]) -> np.ndarray:
        """The windows' images, from every camera's."""
        return np.array(
            [window.cut(images[index]) for index, window in zip(self.used, self.windows, strict=True)]
        )


def find_view(
    finder: HeadFinder,
    images: list[np.ndarray],
    calibration: Calibration,
    masks: list[np.ndarray] | None = None,
) -> FoundView | None:
    """Find the head in one 8-bit grey image for each camera. Returns None if no camera shows one.

    `masks`, boolean and of the images' sizes, replace the finder's own idea of what to track.
    """

    def sight(index: int, *, thorough: bool = False) -> Sighting | None:
        mask = masks[index] if masks else None
        return finder.find(images[index], calibration.cameras[index], mask, thorough=thorough)

    sightings = list(map_threads(sight, range(len(images))))
    convincing = [one if one and one.evidence_cm2 > CONVINCING_CM2 else None for one in sightings]
    if not any(convincing) and not masks:
        return None
    if not (any(convincing) and calibration.has_extrinsics):
        sightings = convincing
    try:
        rig = place_rig(calibration, sightings, masks)
    except RigMismatchError:  # a camera may have settled for a face that is the wrong way up
        rig = place_rig(
            calibration, list(map_threads(partial(sight, thorough=True), range(len(images)))), masks
        )
    faces = [
        _Face(rig, index, masks[index] if masks else None)
        for index, sighting in enumerate(rig.sightings)
        if sighting or masks
    ]
    faces = [face for face in faces if face.area_px > _FEWEST_CELLS * CELL_PX**2 / 4]
    if not faces:
        return None
    width, height = (
        (CELL_PX * np.ceil(np.max([face.size_px for face in faces], 0) / CELL_PX)).astype(int).tolist()
    )
    windows = {face: Window(face.camera, face.corner_px, (width, height), face.zoom) for face in faces}
    skin = {face: face.skin_in(window) for face, window in windows.items()}
    faces = [face for face in faces if len(skin_cells(skin[face][None])) >= _FEWEST_CELLS]
    if not faces:
        return None

    is_metric = calibration.has_extrinsics and len(faces) > 1
    depths = [face.depths_in(windows[face]) for face in faces]
    view = RigView(
        cameras=[windows[face].camera for face in faces],
        mask=np.array([skin[face] for face in faces]),
        depth_mm=np.array(depths),
        hints=np.array([face.hints_in(windows[face], images[face.index]) for face in faces]),
        relief_priors=[face.relief_prior(is_metric=is_metric) for face in faces],
        is_metric=is_metric,
    )
    backgrounds = list(map_threads(lambda face: face.background(finder, images[face.index]), faces))
    return FoundView(
        rig, [face.index for face in faces], view, [windows[face] for face in faces], backgrounds
    )


class _Face:
    """The head in one camera."""

    def __init__(self, rig: PlacedRig, index: int, mask: np.ndarray | None) -> None:
        self.index = index
        self.camera: Camera = rig.cameras[index]
        self._sighting = rig.sightings[index]
        self._mask = mask
        self._fit = HeadFit(np.eye(4), rig.head_scale)
        self._centre_depth_mm = float(depths_mm(self._fit, self.camera, PLACE_CENTRE_MM[None])[0])

        step_px = max(round(np.sqrt(np.prod(self.camera.size_px)) / 250), 1)
        pixels_px = pixel_grid(self.camera.size_px, step_px).astype(np.float32)
        on_head_px = pixels_px[self._skin_at(pixels_px)]
        self.area_px = len(on_head_px) * step_px**2
        if not self.area_px:
            return
        self.zoom = float(min(np.sqrt(np.clip(self.area_px, *_HEAD_AREAS_PX) / self.area_px), 2))
        outline_px = cv2.convexHull(on_head_px)[:, 0]
        undistorted_px = (self.camera.rays(outline_px) @ self.camera.matrix.T)[:, :2]
        self.corner_px = np.floor(undistorted_px.min(0) - _MARGIN_PX / self.zoom)
        self.size_px = (undistorted_px.max(0) - self.corner_px) * self.zoom + _MARGIN_PX

    def skin_in(self, window: Window) -> np.ndarray:
        return self._skin_at(window.seen_at_px) & window.is_inside

    def depths_in(self, window: Window) -> np.ndarray:
        """Of the window's cells. With only a mask to go by, the face is taken as flat."""
        centres_px = window.cell_centres_px(CELL_PX)
        if self._sighting is None:
            return np.full(centres_px.shape[:2], max(self._centre_depth_mm, 30))
        head_map = self._sighting.head_map
        places_mm = head_map.sample(head_map.places_mm, centres_px, tuple(PLACE_CENTRE_MM))
        return (
            depths_mm(self._fit, self.camera, places_mm.reshape(-1, 3)).reshape(places_mm.shape[:2]).clip(20)
        )

    def hints_in(self, window: Window, image: np.ndarray) -> np.ndarray:
        centres_px = window.cell_centres_px(CELL_PX)
        levels = cv2.resize(window.cut(image), centres_px.shape[1::-1], interpolation=cv2.INTER_AREA)
        log_level = np.log(levels.clip(4) / 60)
        if self._sighting is None:
            return np.dstack([np.zeros((*levels.shape, len(HINTS) - 1)), log_level])
        head_map = self._sighting.head_map
        probabilities = head_map.sample(head_map.probabilities, centres_px, _OFF_THE_MAP)
        moving = probabilities[..., PixelClass.MOVING_SKIN]
        on_head = probabilities[..., PixelClass.RIGID_SKIN] + moving
        log_error = head_map.sample(np.log(head_map.errors_mm / 6), centres_px)
        places = head_map.sample((head_map.places_mm - PLACE_CENTRE_MM) / 40, centres_px)
        sideways = np.abs(places[..., 0]) - 1
        return np.dstack([4 * (on_head - 1), 2 * moving, log_error, sideways, places[..., 1:], log_level])

    def relief_prior(self, *, is_metric: bool) -> tuple[tuple[float, float], ...]:
        """As relative inverse depths and lengths in cells. Only placed cameras can tell the head's size."""
        depth_mm = max(self._centre_depth_mm - 25, 30)  # the skin is nearer than the face's centre
        mm_per_cell = CELL_PX * depth_mm / (self.zoom * np.sqrt(np.prod(self.camera.focal_px)))
        factor = 1 if self._sighting else _UNKNOWN_SHAPE_FACTOR
        shape = [(factor * spread / depth_mm, length / mm_per_cell) for spread, length in _SHAPE_PRIOR_MM]
        return tuple(shape if is_metric else [*shape, (HEAD_SIZE_SPREAD, 1e4)])

    def background(self, finder: HeadFinder, image: np.ndarray) -> np.ndarray:
        """Where the image shows neither the head nor the body, nor anything close to them."""
        size_px = stored_size_px(self.camera.size_px)
        steps_px = np.divide(self.camera.size_px, size_px)
        pixels_px = ((pixel_grid(size_px) + 0.5) * steps_px - 0.5).astype(np.float32)
        mm_per_px = max(self._centre_depth_mm, 30) / self.camera.focal_px[0]
        is_fixed = ~self._skin_at(pixels_px)
        head_maps = [
            finder.read_whole(image, mm_per_px),
            *([self._sighting.head_map] if self._sighting else []),
        ]
        for head_map in head_maps:
            is_fixed &= (
                head_map.sample(head_map.probabilities[..., PixelClass.BACKGROUND], pixels_px, (1,)) > 0.6
            )
        return cv2.erode(is_fixed.astype(np.uint8), np.ones((7, 7))) > 0

    def _skin_at(self, pixels_px: np.ndarray) -> np.ndarray:
        if self._mask is not None:
            return cv2.remap(self._mask.astype(np.uint8), pixels_px, None, cv2.INTER_NEAREST) > 0
        assert self._sighting
        head_map = self._sighting.head_map
        skin = head_map.probabilities[..., [PixelClass.RIGID_SKIN, PixelClass.MOVING_SKIN]].sum(-1)
        return head_map.sample(skin, pixels_px) > 0.7

"""From the cameras' sightings of the head to one rig around it, in the head's own frame."""

from dataclasses import dataclass

import numpy as np

from headforge.errors import InputError
from headforge.formats.calibration import Calibration
from headforge.geometry.camera import Camera
from headforge.measures.frames import rigid_matrix, rotation_angle_deg, transform_points
from headforge.studies.pose.tracking.finder import Sighting
from headforge.studies.pose.tracking.head_fit import HEAD_SIZE_SPREAD, HeadFit, misfit_mm, refine_fit
from headforge.studies.pose.tracking.networks import PLACE_CENTRE_MM

_LARGEST_MISFIT_MM = 12.0
_LARGEST_ANGLE_DEG = 50.0
_SURE_CM2 = 30.0  # a sighting with less evidence may be wrong, and cannot refute a calibration
_SCALES = (0.55, 1.35)  # from an infant's head to more than any adult's
_FACE_SIDE_MM = 130.0  # of a square with the area of a face
_FACING = np.array([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]])  # a camera's axes when it faces an upright head


class RigMismatchError(InputError):
    """The cameras, as calibrated, cannot all be seeing one head."""


@dataclass(frozen=True, eq=False)
class PlacedRig:
    cameras: list[Camera]  # in the head frame
    sightings: list[Sighting | None]  # None where a camera found no head, or one that the others deny
    head_scale: float  # against the template
    to_calibration: np.ndarray  # 4×4, from the head frame to the frame of the calibration


def place_rig(
    calibration: Calibration, sightings: list[Sighting | None], masks: list[np.ndarray] | None
) -> PlacedRig:
    """Fit one head to all `sightings`. A camera without one is placed from its mask, if there are `masks`."""
    if calibration.has_extrinsics:
        return _among_placed_cameras(calibration.cameras, sightings, masks)
    cameras = []
    for index, (camera, sighting) in enumerate(zip(calibration.cameras, sightings, strict=True)):
        if sighting:
            camera = camera.placed(sighting.fit.placement)
        elif masks:
            camera = camera.placed(_facing(_nominal_centre_mm(camera, masks[index])))
        cameras.append(camera)
    return PlacedRig(cameras, sightings, 1.0, np.eye(4))


def _among_placed_cameras(
    cameras: list[Camera], sightings: list[Sighting | None], masks: list[np.ndarray] | None
) -> PlacedRig:
    if not any(sightings):
        assert masks
        fit = HeadFit(cameras[0].to_rig @ _facing(_masked_centre_mm(cameras, masks)), 1.0)
    else:
        fit, agrees = _consensus(cameras, sightings)
        is_sure = np.array([bool(one and one.evidence_cm2 > _SURE_CM2) for one in sightings])
        if (is_sure & ~np.array(agrees)).sum() >= sum(agrees):
            raise RigMismatchError(_disagreement(cameras, sightings))
        sightings = [
            sighting if agreeing else None for sighting, agreeing in zip(sightings, agrees, strict=True)
        ]
    in_head_frame = [camera.placed(camera.from_rig @ fit.placement) for camera in cameras]
    return PlacedRig(in_head_frame, sightings, fit.scale, fit.placement)


def _consensus(cameras: list[Camera], sightings: list[Sighting | None]) -> tuple[HeadFit, list[bool]]:
    """The head that the most cameras agree on, and which those are. The least sure are left out first."""
    found = {index: sighting for index, sighting in enumerate(sightings) if sighting}
    chosen = sorted(found, key=lambda index: -found[index].evidence_cm2)
    while True:
        fit = HeadFit(cameras[chosen[0]].to_rig @ found[chosen[0]].fit.placement, 1.0)
        if len(chosen) == 1:
            break
        to_rig = [cameras[index].to_rig for index in chosen]
        matches = [found[index].matches for index in chosen]
        fit = refine_fit(fit, to_rig, matches, size_spread=4 * HEAD_SIZE_SPREAD)
        fit = refine_fit(fit, to_rig, matches, size_spread=2 * HEAD_SIZE_SPREAD)
        excess_mm = [
            np.median(misfit_mm(fit, placement, own)) - np.median(own.errors_mm)
            for placement, own in zip(to_rig, matches, strict=True)
        ]
        turns_deg = [_angle_deg(fit, cameras[index], found[index]) for index in chosen]
        if (
            max(excess_mm) < _LARGEST_MISFIT_MM
            and max(turns_deg) < _LARGEST_ANGLE_DEG
            and _SCALES[0] < fit.scale < _SCALES[1]
        ):
            break
        chosen.pop(int(np.argmax(excess_mm)) if len(chosen) > 2 else -1)
    return fit, [index in chosen for index in range(len(cameras))]


def _angle_deg(fit: HeadFit, camera: Camera, sighting: Sighting) -> float:
    """Between the head as fitted, and as one camera alone sees it."""
    difference = (camera.from_rig @ fit.placement)[:3, :3].T @ sighting.fit.placement[:3, :3]
    return rotation_angle_deg(difference)


def _disagreement(cameras: list[Camera], sightings: list[Sighting | None]) -> str:
    if len(cameras) == 2 and all(_consensus(cameras[::-1], sightings)[1]):
        return "The cameras look swapped. Give them in the calibration's order."
    return (
        "The cameras do not see the head in one place, so the calibration does not fit this footage. "
        "Check the cameras' order, and that `T` or `tvec` is in mm."
    )


def _mask_ray(camera: Camera, mask: np.ndarray) -> np.ndarray:
    return camera.rays(np.argwhere(mask).mean(0)[::-1])


def _nominal_centre_mm(camera: Camera, mask: np.ndarray) -> np.ndarray:
    """The face's centre in the camera's frame, if the mask is the size of a face."""
    return _mask_ray(camera, mask) * _FACE_SIDE_MM * np.sqrt(np.prod(camera.focal_px) / mask.sum())


def _masked_centre_mm(cameras: list[Camera], masks: list[np.ndarray]) -> np.ndarray:
    """The point nearest to the rays through the masks' centres, in the first camera's frame."""
    weak_prior = 1e-3
    matrix = weak_prior * np.eye(3)
    vector = weak_prior * transform_points(cameras[0].to_rig, _nominal_centre_mm(cameras[0], masks[0]))[0]
    for camera, mask in zip(cameras, masks, strict=True):
        direction = camera.to_rig[:3, :3] @ _mask_ray(camera, mask)
        across_ray = np.eye(3) - np.outer(direction, direction) / (direction @ direction)
        matrix += across_ray
        vector += across_ray @ camera.position_mm
    return transform_points(cameras[0].from_rig, np.linalg.solve(matrix, vector))[0]


def _facing(centre_mm: np.ndarray) -> np.ndarray:
    """The 4×4 into a camera's frame from that of a head that faces it, with its face at `centre_mm`."""
    return rigid_matrix(_FACING, centre_mm - _FACING @ PLACE_CENTRE_MM)

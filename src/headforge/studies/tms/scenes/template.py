"""The embedded head as smooth fields, which a procedural head bends and builds its layers on."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from headforge.assets.anatomy.labels import Region, Tissue, embedded_anatomy
from headforge.assets.anatomy.outline import grown
from headforge.geometry.volume import Volume, grid_affine

_VOXEL_MM, _BRIDGED_MM = 2, 10
_MARGIN = 12  # voxels, for layers thicker than the embedded head's


@dataclass(frozen=True)
class Template:
    outer: Volume  # mm outside the brain's hull, and outside the skin; the shares of facial bone and of eye
    inner: Volume  # mm inside the brain; the shares of CSF, nuclei and hindbrain; the outward normal


@cache
def hull() -> Volume:
    """How far outside the brain each place is, with its clefts bridged, in mm."""
    anatomy = embedded_anatomy()
    bridged = ~grown(~grown(_share(anatomy.brain) > 0.5, _BRIDGED_MM, _VOXEL_MM), _BRIDGED_MM, _VOXEL_MM)
    affine = anatomy.affine @ grid_affine(_VOXEL_MM, [0.5] * 3) @ grid_affine(1, [-_MARGIN, -_MARGIN, 0])
    return Volume(_signed_distance_mm(bridged), affine)


@cache
def template() -> Template:
    anatomy, hull_mm = embedded_anatomy(), hull().values
    tissues, regions = anatomy.tissues, anatomy.regions
    head = _share(tissues > 0) > 0.5
    head[..., :3] = head[..., 3:4]  # the neck goes on below the volume
    membranes = _share(np.isin(regions, (Region.FALX, Region.TENTORIUM))) > 0.3
    depth_mm = -_signed_distance_mm((_share(anatomy.brain) > 0.5) & ~membranes, smoothing=0.7)
    normal = -np.stack(np.gradient(ndimage.gaussian_filter(depth_mm, 1.5)), -1)
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True) + 0.05
    hindbrain = _share(np.isin(regions, (Region.CEREBELLUM, Region.BRAINSTEM)))
    grey = _share(tissues == Tissue.GREY)
    outer = [
        hull_mm,
        _signed_distance_mm(head),
        _share(tissues == Tissue.BONE) * (hull_mm > 11),
        _share(tissues == Tissue.EYES),
    ]
    inner = [
        depth_mm,
        ndimage.gaussian_filter(_share(tissues == Tissue.CSF), 0.6) * np.clip(depth_mm / 6 - 0.5, 0, 1),
        grey * np.maximum(np.clip(depth_mm / 6 - 3, 0, 1), hindbrain),
        ndimage.gaussian_filter(hindbrain, 1),
        *np.moveaxis(normal, -1, 0),
    ]
    return Template(*(hull().like(np.stack(fields, -1).astype(np.float32)) for fields in (outer, inner)))


def _share(mask: np.ndarray) -> np.ndarray:
    return np.pad(Volume(mask, np.eye(4)).halved().values, [(_MARGIN, _MARGIN)] * 2 + [(0, _MARGIN)])


def _signed_distance_mm(mask: np.ndarray, smoothing: float = 1.5) -> np.ndarray:
    """Positive outside, on 2 mm voxels."""
    steps = np.where(
        mask, 0.5 - ndimage.distance_transform_edt(mask), ndimage.distance_transform_edt(~mask) - 0.5
    )
    return ndimage.gaussian_filter(_VOXEL_MM * steps.astype(np.float32), smoothing, mode="nearest")

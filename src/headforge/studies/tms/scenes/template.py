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
def template() -> Template:
    anatomy = embedded_anatomy()
    tissues, regions = anatomy.tissues, anatomy.regions

    def share(mask: np.ndarray) -> np.ndarray:
        return np.pad(Volume(mask, anatomy.affine).halved().values, [(_MARGIN, _MARGIN)] * 2 + [(0, _MARGIN)])

    hull = ~grown(~grown(share(anatomy.brain) > 0.5, _BRIDGED_MM, _VOXEL_MM), _BRIDGED_MM, _VOXEL_MM)
    hull_mm, head = signed_distance_mm(hull), share(tissues > 0) > 0.5
    head[..., :3] = head[..., 3:4]  # the neck goes on below the volume
    membranes = share(np.isin(regions, (Region.FALX, Region.TENTORIUM))) > 0.3
    depth_mm = -signed_distance_mm((share(anatomy.brain) > 0.5) & ~membranes, smoothing=0.7)
    normal = -np.stack(np.gradient(ndimage.gaussian_filter(depth_mm, 1.5)), -1)
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True) + 0.05
    hindbrain = share(np.isin(regions, (Region.CEREBELLUM, Region.BRAINSTEM)))
    grey = share(tissues == Tissue.GREY)
    outer = [
        hull_mm,
        signed_distance_mm(head),
        share(tissues == Tissue.BONE) * (hull_mm > 11),
        share(tissues == Tissue.EYES),
    ]
    inner = [
        depth_mm,
        ndimage.gaussian_filter(share(tissues == Tissue.CSF), 0.6) * np.clip(depth_mm / 6 - 0.5, 0, 1),
        grey * np.maximum(np.clip(depth_mm / 6 - 3, 0, 1), hindbrain),
        ndimage.gaussian_filter(hindbrain, 1),
        *np.moveaxis(normal, -1, 0),
    ]
    affine = Volume(tissues, anatomy.affine).halved().affine @ grid_affine(1, [-_MARGIN, -_MARGIN, 0])
    return Template(*(Volume(np.stack(fields, -1).astype(np.float32), affine) for fields in (outer, inner)))


def signed_distance_mm(mask: np.ndarray, smoothing: float = 1.5) -> np.ndarray:
    """Positive outside, on 2 mm voxels."""
    steps = np.where(
        mask, 0.5 - ndimage.distance_transform_edt(mask), ndimage.distance_transform_edt(~mask) - 0.5
    )
    return ndimage.gaussian_filter(_VOXEL_MM * steps.astype(np.float32), smoothing, mode="nearest")

"""Any T1, as the networks take it."""

import numpy as np
from scipy import ndimage

from headforge.assets.anatomy.outline import largest_part
from headforge.errors import InputError
from headforge.geometry.volume import Volume
from headforge.studies.tms.fields import T1_LEVELS

_FOREGROUND = 0.22 * T1_LEVELS
_CLOSING_VOXELS = 4
_SKULL_DIP = 0.85


def normalised(t1: Volume) -> Volume:
    """On 1 mm voxels along the world's axes, in grey levels that put typical bright tissue at T1_LEVELS."""
    t1 = t1.like(np.nan_to_num(t1.values.astype(np.float32), posinf=0, neginf=0))
    affine, shape = t1.upright_grid(1)
    if shape != t1.shape or not np.allclose(affine, t1.affine, atol=1e-3):
        excess_mm = np.where(t1.spacing_mm < 0.9, 0.4 * np.sqrt((1 - t1.spacing_mm**2).clip(0)), 0)
        t1 = t1.smoothed(excess_mm).linear_on(affine, shape)
    sample = t1.values[::3, ::3, ::3]
    dark = np.percentile(sample, 1) if sample.min() < 0 else 0  # as after z-scoring
    bright = np.percentile(sample[sample >= sample.mean()], 65)
    return t1.like(
        np.rint((t1.values - dark) * (T1_LEVELS / max(bright - dark, 1e-30))).clip(0, 255).astype(np.uint8)
    )


def outline(t1: Volume) -> Volume:
    """Whatever the skin encloses, by a threshold, on 2 mm voxels. It takes a normalised T1."""
    coarse = t1.halved()
    bright = ndimage.binary_opening(coarse.values > _FOREGROUND)
    if not bright.any():
        return coarse.like(bright)
    solid = ndimage.binary_dilation(np.pad(bright, _CLOSING_VOXELS + 1), iterations=_CLOSING_VOXELS)
    solid = ndimage.binary_fill_holes(
        solid, np.pad(np.ones((3, 3, 1), bool), ((0, 0), (0, 0), (1, 1)))
    )  # by slice
    solid = ndimage.binary_erosion(solid, iterations=_CLOSING_VOXELS)[
        (slice(_CLOSING_VOXELS + 1, -_CLOSING_VOXELS - 1),) * 3
    ]
    return coarse.like(largest_part(solid))


def require_scalp(t1: Volume, solid: Volume, source: str) -> None:
    """Going into a whole head, bright scalp comes before dark skull. A bare brain has no such dip."""
    if solid.values.sum() * solid.voxel_ml < 300:
        raise InputError(f"{source} shows no head. Give a whole-head T1, with its true voxel size.")
    depths = np.rint(ndimage.distance_transform_edt(np.pad(solid.values, 1))[1:-1, 1:-1, 1:-1])
    top = np.flatnonzero(solid.values.any((0, 1)))[-1]
    upper = np.s_[..., max(top - 35, 0) :]
    profile = ndimage.median(t1.halved().values[upper], depths[upper], np.arange(1, 11))
    if not np.any(profile < _SKULL_DIP * np.maximum.accumulate(profile)):
        raise InputError(f"{source} shows no scalp and skull. Give the T1 before skull stripping.")

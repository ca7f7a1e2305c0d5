"""MNI coordinates and 10–20 sites on the user's head."""

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares

from headforge.assets.anatomy.labels import MNI_TO_EMBEDDED
from headforge.assets.anatomy.outline import grown, largest_part
from headforge.errors import InputError, nearest
from headforge.formats.nifti import read_volume
from headforge.geometry.volume import Volume
from headforge.measures.frames import pose_to_matrix, transform_points
from headforge.studies.tms.predict.routes import Head
from headforge.studies.tms.scenes import template
from headforge.studies.tms.tissues import is_brain

# MNI mm: Oostenveld and Praamstra's (2001) sites on the Colin27 head. Even numbers mirror the odd ones.
_LEFT_SITES = {
    "Fpz": (0, 88, -2), "Fp1": (-30, 84, -7), "AFz": (0, 81, 35), "AF3": (-35, 77, 21),
    "AF7": (-55, 69, -11), "Fz": (0, 59, 66), "F1": (-28, 57, 60), "F3": (-51, 54, 42),
    "F5": (-66, 49, 17), "F7": (-72, 43, -12), "FCz": (0, 27, 89), "FC1": (-34, 26, 80),
    "FC3": (-61, 23, 56), "FC5": (-78, 19, 24), "FT7": (-81, 15, -11), "Cz": (0, -9, 100),
    "C1": (-37, -10, 89), "C3": (-66, -11, 64), "C5": (-82, -13, 29), "T7": (-85, -16, -9),
    "CPz": (0, -47, 99), "CP1": (-37, -47, 91), "CP3": (-65, -47, 66), "CP5": (-81, -46, 31),
    "TP7": (-85, -46, -7), "Pz": (0, -81, 83), "P1": (-30, -80, 76), "P3": (-54, -79, 56),
    "P5": (-68, -76, 28), "P7": (-73, -73, -3), "POz": (0, -102, 51), "PO3": (-37, -101, 37),
    "PO7": (-55, -98, 3), "Oz": (0, -115, 15), "O1": (-30, -112, 9),
    "T3": (-85, -16, -9), "T5": (-73, -73, -3),  # the old names of T7 and P7
}  # fmt: skip
SITES = _LEFT_SITES | {
    f"{name[:-1]}{int(name[-1]) + 1}": (-x, y, z)
    for name, (x, y, z) in _LEFT_SITES.items()
    if name[-1] != "z"
}
_BRIDGED_MM, _WORST_FIT_MM, _LEAST_BRAIN_ML = 10, 3.5, 500


def site_mni_mm(name: str) -> np.ndarray:
    sites = {known.lower(): place for known, place in SITES.items()}
    if name.lower() not in sites:
        raise InputError(f"--at {name}: there is no such 10–20 site. Did you mean {nearest(name, SITES)}?")
    return np.array(sites[name.lower()], float)


def from_mni(head: Head, points_mm: np.ndarray) -> np.ndarray:
    """By an `m2m` folder's own warp, or else by an affine fit of the brain's outline."""
    home = head.path.resolve().parent if head.path.resolve().parent.name.startswith("m2m_") else head.path
    if (warp := home / "toMNI/MNI2Conform_nonl.nii.gz").is_file():
        places, affine = read_volume(warp)
        return Volume(places.reshape(*places.shape[:3], 3), affine).linear(points_mm).astype(float)
    return transform_points(np.linalg.inv(_to_embedded(head)) @ MNI_TO_EMBEDDED, points_mm)


def _to_embedded(head: Head) -> np.ndarray:
    surface_mm, hull = _brain_surface_mm(head), template.hull()
    own_mm = hull.points_mm(hull.values < 0)
    # The top and the widest part are there even in an image that lacks the brain's base.
    anchor_mm, start_mm = (
        np.array(
            [*(np.percentile(points[:, :2], [1, 99], axis=0).mean(0)), np.percentile(points[:, 2], 99.5) - 70]
        )
        for points in (surface_mm, own_mm)
    )

    def matrix(change: np.ndarray) -> np.ndarray:
        turn = pose_to_matrix([*(start_mm + change[:3]), *change[3:6]])
        return turn @ np.diag([*np.exp(change[6:] / 100), 1]) @ pose_to_matrix([*-anchor_mm, 0, 0, 0])

    def misfit(change: np.ndarray) -> np.ndarray:
        return np.append(hull.linear(transform_points(matrix(change), surface_mm)), 0.3 * change[6:])

    def slopes(change: np.ndarray) -> np.ndarray:
        return np.transpose([misfit(change + step) - misfit(change - step) for step in np.eye(9) / 2])

    fits = (
        least_squares(misfit, [0, 0, 0, pitch_deg, 0, 0, 0, 0, 0], slopes, loss="soft_l1", ftol=1e-4)
        for pitch_deg in (0, 20)
    )
    best = min(fits, key=lambda fit: fit.cost)
    if np.abs(best.fun).mean() > _WORST_FIT_MM:
        raise InputError(
            f"{head.path}: its brain does not fit the template's. Check that it faces +y, with +z up."
        )
    return matrix(best.x)


def _brain_surface_mm(head: Head) -> np.ndarray:
    """With its sulci bridged, and without where the image cuts it off."""
    affine, shape = head.labels.upright_grid(2)
    labels = head.labels.nearest_on(affine, shape)
    if is_brain(labels.values).sum() * labels.voxel_ml < _LEAST_BRAIN_ML:
        raise InputError(
            f"{head.path}: 10–20 sites and MNI coordinates need the brain's labels, or a `segment` model. "
            "Give world coordinates, or a placement."
        )
    brain = np.pad(largest_part(is_brain(labels.values)), 8)
    hull = ~grown(~ndimage.binary_fill_holes(grown(brain, _BRIDGED_MM, 2)), _BRIDGED_MM, 2)[8:-8, 8:-8, 8:-8]
    rim = ndimage.binary_dilation(hull) ^ ndimage.binary_erosion(hull, border_value=1)
    points_mm = labels.points_mm(rim & ndimage.binary_erosion(labels.values > 0, iterations=3))
    return points_mm[:: len(points_mm) // 4000 + 1]

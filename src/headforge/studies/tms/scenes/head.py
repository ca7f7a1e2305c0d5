"""Procedural heads: the embedded one, bent, with a cortex and layers of their own."""

import numpy as np
from scipy import ndimage

from headforge.assets.anatomy.labels import Tissue
from headforge.geometry.volume import Volume, grid_affine, grid_points_mm
from headforge.measures.frames import pose_to_matrix, transform_points
from headforge.studies.tms.scenes.noise import labyrinth, smooth_noise
from headforge.studies.tms.scenes.recipe import Anatomy
from headforge.studies.tms.scenes.template import template
from headforge.studies.tms.tissues import Material

_REACH_MM, _TOP_MM = np.array([136, 160]), 132
_NECK_MM = (60, 100)  # how far below the brain's centre the image ends
_SEARCH_MM = 4


def build_head(anatomy: Anatomy, rng: np.random.Generator) -> Volume:
    """Its materials, on 1 mm voxels along the world's axes."""
    scales = rng.uniform(*anatomy.size) * np.exp(anatomy.stretch * rng.normal(size=3).clip(-2, 2))
    angles_deg = anatomy.tilt_deg * rng.normal(size=3).clip(-2.5, 2.5) - [8, 0, 0]  # towards the AC–PC line
    to_template = np.linalg.inv(pose_to_matrix([0, 0, 0, *angles_deg]) @ np.diag([*scales, 1]))
    first_mm = np.array([*-_REACH_MM, -_SEARCH_MM * (rng.integers(*_NECK_MM) // _SEARCH_MM)])
    warp = smooth_noise(rng, 90, 3)

    def bent(points_mm: np.ndarray) -> np.ndarray:
        return transform_points(to_template.astype(np.float32), points_mm) + anatomy.warp_mm * warp.linear(
            points_mm
        )

    search = grid_affine(_SEARCH_MM, first_mm + (_SEARCH_MM - 1) / 2)
    shape = ((np.array([*_REACH_MM, _TOP_MM]) - first_mm) // _SEARCH_MM).tolist()
    hull_mm, skin_mm = np.moveaxis(
        template().outer.linear(bent(grid_points_mm(search, shape)))[..., :2], -1, 0
    )
    near = (hull_mm < 1.2 * sum(one[1] for one in (anatomy.csf_mm, anatomy.skull_mm, anatomy.scalp_mm))) | (
        skin_mm < 0
    )
    near = Volume(ndimage.binary_dilation(near), search)
    near = near.cropped(near.values)
    near = near.nearest_on(*near.upright_grid(1))

    places_mm = bent(near.points_mm(near.values).astype(np.float32))
    own = _layers(anatomy, places_mm, rng)
    inside = own == Tissue.CSF
    own[inside] = _brain(anatomy, places_mm[inside], rng)
    materials = np.zeros(near.shape, np.uint8)
    materials[near.values] = own
    return near.like(materials).cropped(materials > 0, margin=4)


def _layers(anatomy: Anatomy, places_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """All but the brain, whose place is left as CSF."""
    fields = template().outer.linear(places_mm)
    own = np.full(len(places_mm), Tissue.CSF, np.uint8)
    outside = fields[:, 0] > 0
    places_mm, (hull_mm, skin_mm, face, eye) = places_mm[outside], fields[outside].T
    broad, fine = smooth_noise(rng, 70, 6).linear(places_mm).T, smooth_noise(rng, 12, 2).linear(places_mm).T
    _, forward_mm, up_mm = places_mm.T
    # How far below the vault, whose rim runs from the brow to the inion.
    low = np.clip((0.3 * forward_mm - up_mm + 5) / 30, 0, 1)
    csf_mm = rng.uniform(*anatomy.csf_mm) * np.exp(0.25 * broad[0] + up_mm / 300)
    skull_mm = rng.uniform(*anatomy.skull_mm) * np.exp(0.2 * broad[1]) * (1 - 0.25 * low)
    scalp_mm = rng.uniform(*anatomy.scalp_mm) * np.exp(0.15 * broad[2])
    in_bone_mm = hull_mm - csf_mm
    over_bone_mm = in_bone_mm - skull_mm
    under_skin_mm = np.maximum(scalp_mm - over_bone_mm, (1 - low) * (scalp_mm - over_bone_mm) - low * skin_mm)
    table_mm, hide_mm = rng.uniform(1.2, 2.2) + 0.4 * broad[3] + 0.3 * fine[0], rng.uniform(1, 2.5)
    muscle_mm = scalp_mm * (rng.uniform(0.1, 0.35) + 0.12 * broad[4])
    rules = {
        Tissue.CSF: in_bone_mm < 0,
        Material.DURA: in_bone_mm < rng.uniform(0.2, 1.1) + 0.3 * broad[5],
        Material.DIPLOE: (in_bone_mm > 0.6 + table_mm) & (over_bone_mm < -table_mm),
        Tissue.BONE: (over_bone_mm < 0) | ((face > 0.5 + 0.15 * fine[0]) & (under_skin_mm > 4)),
        0: under_skin_mm < 0,
        Tissue.EYES: eye > 0.5,
        Tissue.SCALP: under_skin_mm < hide_mm,
        Material.FAT: (over_bone_mm > muscle_mm) & ((under_skin_mm < 0.8 * scalp_mm) | (fine[1] > 0.7)),
    }
    own[outside] = np.select(list(rules.values()), list(rules), Material.MUSCLE)
    return own


def _brain(anatomy: Anatomy, places_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sulci follow the zeros of a random field over the brain's surface, and run inwards from there."""
    fields = template().inner.linear(places_mm)
    (depth_mm, csf, nuclei, hindbrain), normal = fields[:, :4].T, fields[:, 4:]
    crooked = smooth_noise(rng, 20, 3).linear(places_mm)
    foot_mm = places_mm + depth_mm[:, None] * normal + (1 + 0.08 * depth_mm[:, None].clip(max=25)) * crooked
    folds = labyrinth(rng, rng.uniform(*anatomy.gyrus_mm)).linear(foot_mm)
    slope2 = (
        np.einsum("ij,ij->i", folds[:, 1:], folds[:, 1:]) - np.einsum("ij,ij->i", folds[:, 1:], normal) ** 2
    )
    aside_mm = np.abs(folds[:, 0]) / np.sqrt(slope2.clip(0) + 0.004)
    deep, wide, thick = smooth_noise(rng, 26, 3).linear(foot_mm).T
    bottom_mm = (
        rng.uniform(*anatomy.sulcus_depth_mm) * (0.7 + 0.25 * deep).clip(max=1) * (1 - 0.6 * hindbrain)
    )
    half_width_mm = rng.uniform(*anatomy.sulcus_width_mm) / 2 * np.exp(0.4 * wide)
    from_sulcus_mm = np.hypot(aside_mm, (depth_mm - bottom_mm).clip(0)) - half_width_mm
    crown_mm = rng.uniform(0.7, 1.5)  # rounds each gyrus
    in_brain_mm = -crown_mm * np.logaddexp(-(depth_mm + 1) / crown_mm, -from_sulcus_mm / crown_mm)
    rules = {
        Tissue.CSF: (in_brain_mm < 0) | (csf > rng.uniform(0.25, 0.7)),
        Tissue.GREY: in_brain_mm < rng.uniform(*anatomy.cortex_mm) * np.exp(0.12 * thick) - 0.3,
        Material.NUCLEI: nuclei > 0.55 + 0.1 * crooked[:, 0],
    }
    return np.select(list(rules.values()), list(rules), Tissue.WHITE)

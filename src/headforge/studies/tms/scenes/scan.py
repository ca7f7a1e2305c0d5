"""A synthetic T1. Its contrast is drawn, not simulated, and varies more than real scanners' does."""

import numpy as np

from headforge.assets.anatomy.labels import Tissue
from headforge.geometry.volume import Volume, grid_affine
from headforge.studies.tms.scenes.noise import smooth_noise
from headforge.studies.tms.scenes.recipe import Imaging
from headforge.studies.tms.tissues import Material

_FULL_WIDTH = 2.355  # at half height, in standard deviations
_MASKED_SHARE = 0.3


def scan_head(materials: Volume, imaging: Imaging, rng: np.random.Generator) -> Volume:
    drawn = {name: rng.uniform(*ends) for name, ends in imaging.contrast}
    looks = {  # the brightness, and how patchy it is
        Tissue.WHITE: (1, 0.03),
        Tissue.GREY: (drawn["grey"], 0.06),
        Material.NUCLEI: (drawn["grey"] + rng.uniform(0, 0.4) * (1 - drawn["grey"]), 0.06),
        Tissue.CSF: (drawn["csf"], 0.25),
        Tissue.EYES: (1.2 * drawn["csf"], 0.1),
        Tissue.BONE: (drawn["bone"], 0.35),
        Material.DIPLOE: (drawn["diploe"], 0.35),
        Material.DURA: (drawn["dura"], 0.3),
        Tissue.SCALP: (drawn["skin"], 0.15),
        Material.FAT: (drawn["fat"], 0.15),
        Material.MUSCLE: (drawn["muscle"], 0.15),
    }
    brightness, patchiness = np.zeros((2, max(Material) + 1), np.float32)
    brightness[list(looks)], patchiness[list(looks)] = np.transpose(list(looks.values()))

    def everywhere(scale_mm: float) -> np.ndarray:
        """Drawn on 2 mm voxels, which the blur below hides."""
        noise, shape = smooth_noise(rng, scale_mm, 1), np.add(materials.shape, 1) // 2
        coarse = noise.like(noise.values[..., 0]).linear_on(
            materials.affine @ grid_affine(2, [0.5] * 3), shape.tolist()
        )
        return coarse.nearest_on(materials.affine, materials.shape).values

    patches = 0.6 * everywhere(8) + 0.8 * everywhere(30)
    gain = np.exp(
        patchiness[materials.values] * patches + np.float32(rng.uniform(*imaging.bias)) * everywhere(110)
    )
    finest_mm, coarsest_mm = imaging.resolution_mm
    blur_mm = (finest_mm + (coarsest_mm - finest_mm) * rng.uniform(size=3) ** 2) / _FULL_WIDTH
    # A little more, since real borders cut through voxels and these do not.
    clean = materials.like(brightness[materials.values] * gain).smoothed(np.hypot(blur_mm, 0.4)).values
    real, imaginary = np.float32(rng.uniform(*imaging.noise)) * rng.standard_normal(
        (2, *clean.shape), np.float32
    )
    magnitude = np.hypot(clean + real, imaginary)
    return materials.like(magnitude * (clean > 0.02) if rng.random() < _MASKED_SHARE else magnitude)

"""The `sensor` stage: defocus, flicker and noise."""

import cv2
import numpy as np

from headforge.geometry.colour import LINEAR_OF_BYTE, linear_to_srgb
from headforge.jobs.runner import Fields
from headforge.studies.pose.synth.render import Task


def sense_frames(task: Task, rendered: Fields, _threads: int) -> Fields:
    sequence = task.take.sequence
    recipe, images = sequence.recipe, np.empty_like(rendered["clean_images"])
    for row, frame in enumerate(task.frames):
        rng = sequence.rng("sensor", frame)
        images[row] = [
            sense(clean, rng, noise=recipe.noise, blur_px=recipe.blur_px, flicker=recipe.flicker)
            for clean in rendered["clean_images"][row]
        ]
    return {"images": images}


def sense(
    clean: np.ndarray, rng: np.random.Generator, *, noise: float, blur_px: float, flicker: float
) -> np.ndarray:
    """Blur and exposure act on light; the noise is in grey levels."""
    exposure = float(np.exp(flicker * rng.standard_normal()))
    if blur_px:
        light = cv2.GaussianBlur(cv2.LUT(clean, LINEAR_OF_BYTE), (0, 0), blur_px)
        levels = 255 * linear_to_srgb(exposure * light)
    else:
        levels = cv2.LUT(clean, 255 * linear_to_srgb(exposure * LINEAR_OF_BYTE))
    if noise:
        levels += noise * rng.standard_normal(clean.shape, np.float32)
    return np.rint(levels).clip(0, 255).astype(np.uint8)

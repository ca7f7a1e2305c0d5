"""The `sensor` stage: defocus, exposure, noise and video compression."""

import cv2
import numpy as np

from headforge.formats.video import through_h264
from headforge.geometry.colour import LINEAR_OF_BYTE, linear_to_srgb
from headforge.jobs.runner import Fields
from headforge.studies.pose.synth.render import Task

_CLIPPED_BLACK = 0.001  # in low light, a camera subtracts about this much of white to hide its noise


def sense_frames(task: Task, rendered: Fields, _threads: int) -> Fields:
    """The `images` that the recipe's cameras record of the clean ones."""
    sequence = task.take.sequence
    recipe = sequence.recipe
    realism = recipe.realism
    settings = {"noise": recipe.noise, "blur_px": recipe.blur_px, "flicker": recipe.flicker}
    if sequence.has("low_light"):
        settings["exposure"] = sequence.rng("low_light", 1).uniform(*realism.low_light_exposure)
        settings["full_well_electrons"] = realism.full_well_electrons
    images = np.empty_like(rendered["clean_images"])
    for row, frame in enumerate(task.frames):
        rng = sequence.rng("sensor", frame)
        images[row] = [sense(clean, rng, **settings) for clean in rendered["clean_images"][row]]
    if sequence.has("compression"):
        crf = int(sequence.rng("compression", 1).integers(*realism.crf, endpoint=True))
        for camera in range(images.shape[1]):
            images[:, camera] = through_h264(images[:, camera], rate_hz=recipe.frame_rate_hz, crf=crf)
    return {"images": images}


def sense(
    clean: np.ndarray,
    rng: np.random.Generator,
    *,
    noise: float,
    blur_px: float,
    flicker: float,
    exposure: float = 1.0,
    full_well_electrons: float | None = None,
) -> np.ndarray:
    """One 8-bit image as a sensor records it.

    Parameters
    ----------
    noise
        The standard deviation of the read noise, in grey levels.
    blur_px
        The standard deviation of a Gaussian defocus.
    flicker
        The relative standard deviation of the exposure.
    exposure
        A factor on the light.
    full_well_electrons
        The charge of a white pixel. If it is given, the image has shot noise and clipped blacks.
    """
    gain = exposure * float(np.exp(flicker * rng.standard_normal()))
    if blur_px or full_well_electrons:
        light = gain * cv2.LUT(clean, LINEAR_OF_BYTE)
        if blur_px:
            light = cv2.GaussianBlur(light, (0, 0), blur_px)
        if full_well_electrons:
            light = rng.poisson(full_well_electrons * light) / full_well_electrons - _CLIPPED_BLACK
        levels = 255 * linear_to_srgb(light)
    else:
        levels = cv2.LUT(clean, 255 * linear_to_srgb(gain * LINEAR_OF_BYTE))
    if noise:
        levels += noise * rng.standard_normal(clean.shape, np.float32)
    return np.rint(levels).clip(0, 255).astype(np.uint8)

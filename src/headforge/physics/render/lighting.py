"""Light at a point: discs, soft shadows and gloss.

Irradiance is kept divided by π, so that a matte surface's radiance is its albedo times it.
"""

import math
from typing import NamedTuple

import numpy as np

from headforge.compiled import inlined
from headforge.kernels.vectors import Vector, add_scaled, dot, row, subtract, unit
from headforge.physics.render.rays import Tree, cast
from headforge.physics.render.scene import GLOSS, LIGHT_REFERENCE_MM, Light

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_SHADOW_RAYS, _SCOUT_RAYS = 24, 5


class Discs(NamedTuple):
    centres: np.ndarray  # (light, 3)
    directions: np.ndarray  # (light, 3)
    radii: np.ndarray
    powers: np.ndarray
    samples: np.ndarray  # (light × sample, 3): the rim's first


def pack_lights(lights: tuple[Light, ...]) -> Discs:
    index = np.arange(_SHADOW_RAYS)
    spiral = np.sqrt(1 - (index + 0.5) / _SHADOW_RAYS) * np.exp(1j * GOLDEN_ANGLE * index)
    on_disc = np.stack([spiral.real, spiral.imag], -1)
    return Discs(
        np.array([light.position_mm for light in lights], float),
        np.array([light.axes[2] for light in lights]),
        np.array([light.radius_mm for light in lights], float),
        np.array([light.intensity * LIGHT_REFERENCE_MM**2 for light in lights]),
        np.concatenate([light.position_mm + light.radius_mm * on_disc @ light.axes[:2] for light in lights]),
    )


@inlined
def visible_share(tree: Tree, samples: np.ndarray, light: int, point: Vector) -> float:
    """How much of a disc `point` sees past `tree`."""
    seen = 0
    for sample in range(_SHADOW_RAYS):
        if sample == _SCOUT_RAYS and seen in (0, _SCOUT_RAYS):  # the rim agrees: no penumbra
            return seen / _SCOUT_RAYS
        towards = subtract(row(samples, light * _SHADOW_RAYS + sample), point)
        seen += cast(tree, point, towards, 1.0, True)[0] < 0
    return seen / _SHADOW_RAYS


@inlined
def disc_irradiance(to_light: Vector, shining: Vector, radius: float, power: float, normal: Vector) -> float:
    """P·cos θ_light·cos θ_surface / (d² + r²): exact on the disc's axis, and far from it."""
    distance_squared = dot(to_light, to_light)
    cosines = max(-dot(to_light, shining), 0.0) * max(dot(to_light, normal), 0.0) / distance_squared
    return power * cosines / (distance_squared + radius * radius)


@inlined
def gloss(normal: Vector, to_light: Vector, to_eye: Vector, roughness: float, radius: float) -> float:
    """Radiance per irradiance of the GGX lobe, widened by the disc's angular size."""
    alpha_squared = roughness**4 + radius * radius / (8 * dot(to_light, to_light))
    to_light, to_eye = unit(to_light), unit(to_eye)
    cos_half = dot(normal, unit(add_scaled(to_light, 1.0, to_eye)))
    distribution = alpha_squared / (1 + (alpha_squared - 1) * cos_half * cos_half) ** 2
    masking = 1.0
    for cosine in (max(dot(normal, to_light), 0.0), max(dot(normal, to_eye), 0.0)):
        masking *= cosine + math.sqrt(alpha_squared + (1 - alpha_squared) * cosine * cosine)
    return GLOSS * distribution / masking

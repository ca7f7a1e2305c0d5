"""Procedural grey skin for the embedded heads.

Every feature is a function of the place on the base head, so that the chart's stretch does not show.
"""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from headforge.assets.people import Look, Person, head_data
from headforge.compiled import kernel
from headforge.geometry.mesh import Mesh

TEXELS = 1024
# The chart leaves its bottom corners free for these.
EYE_PATCH = (np.array([0.06, 0.94]), 0.05)
NECK_UV, FLESH_UV = (0.985, 0.985), (0.955, 0.985)
_CANVAS_HALF_MM, _CANVAS_PER_MM = 80, 12
_INFRARED_CONTRAST = 0.35  # near-infrared light goes deep into skin, and melanin hardly absorbs it


def paint_head(
    person: Person, look: Look, rng: np.random.Generator, scalp_albedo: float | None = None
) -> np.ndarray:
    """The linear albedo of the skin, with patches for the eyes, the neck and the inner flesh.

    `scalp_albedo` replaces the shade of the person's own cropped hair.
    """
    regions = _regions()
    if look.infrared:
        person = replace(
            person,
            skin_albedo=0.35 + 0.3 * person.skin_albedo,
            skin_contrast=_INFRARED_CONTRAST * person.skin_contrast,
        )
    albedo = person.skin_albedo * np.exp(person.skin_contrast * _complexion(person, rng))
    lip_lines = 1 + 0.12 * _noise(rng, (0.7, 6, 6))
    lips = regions["lips"] * (_INFRARED_CONTRAST if look.infrared else 1)
    albedo *= 1 + lips * (rng.uniform(0.55, 0.8) * lip_lines - 1)
    albedo *= 1 - rng.uniform(0.05, 0.3) * regions["eye_shade"]

    greying = person.ageing**3 * rng.uniform(0, 0.15)
    hair_albedo = person.skin_albedo * rng.uniform(0.03, 0.25) + greying
    stubble = person.skin_contrast * rng.uniform(0.1, 1) * (person.sex == "male") * regions["beard"]
    hair = stubble * (0.15 + 0.7 * _spots(rng, 0.45, above=0.3))
    scalp = regions["scalp"] * (0.85 + 0.15 * _noise(rng, (0.5, 5, 5))).clip(0, 1)
    if scalp_albedo is None:
        hair = np.maximum(hair, scalp)
    else:
        albedo += scalp * (scalp_albedo - albedo)
    hair = np.maximum(hair, _brows(person, rng))
    albedo += hair * (hair_albedo - albedo)
    albedo *= 1 - rng.uniform(0.6, 0.9) * regions["lashes"]

    _paint_patches(albedo, person, look, rng)
    return albedo.clip(0.005, 0.9).astype(np.float32)


def _complexion(person: Person, rng: np.random.Generator) -> np.ndarray:
    """Log reflectance, about zero: blotches, grain, pores, freckles, moles and wrinkles."""
    shade = rng.uniform(0.02, 0.05) * (_noise(rng, 14) + _noise(rng, 4))
    shade += rng.uniform(0.02, 0.07) * (_noise(rng, 1.6) + _noise(rng, 0.8))
    shade -= rng.uniform(0.12, 0.45) * _regions()["pores"] * _spots(rng, 0.65, above=0.5)
    freckling = 0.35 * rng.uniform() ** 2 + 0.1 * person.ageing
    shade -= freckling * _spots(rng, rng.uniform(1.3, 2.2), above=1)
    shade -= 0.9 * _spots(rng, 2.5, above=2.5)
    furrows = np.exp(-np.square(4 * _noise(rng, (45, 45, 5))))
    return shade - 0.22 * person.ageing * _regions()["forehead"] * furrows


def _brows(person: Person, rng: np.random.Generator) -> np.ndarray:
    """Coverage by single hairs, drawn from the front and projected onto the face."""
    canvas = np.zeros((2 * _CANVAS_HALF_MM * _CANVAS_PER_MM,) * 2, np.uint8)
    thickness_mm = rng.uniform(1.2, 2.2) + 0.6 * (person.sex == "male")
    arch_mm, height_mm, count = rng.uniform(2, 6), rng.uniform(14, 17), rng.integers(350, 1000)
    for side in (-1, 1):
        along = rng.beta(1.2, 1.5, count)
        spread_mm = rng.normal(0, thickness_mm, count) * (1 - 0.6 * along)
        rise_mm = arch_mm * np.sin(3.1 * along) - 3 * along**3
        roots = np.stack([side * (10 + 44 * along), height_mm + rise_mm + spread_mm], -1)
        angle = np.interp(along, [0, 0.2, 1], [1.3, 0.45, -0.45]) + rng.normal(0, 0.2, count)
        lengths_mm = rng.uniform(2.5, 6, (count, 1))
        tips = roots + lengths_mm * np.stack([side * np.cos(angle), np.sin(angle)], -1)
        hairs = (np.stack([roots, tips], 1) + _CANVAS_HALF_MM) * _CANVAS_PER_MM
        cv2.polylines(canvas, hairs.astype(np.int32), False, 235, 1, cv2.LINE_AA)
    canvas = cv2.blur(canvas, (3, 3))  # to the size of a texel
    position_mm = _position_mm()
    from_front = (position_mm[..., [0, 2]] + _CANVAS_HALF_MM) * _CANVAS_PER_MM
    coverage = cv2.remap(canvas, np.ascontiguousarray(from_front), None, cv2.INTER_LINEAR)
    return coverage * np.float32(1 / 255) * (position_mm[..., 1] > -30)


def _paint_patches(albedo: np.ndarray, person: Person, look: Look, rng: np.random.Generator) -> None:
    for (across, down), shade in ((NECK_UV, 1), (FLESH_UV, 0.45)):
        row, column = int(down * TEXELS), int(across * TEXELS)
        albedo[row - 8 : row + 8, column - 8 : column + 8] = shade * person.skin_albedo
    (across, down), radius = EYE_PATCH
    reach = int(1.1 * radius * TEXELS)
    x, y = np.mgrid[-reach:reach, -reach:reach] / (radius * TEXELS)
    distance = np.hypot(x, y)
    fibres = np.interp(np.arctan2(y, x), np.linspace(-np.pi, np.pi, 90), rng.uniform(0.7, 1.3, 90))
    iris = rng.uniform(0.04, 0.2) * fibres * (1 - 0.6 * _ramp(distance, 0.33, 0.42))
    iris += 0.15 * look.infrared
    eye = 0.01 + (iris - 0.01) * _ramp(distance - rng.uniform(0.12, 0.2), 0, 0.03)
    row, column = int(down * TEXELS), int(across * TEXELS)
    white = _ramp(distance, 0.41, 0.45)
    sclera = 0.45
    if look.infrared:
        sclera = person.skin_albedo * rng.uniform(0.5, 0.85)
    elif look.natural_eyes:
        sclera = rng.uniform(0.12, 0.35)
    albedo[row - reach : row + reach, column - reach : column + reach] = eye + white * (sclera - eye)


def region_at_vertices(name: str, head: Mesh) -> np.ndarray:
    """How far each vertex of an embedded head is inside the `scalp` or the `beard`, from 0 to 1."""
    data = head_data()
    is_outer = data["part"] == 0
    texels = (data["uv"][is_outer] * TEXELS).astype(int).clip(0, TEXELS - 1)
    inside = np.zeros(len(head.vertices_mm))
    inside[data["triangles"][is_outer]] = _regions()[name][texels[..., 1], texels[..., 0]]
    return inside


@cache
def _position_mm() -> np.ndarray:
    coarse = head_data()["position_map_10um"].astype(np.float32) / 100
    return cv2.resize(coarse, (TEXELS, TEXELS))


@cache
def _regions() -> dict[str, np.ndarray]:
    """Soft masks over the chart."""
    data = head_data()
    x, y, z = np.moveaxis(_position_mm(), -1, 0)
    side = np.abs(x)
    lips = cv2.resize(data["lips_map"], (TEXELS, TEXELS)).astype(np.float32) / 255
    on_rim = np.isin(data["triangles"], data["lid_rim"]) & (data["part"] == 0)[:, None]
    off_rim = np.ones((TEXELS, TEXELS), np.uint8)
    for edge in data["uv"][on_rim.sum(1) == 2][on_rim[on_rim.sum(1) == 2]].reshape(-1, 2, 2):
        cv2.polylines(off_rim, [(edge * TEXELS).astype(np.int32)], False, 0)
    from_rim_texels = cv2.distanceTransform(off_rim, cv2.DIST_L2, 5)
    beard_line_mm = np.interp(side, [0, 18, 32, 60, 70], [-47, -47, -54, -35, -5]).astype(z.dtype)
    hairline_mm = np.interp(y, [-110, -85, -45, -20, 10], [-70, 25, 25, 55, 72]).astype(z.dtype)
    return {
        "lips": lips,
        "lashes": _ramp(from_rim_texels, 17, 9),
        "eye_shade": np.exp(-np.square((side - 29) / 20) - np.square((z + 3) / 14)),
        "pores": 0.6 + 0.4 * np.exp(-np.square(x / 45) - np.square((z + 25) / 30)),
        "forehead": _ramp(z, 22, 32) + np.exp(-np.square((side - 52) / 9) - np.square(z / 10)),
        "beard": _ramp(beard_line_mm - z, 0, 9) * _ramp(y, -60, -50) * (1 - lips),
        "scalp": _ramp(z - hairline_mm, -3, 5),
    }


def _ramp(value: np.ndarray, zero_at: float, one_at: float) -> np.ndarray:
    return ((value - zero_at) / (one_at - zero_at)).clip(0, 1)


def _spots(rng: np.random.Generator, size_mm: float, *, above: float) -> np.ndarray:
    return _ramp(_noise(rng, size_mm), above, above + 1)


def _noise(rng: np.random.Generator, size_mm: float | tuple[float, float, float]) -> np.ndarray:
    """Solid noise of about unit variance, with features of `size_mm` along x, y and z."""
    lattice = 1.5 * rng.standard_normal((64, 64, 64), np.float32)
    # A turned lattice shows no rows of spots.
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0] if np.isscalar(size_mm) else np.eye(3)
    return _sample_lattice(lattice, _position_mm(), turn / size_mm)


@kernel
def _sample_lattice(lattice: np.ndarray, position_mm: np.ndarray, to_lattice: np.ndarray) -> np.ndarray:
    """Trilinear samples of a lattice that repeats every 64 nodes."""
    samples = np.empty(position_mm.shape[:2], np.float32)
    for row, column in np.ndindex(samples.shape):
        x, y, z = (position_mm[row, column, 0], position_mm[row, column, 1], position_mm[row, column, 2])
        u = 4096 + to_lattice[0, 0] * x + to_lattice[0, 1] * y + to_lattice[0, 2] * z
        v = 4096 + to_lattice[1, 0] * x + to_lattice[1, 1] * y + to_lattice[1, 2] * z
        w = 4096 + to_lattice[2, 0] * x + to_lattice[2, 1] * y + to_lattice[2, 2] * z
        i, j, k = int(u), int(v), int(w)
        total = 0.0
        for step_i, weight_i in ((0, i + 1 - u), (1, u - i)):
            for step_j, weight_j in ((0, j + 1 - v), (1, v - j)):
                near = lattice[(i + step_i) & 63, (j + step_j) & 63, k & 63]
                far = lattice[(i + step_i) & 63, (j + step_j) & 63, (k + 1) & 63]
                total += weight_i * weight_j * (near + (w - k) * (far - near))
        samples[row, column] = total
    return samples

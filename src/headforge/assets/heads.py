"""The embedded heads: a `Person` as a textured mesh with eyes and facial actions."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse

from headforge.assets import accessories
from headforge.assets.people import Look, Person, head_data
from headforge.assets.skin import EYE_PATCH, FLESH_UV, NECK_UV, paint_head
from headforge.geometry.mesh import Mesh, grid_triangles, join

ACTIONS = ("blink", "brow_raise", "frown", "smile", "jaw_open", "gaze_side", "gaze_up")
_GAZE_RAD = np.radians(10)  # at weight 1
_EYE_ROUGHNESS = 0.2
_GLINTING_ROUGHNESS = 0.1
_BALD_SHARE = 0.12


def build_head(person: Person, look: Look) -> Mesh:
    """The head in the rig's axes. Its morphs are `ACTIONS`, in order."""
    data, rng = head_data(), np.random.default_rng(person.texture_seed)
    skin_mm, eye_centres_mm = head_shape(person)
    uv = data["uv"].astype(float)
    uv[data["part"] == 1], uv[data["part"] == 2] = NECK_UV, FLESH_UV
    morphs_mm = np.zeros((len(ACTIONS), len(skin_mm), 3))
    for name, displacement_mm in zip(data["action_names"], data["actions_mm"], strict=True):
        morphs_mm[ACTIONS.index(name)] = _subdivision() @ displacement_mm.astype(float)
    style_rng = np.random.default_rng(look.seed)
    hair_albedo = float(np.exp(style_rng.uniform(np.log(0.008), np.log(0.4))))
    is_bald = style_rng.uniform() < _BALD_SHARE
    scalp_albedo = person.skin_albedo if is_bald else hair_albedo
    skin = replace(
        Mesh.plain(skin_mm, data["triangles"], roughness=rng.uniform(0.45, 0.65)),
        uv=uv,
        texture=paint_head(person, look, rng, scalp_albedo if look.hair else None),
        morphs_mm=morphs_mm,
    )
    rim_mm = skin_mm[data["lid_rim"]]
    radius_mm = np.percentile(np.linalg.norm(rim_mm[:, None] - eye_centres_mm, axis=2).min(1), 15)
    roughness = _GLINTING_ROUGHNESS if look.infrared else _EYE_ROUGHNESS
    parts = [_eye(centre_mm, radius_mm, roughness) for centre_mm in eye_centres_mm]

    hair_rng, lashes_rng, beard_rng, glasses_rng = style_rng.spawn(4)
    if look.natural_eyes:
        parts.append(accessories.lashes(skin, lashes_rng))
    if look.beard:
        parts.append(accessories.beard(skin, hair_albedo, beard_rng))
    if look.glasses:
        parts.append(accessories.glasses(skin, glasses_rng))
    if look.hair and not is_bald:
        skin = accessories.with_hair(skin, hair_albedo, hair_rng)
    return join([skin, *parts])


def head_shape(person: Person) -> tuple[np.ndarray, np.ndarray]:
    """The skin's vertices, and the centres of the eyes."""
    data = head_data()
    aged = 0.7 * person.ageing  # MakeHuman's old shape is a caricature at full strength
    of_sex = data["people_mm"][:, int(person.sex == "male")]
    points = np.einsum("a,y,ayvx->vx", person.ancestry, [1 - aged, aged], of_sex)
    for weight, (less, more) in zip(person.features, data["features_mm"], strict=True):
        points += abs(weight) * (more if weight > 0 else less).astype(float)
    return _subdivision() @ points[:-2], points[-2:]


def average_head() -> Mesh:
    """The mean of the base shapes, untextured."""
    points = head_data()["people_mm"].mean((0, 1, 2), dtype=float)
    return Mesh.plain(_subdivision() @ points[:-2], head_data()["triangles"])


@cache
def _subdivision() -> sparse.csr_array:
    parts = (head_data()[f"subdivide_{part}"] for part in ("data", "indices", "indptr"))
    return sparse.csr_array(tuple(parts))


def _eye(centre_mm: np.ndarray, radius_mm: float, roughness: float) -> Mesh:
    """The front of a ball that looks along +y."""
    polar, around = np.meshgrid(
        np.linspace(1e-3, 1.6, 26), np.linspace(0, 2 * np.pi, 56, endpoint=False), indexing="ij"
    )
    directions = np.stack(
        [np.sin(polar) * np.cos(around), np.cos(polar), np.sin(polar) * np.sin(around)], -1
    ).reshape(-1, 3)
    triangles = grid_triangles(*polar.shape)
    patch_centre, patch_radius = EYE_PATCH
    morphs_mm = np.zeros((len(ACTIONS), len(directions), 3))
    for name, axis in (("gaze_side", [0, 0, 1]), ("gaze_up", [1, 0, 0])):
        morphs_mm[ACTIONS.index(name)] = _GAZE_RAD * radius_mm * np.cross(axis, directions)
    return replace(
        Mesh.plain(centre_mm + radius_mm * directions, triangles, roughness=roughness),
        uv=(patch_centre + patch_radius * directions[:, [0, 2]])[triangles],
        morphs_mm=morphs_mm,
    )

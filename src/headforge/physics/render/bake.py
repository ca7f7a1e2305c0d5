"""What is traced once per scene, with the subject at rest: self-shadows and bounced light."""

import math
from typing import NamedTuple

import numpy as np

from headforge.compiled import kernel
from headforge.geometry.mesh import Mesh
from headforge.geometry.surface import neighbour_mean, quartered, typical_edge_mm, vertex_normals
from headforge.kernels.vectors import add_scaled, cross, row, subtract, unit
from headforge.physics.render.lighting import GOLDEN_ANGLE, Discs, disc_irradiance, visible_share
from headforge.physics.render.rays import Tree, build_tree, cast
from headforge.physics.render.scene import GLOSS

_COARSEST_SUBJECT_MM = 8.0  # light is found at vertices, so triangles must resolve a penumbra
_GATHER_RAYS, _BOUNCES, _SMOOTHINGS = 8, 6, 3
_LIFT_MM = 0.15  # rays start this far off their surface


class Body(NamedTuple):
    """A mesh with its baked light."""

    mesh: Mesh
    normals: np.ndarray  # (vertex, 3)
    tree: Tree
    unshadowed: np.ndarray  # (vertex, light): the share of each disc that is seen
    bounced: np.ndarray  # (vertex,): irradiance from other surfaces


def bake(subject: Mesh, surroundings: Mesh, discs: Discs) -> tuple[Body, Body]:
    """The subject's `unshadowed` leaves out the surroundings' shadows, which it moves through."""
    subject_normals = vertex_normals(subject.vertices_mm, subject.triangles)
    while typical_edge_mm(subject) > _COARSEST_SUBJECT_MM:
        subject, subject_normals = quartered(subject, subject_normals)
    meshes, divide = (subject, surroundings), len(subject_normals)
    normals = np.concatenate(
        [subject_normals, vertex_normals(surroundings.vertices_mm, surroundings.triangles)]
    )
    points = np.concatenate([mesh.vertices_mm for mesh in meshes]) + _LIFT_MM * normals
    triangles = np.concatenate([subject.triangles, surroundings.triangles + divide])
    trees = [build_tree(mesh.vertices_mm, mesh.triangles) for mesh in meshes]

    direct, past_subject, past_surroundings = _direct_light(*trees, discs, points, normals)
    hits = _gather(*trees, points, normals)
    albedo = GLOSS + (1 - GLOSS) * np.concatenate([mesh.facet_albedo() for mesh in meshes])
    smooth = neighbour_mean(triangles, len(points))
    bounced = np.zeros(len(points))
    for _ in range(_BOUNCES):
        radiance = np.append(albedo * (direct + bounced)[triangles].mean(1), 0)  # -1 is a miss
        bounced = radiance[hits].mean(1)
    bounced = smooth @ bounced
    for _ in range(_SMOOTHINGS):  # a rung is too slender to be smoothed further
        bounced[:divide] = (smooth @ bounced)[:divide]
    unshadowed = past_subject.copy()
    unshadowed[divide:] *= past_surroundings[divide:]
    moving, fixed = (
        Body(mesh, normals[part], tree, unshadowed[part], bounced[part])
        for mesh, tree, part in zip(meshes, trees, np.s_[:divide, divide:], strict=True)
    )
    return moving, fixed


@kernel
def _direct_light(
    subject: Tree, surroundings: Tree, discs: Discs, points: np.ndarray, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    direct = np.zeros(len(points))
    past_subject = np.zeros((len(points), len(discs.radii)))
    past_surroundings = np.zeros_like(past_subject)
    for vertex, light in np.ndindex(past_subject.shape):
        point = row(points, vertex)
        irradiance = disc_irradiance(
            subtract(row(discs.centres, light), point),
            row(discs.directions, light),
            discs.radii[light],
            discs.powers[light],
            row(normals, vertex),
        )
        if irradiance > 0:
            past_subject[vertex, light] = visible_share(subject, discs.samples, light, point)
        if past_subject[vertex, light] > 0:
            past_surroundings[vertex, light] = visible_share(surroundings, discs.samples, light, point)
        direct[vertex] += irradiance * past_subject[vertex, light] * past_surroundings[vertex, light]
    return direct, past_subject, past_surroundings


@kernel
def _gather(subject: Tree, surroundings: Tree, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The triangles that cosine-weighted rays from each vertex meet. Each vertex has its own fan."""
    hits = np.empty((len(points), _GATHER_RAYS), np.int32)
    for vertex, ray in np.ndindex(hits.shape):
        point, normal = row(points, vertex), row(normals, vertex)
        tangent = unit(cross(normal, (0.36, 0.48, 0.8)))
        sine = math.sqrt((ray + vertex * 0.7548777 % 1) / _GATHER_RAYS)
        angle = GOLDEN_ANGLE * ray + 2 * math.pi * (vertex * 0.5698403 % 1)
        direction = add_scaled((0.0, 0.0, 0.0), math.sqrt(1 - sine * sine), normal)
        direction = add_scaled(direction, sine * math.cos(angle), tangent)
        direction = add_scaled(direction, sine * math.sin(angle), cross(normal, tangent))
        on_subject, reach = cast(subject, point, direction, 1e9, False)
        elsewhere, _ = cast(surroundings, point, direction, reach, False)
        hits[vertex, ray] = on_subject if elsewhere < 0 else len(subject.order) + elsewhere
    return hits

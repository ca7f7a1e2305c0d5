"""Normals, smoothing and refinement of a mesh's surface."""

import math

import numpy as np
from scipy import sparse

from headforge.compiled import kernel
from headforge.geometry.mesh import Mesh, area_vectors, unique_edges
from headforge.kernels.vectors import cross, dot, row, subtract, unit


@kernel
def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Unit normals, weighted by corner angle as Blender's smooth shading is."""
    normals = np.zeros_like(vertices)
    for triangle, corner in np.ndindex(triangles.shape):
        vertex = triangles[triangle, corner]
        here = row(vertices, vertex)
        leaving = unit(subtract(row(vertices, triangles[triangle, (corner + 1) % 3]), here))
        arriving = unit(subtract(row(vertices, triangles[triangle, (corner + 2) % 3]), here))
        angle = math.acos(min(max(dot(leaving, arriving), -1.0), 1.0))
        normal = unit(cross(leaving, arriving))
        for axis in range(3):
            normals[vertex, axis] += angle * normal[axis]
    for index in range(len(normals)):
        normals[index, 0], normals[index, 1], normals[index, 2] = unit(row(normals, index))
    return normals


def neighbour_mean(triangles: np.ndarray, count: int) -> sparse.csr_array:
    """The matrix that averages each vertex's value over its triangles' corners."""
    faces = np.repeat(np.arange(len(triangles)), 3)
    incidence = sparse.csr_array((np.ones(faces.size), (faces, triangles.ravel())), (len(triangles), count))
    shared = incidence.T @ incidence
    return sparse.diags_array(1 / np.maximum(shared.sum(1), 1)) @ shared


def typical_edge_mm(mesh: Mesh) -> float:
    """The size of the triangle that a random point of the surface lies in, at the median."""
    areas = np.sort(np.linalg.norm(area_vectors(mesh.vertices_mm, mesh.triangles), axis=1))
    return math.sqrt(2 * areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)])


def quartered(mesh: Mesh, normals: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """The same surface and shading normals, with each triangle split at its edges' midpoints."""
    edges, edge_of_corner = unique_edges(mesh.triangles)

    def extended(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, values[edges].mean(1)])

    def quarters(corners: np.ndarray, midpoints: np.ndarray) -> np.ndarray:
        six = np.concatenate([corners, midpoints], 1)
        return six[:, [0, 3, 5, 3, 1, 4, 5, 4, 2, 3, 4, 5]].reshape(-1, *corners.shape[1:])

    finer = Mesh(
        vertices_mm=extended(mesh.vertices_mm),
        triangles=quarters(mesh.triangles, len(normals) + edge_of_corner).astype(np.int32),
        uv=quarters(mesh.uv, (mesh.uv + np.roll(mesh.uv, -1, 1)) / 2),
        texture=mesh.texture,
        tint=extended(mesh.tint),
        roughness=extended(mesh.roughness),
        morphs_mm=extended(mesh.morphs_mm.swapaxes(0, 1)).swapaxes(0, 1),
    )
    return finer, extended(normals)

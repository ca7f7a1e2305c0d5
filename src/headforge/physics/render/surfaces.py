"""Which point of which triangle each pixel shows. Every annotation is interpolated from that."""

import math
from typing import NamedTuple

import numpy as np

from headforge.compiled import kernel
from headforge.geometry.camera import Camera, pixel_grid
from headforge.kernels.vectors import cross, dot, row, subtract
from headforge.measures.frames import transform_points
from headforge.physics.render.lens import Lens
from headforge.physics.render.triangles import cull, draw_indices, project


class VisibleSurface(NamedTuple):
    """What lies on the ray through each pixel's centre, in the distorted image."""

    corners: np.ndarray  # (row, column, 3): the vertices of the triangle that is hit
    barycentric: np.ndarray  # (row, column, 3): their weights; NaN where nothing is hit
    depth_mm: np.ndarray  # (row, column): along the optical axis; NaN where nothing is hit

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """(vertex, channel) values as a (row, column, channel) image."""
        return np.einsum("rcv,rcvx->rcx", self.barycentric, values.astype(np.float32)[self.corners])

    def nearest(self, values: np.ndarray, missing: int) -> np.ndarray:
        """(vertex,) labels as an image, each pixel taking that of its nearest vertex."""
        vertices = np.take_along_axis(self.corners, self.barycentric.argmax(-1)[..., None], -1)[..., 0]
        return np.where(np.isnan(self.depth_mm), missing, values[vertices]).astype(values.dtype)


class SurfaceFinder:
    """Finds the visible surface through one lens, wherever the camera is placed."""

    def __init__(self, camera: Camera) -> None:
        self._view = Lens(camera, supersample=False).view
        self._rays = camera.rays(pixel_grid(camera.size_px))
        columns, rows, _ = np.moveaxis(np.rint(self._rays @ self._view.matrix.T).astype(int), -1, 0)
        self._in_view = (rows, columns)

    def find(self, vertices_mm: np.ndarray, triangles: np.ndarray, from_rig: np.ndarray) -> VisibleSurface:
        """The surface of a mesh in the rig's frame, for a camera with the 4×4 extrinsics `from_rig`."""
        screen = project(vertices_mm, self._view.matrix @ from_rig[:3])
        kept, _ = cull(screen, triangles, *self._view.size_px)
        hits = draw_indices(screen, triangles, kept, *self._view.size_px)[self._in_view]
        in_camera_mm = transform_points(from_rig, vertices_mm)
        return VisibleSurface(triangles[hits], *_intersect(in_camera_mm, triangles, hits, self._rays))


@kernel
def _intersect(
    vertices_mm: np.ndarray, triangles: np.ndarray, hits: np.ndarray, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where each ray from the origin meets the plane of the triangle that it hit, by Cramer's rule."""
    barycentric = np.full(rays.shape, math.nan, np.float32)
    depth_mm = np.full(hits.shape, math.nan, np.float32)
    for y, x in np.ndindex(hits.shape):
        if hits[y, x] < 0:
            continue
        first = row(vertices_mm, triangles[hits[y, x], 0])
        second = row(vertices_mm, triangles[hits[y, x], 1])
        third = row(vertices_mm, triangles[hits[y, x], 2])
        ray = (rays[y, x, 0], rays[y, x, 1], 1.0)
        normal = cross(subtract(second, first), subtract(third, first))
        scale = 1 / dot(normal, ray)
        depth_mm[y, x] = scale * dot(normal, first)
        barycentric[y, x, 0] = scale * dot(ray, cross(second, third))
        barycentric[y, x, 1] = scale * dot(ray, cross(third, first))
        barycentric[y, x, 2] = scale * dot(ray, cross(first, second))
    return barycentric, depth_mm

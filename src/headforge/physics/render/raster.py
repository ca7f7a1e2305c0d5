"""The fast renderer. Only what moves is drawn for each frame, over a finished backdrop."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headforge.compiled import kernel
from headforge.geometry.camera import Camera
from headforge.geometry.mesh import Mesh
from headforge.geometry.surface import vertex_normals
from headforge.measures.frames import transform_points
from headforge.physics.render.bake import Body, bake
from headforge.physics.render.lens import Lens
from headforge.physics.render.lighting import pack_lights
from headforge.physics.render.scene import Scene, Shot
from headforge.physics.render.shading import empty_shadow_grid, shade, shadows_at
from headforge.physics.render.triangles import cull, draw, project

_EDGE_STEP = 1.03  # a jump in depth beyond this ratio is a silhouette


class _Backdrop(NamedTuple):
    """The surroundings in one view. Samples that a silhouette crosses have a second, front layer."""

    radiance: np.ndarray
    nearness: np.ndarray
    edges: np.ndarray  # flat indices
    edge_nearness: np.ndarray
    edge_radiance: np.ndarray
    edge_coverage: np.ndarray


class Rasteriser:
    def __init__(self, scene: Scene) -> None:
        self._discs = pack_lights(scene.lights)
        self._subject, self._surroundings = bake(scene.subject, scene.surroundings, self._discs)
        self._shadow_grid = empty_shadow_grid(len(scene.lights))
        self._lenses = [Lens(camera, supersample=True, vibrating=scene.vibrating) for camera in scene.cameras]
        around = scene.surroundings
        is_prop = around.morphs_mm.any((0, 2))[around.triangles].any(1)
        self._fixtures = _part(self._surroundings, ~is_prop)
        self._props = _part(self._surroundings, is_prop)
        self._prop_texture = _texel_chart(self._props.mesh)
        self._backdrops = [self._draw_backdrop(lens.view) for lens in self._lenses]
        mesh = self._subject.mesh
        self._texture = _texel_chart(mesh)
        self._normal_morphs = [
            vertex_normals(mesh.vertices_mm + morph, mesh.triangles) - self._subject.normals
            for morph in mesh.morphs_mm
        ]

    def render(self, shot: Shot) -> np.ndarray:
        """The (camera, row, column) 8-bit pictures."""
        body = self._subject
        points, normals = body.mesh.vertices_mm, body.normals
        for morph in np.flatnonzero(shot.morph_weights):
            points = points + shot.morph_weights[morph] * body.mesh.morphs_mm[morph]
            normals = normals + shot.morph_weights[morph] * self._normal_morphs[morph]
        points = transform_points(shot.placement, points)
        body = body._replace(normals=normals @ shot.placement[:3, :3].T)
        props = self._props
        prop_points = props.mesh.vertices_mm + np.tensordot(shot.prop_weights, props.mesh.morphs_mm, 1)
        pictures = []
        for camera, (lens, backdrop) in enumerate(zip(self._lenses, self._backdrops, strict=True)):
            radiance, nearness = backdrop.radiance.copy(), backdrop.nearness.copy()
            self._draw(body, points, self._texture, lens.view, radiance, nearness, moving=True)
            if len(props.mesh.triangles):
                self._draw(
                    props, prop_points, self._prop_texture, lens.view, radiance, nearness, moving=False
                )
            _cover_edges(radiance.ravel(), nearness.ravel(), backdrop)
            pictures.append(lens.develop(radiance, shot.camera_rotation(camera)))
        return np.stack(pictures)

    def _draw(
        self,
        body: Body,
        points: np.ndarray,
        texture: tuple[np.ndarray, np.ndarray],
        view: Camera,
        radiance: np.ndarray,
        nearness: np.ndarray,
        *,
        moving: bool,
    ) -> None:
        mesh, unshadowed = body.mesh, body.unshadowed
        screen = project(points, view.matrix @ view.from_rig[:3])
        kept, needed = cull(screen, mesh.triangles, *view.size_px)
        if moving:
            unshadowed = unshadowed * shadows_at(
                self._shadow_grid, self._surroundings.tree, self._discs.samples, points, needed
            )
        material, eye = (mesh.tint, mesh.roughness), tuple(view.position_mm)
        shades = shade(points, body.normals, *material, unshadowed, body.bounced, self._discs, eye, needed)
        draw(radiance, nearness, screen, shades, mesh.triangles, *texture, kept)

    def _draw_backdrop(self, view: Camera) -> _Backdrop:
        body, (width, height) = self._fixtures, view.size_px
        radiance, nearness = np.zeros((2, 2 * height, 2 * width), np.float32)
        finer, texture = view.resized((2 * width, 2 * height)), _texel_chart(body.mesh)
        self._draw(body, body.mesh.vertices_mm, texture, finer, radiance, nearness, moving=False)
        radiance, nearness = (
            np.stack([buffer[i::2, j::2].ravel() for i, j in np.ndindex(2, 2)])
            for buffer in (radiance, nearness)
        )
        farthest = nearness.min(0)
        in_front = nearness > _EDGE_STEP * farthest
        edges = np.flatnonzero(in_front.any(0))
        count, front_sum = in_front.sum(0, dtype=np.float32), (radiance * in_front).sum(0)
        return _Backdrop(
            ((radiance.sum(0) - front_sum) / (4 - count)).reshape(height, width),
            farthest.reshape(height, width),
            edges,
            nearness[:, edges].max(0),
            front_sum[edges] / count[edges],
            count[edges] / 4,
        )


def _part(body: Body, triangles: np.ndarray) -> Body:
    mesh = body.mesh
    return body._replace(mesh=replace(mesh, triangles=mesh.triangles[triangles], uv=mesh.uv[triangles]))


def draw_unshadowed(mesh: Mesh, camera: Camera) -> np.ndarray:
    """A quick linear picture lit from the camera."""
    facing = -vertex_normals(mesh.vertices_mm, mesh.triangles) @ camera.from_rig[2, :3]
    matte = mesh.tint * (0.3 + 0.9 * facing.clip(0))
    radiance, nearness = np.zeros((2, *camera.size_px[::-1]), np.float32)
    screen = project(mesh.vertices_mm, camera.matrix @ camera.from_rig[:3])
    kept, _ = cull(screen, mesh.triangles, *camera.size_px)
    shades = np.stack([matte, np.zeros_like(matte)], 1)
    draw(radiance, nearness, screen, shades, mesh.triangles, *_texel_chart(mesh), kept)
    return radiance


def _texel_chart(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Each corner's place in the texture, and the texture, padded for bilinear look-ups."""
    texels = mesh.uv.clip(0, 1) * mesh.texture.shape[::-1] + 0.5
    return texels, np.pad(mesh.texture, 1, mode="edge")


@kernel
def _cover_edges(radiance: np.ndarray, nearness: np.ndarray, backdrop: _Backdrop) -> None:
    _, _, edges, edge_nearness, edge_radiance, edge_coverage = backdrop
    for edge, sample in enumerate(edges):
        if edge_nearness[edge] > nearness[sample]:
            radiance[sample] += edge_coverage[edge] * (edge_radiance[edge] - radiance[sample])

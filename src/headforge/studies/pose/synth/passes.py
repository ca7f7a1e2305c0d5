"""The `passes` stage: what each pixel shows, from the rasteriser's geometry, in the distorted image."""

from functools import cached_property, lru_cache

import numpy as np

from headforge.assets.template import is_mobile, is_neck, landmark_vertices
from headforge.datasets.description import FieldInfo
from headforge.geometry.camera import Camera, pixel_grid
from headforge.geometry.mesh import Mesh
from headforge.geometry.shapes import normalised
from headforge.geometry.surface import vertex_normals
from headforge.jobs.runner import Fields, stacked
from headforge.measures.frames import transform_points
from headforge.physics.render.scene import Shot
from headforge.physics.render.surfaces import SurfaceFinder, VisibleSurface
from headforge.studies.pose.fields import PixelClass
from headforge.studies.pose.synth.render import Take, Task, set_up

_IMAGE_AXES = ["sample", "camera", "row", "column"]
PASS_FIELDS = {
    "depth": FieldInfo(unit="mm", axes=_IMAGE_AXES),
    "mask": FieldInfo(unit="0 background, 1 rigid skin, 2 moving skin, 3 not the head", axes=_IMAGE_AXES),
    "normals": FieldInfo(unit="unit vector in the camera's frame", axes=[*_IMAGE_AXES, "xyz"]),
    "flow": FieldInfo(unit="px", axes=[*_IMAGE_AXES, "xy"]),
    "landmarks": FieldInfo(unit="px, px, 1 if visible", axes=["sample", "camera", "landmark", "xyv"]),
    "template": FieldInfo(unit="mm in the head frame", axes=[*_IMAGE_AXES, "xyz"]),
}
_OCCLUSION_MM = 4.0  # a landmark this far behind the visible surface is hidden


def render_passes(task: Task, _: Fields, _threads: int) -> Fields:
    """The recipe's `passes` for each frame of `task`."""
    geometry = _geometry(task.take)
    names = task.take.sequence.recipe.passes
    frames: list[Fields] = []
    for frame in task.frames:
        views = [_View(geometry, frame, camera) for camera in range(len(geometry.finders))]
        frames.append({name: np.array([getattr(view, name)() for view in views]) for name in names})
    return stacked(frames)


class _Geometry:
    """The subject and the surroundings as one mesh, with its vertices' labels."""

    def __init__(self, take: Take) -> None:
        self.stage = set_up(take)
        scene = self.stage.scene
        subject = scene.subject
        surroundings = scene.surroundings
        self.frames = take.sequence.recipe.frames
        self.triangles = np.concatenate([subject.triangles, surroundings.triangles + len(subject.tint)])
        self.finders = [SurfaceFinder(camera) for camera in scene.cameras]
        self.vertices_mm = lru_cache(maxsize=2)(self._vertices_mm)

        places_mm = take.sequence.places_on_template(subject)
        self.landmarks = landmark_vertices(places_mm)
        self.places_mm = np.concatenate([places_mm, np.full_like(surroundings.vertices_mm, np.nan)])
        is_prop = surroundings.morphs_mm.any((0, 2))
        around = np.where(is_prop, PixelClass.NOT_HEAD, PixelClass.BACKGROUND)
        skin = np.where(is_mobile(places_mm), PixelClass.MOVING_SKIN, PixelClass.RIGID_SKIN)
        skin[is_neck(places_mm)] = PixelClass.NOT_HEAD
        self.classes = np.concatenate([skin, around]).astype(np.uint8)

    def _vertices_mm(self, frame: int) -> np.ndarray:
        scene = self.stage.scene
        shot = self.stage.shot(frame)
        subject_mm = transform_points(shot.placement, _morphed(scene.subject, shot.morph_weights))
        return np.concatenate([subject_mm, _morphed(scene.surroundings, shot.prop_weights)])

    def camera(self, frame: int, index: int) -> Camera:
        """As it stands in that frame, if it vibrates."""
        shot: Shot = self.stage.shot(frame)
        camera = self.stage.scene.cameras[index]
        rotation = shot.camera_rotation(index)
        return camera if rotation is None else camera.rotated(rotation)


@lru_cache(maxsize=1)
def _geometry(take: Take) -> _Geometry:
    return _Geometry(take)


def _morphed(mesh: Mesh, weights: np.ndarray) -> np.ndarray:
    return mesh.vertices_mm + np.tensordot(weights, mesh.morphs_mm, 1)


class _View:
    """One camera in one frame. It has a method for each pass."""

    def __init__(self, geometry: _Geometry, frame: int, index: int) -> None:
        self._geometry = geometry
        self._frame = frame
        self._index = index
        self._camera = geometry.camera(frame, index)
        self._vertices_mm = geometry.vertices_mm(frame)

    @cached_property
    def _surface(self) -> VisibleSurface:
        finder = self._geometry.finders[self._index]
        return finder.find(self._vertices_mm, self._geometry.triangles, self._camera.from_rig)

    def depth(self) -> np.ndarray:
        return self._surface.depth_mm

    def mask(self) -> np.ndarray:
        return self._surface.nearest(self._geometry.classes, PixelClass.BACKGROUND)

    def template(self) -> np.ndarray:
        return self._surface.interpolate(self._geometry.places_mm).astype(np.float16)

    def normals(self) -> np.ndarray:
        in_rig = vertex_normals(self._vertices_mm, self._geometry.triangles)
        in_camera = self._surface.interpolate(in_rig @ self._camera.from_rig[:3, :3].T)
        return normalised(in_camera).astype(np.float16)

    def flow(self) -> np.ndarray:
        pixels_px = pixel_grid(self._camera.size_px)
        following = self._frame + 1
        if following == self._geometry.frames:
            return np.full(pixels_px.shape, np.nan, np.float32)
        moved_mm = self._surface.interpolate(self._geometry.vertices_mm(following))
        return (self._geometry.camera(following, self._index).project(moved_mm) - pixels_px).astype(
            np.float32
        )

    def landmarks(self) -> np.ndarray:
        points_mm = self._vertices_mm[self._geometry.landmarks]
        pixels_px = self._camera.project(points_mm)
        depths_mm = transform_points(self._camera.from_rig, points_mm)[:, 2]
        nearest_px = np.rint(pixels_px)
        inside_px = nearest_px.clip(0, np.subtract(self._camera.size_px, 1)).astype(int)
        is_hidden = self._surface.depth_mm[inside_px[:, 1], inside_px[:, 0]] < depths_mm - _OCCLUSION_MM
        is_visible = (nearest_px == inside_px).all(1) & (depths_mm > 0) & ~is_hidden
        return np.column_stack([pixels_px, is_visible]).astype(np.float32)

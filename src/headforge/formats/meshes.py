"""Textured meshes: OBJ, PLY and GLB."""

import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import trimesh
from PIL import Image

from headforge.errors import InputError
from headforge.files import require_small
from headforge.geometry.colour import LINEAR_OF_BYTE
from headforge.geometry.mesh import Mesh, area_vectors, join

SUFFIXES = (".obj", ".ply", ".glb")
MAX_MESH_BYTES = 1_000_000_000
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_PLACEHOLDER_PX = 2  # trimesh stands in a picture this small for one that it cannot load


def mesh_files(path: Path) -> list[Path]:
    """The mesh and every file that it names. One that is absent is an error."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a mesh must be one of {', '.join(SUFFIXES)}.")
    require_small(path, MAX_MESH_BYTES, "Decimate it.")
    if path.suffix.lower() == ".glb":
        return [path]
    libraries = _named_in(path, rb"\nmtllib")
    textures = [file for library in libraries for file in _named_in(library, rb"\n[ \t]*map_Kd")]
    return [path, *libraries, *textures, *_named_in(path, rb"\ncomment TextureFile")]


def _named_in(path: Path, keyword: bytes) -> list[Path]:
    names = re.findall(keyword + rb"[ \t]+([^\r\n]+)", b"\n" + path.read_bytes())
    return [_beside(path, name.decode(errors="replace")) for name in names]


def _beside(path: Path, name: str) -> Path:
    """The file that `path` calls `name`. Scanners write Windows paths, in any letter case."""
    written = Path(name.strip().replace("\\", "/"))
    siblings = (file for file in path.parent.iterdir() if file.name.lower() == written.name.lower())
    found = path.parent / written if (path.parent / written).is_file() else next(siblings, None)
    if found is None:
        raise InputError(f"{path} names {written}, which is missing. Put that texture file beside it.")
    return found


class _Resolver(trimesh.resolvers.FilePathResolver):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._path = path

    def get(self, name: str) -> bytes:
        return _beside(self._path, name).read_bytes()


def read_mesh(path: Path) -> Mesh:
    """A grey mesh in the file's own units and axes, welded and facing outwards."""
    mesh_files(path)
    try:
        scene = trimesh.load_scene(path, resolver=_Resolver(path), process=False)
        parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        painted = [_painted(part) for part in parts]
    except Exception as error:  # trimesh's and Pillow's readers raise whatever they stumble on
        raise InputError(f"{path} cannot be read as a mesh ({error}). Export it again.") from None
    if not parts:
        raise InputError(f"{path} has no faces. Export it as a surface mesh.")
    if all(mesh.texture.size <= _PLACEHOLDER_PX**2 and np.ptp(mesh.tint) == 0 for mesh in painted):
        raise InputError(f"{path} has no texture or vertex colours. Export it with its skin texture.")
    mesh = _share_one_texture(painted)
    if not np.isfinite(mesh.vertices_mm).all() or not np.isfinite(mesh.uv).all():
        raise InputError(f"{path} has coordinates that are not numbers. Export it again.")
    return _facing_outwards(_welded(mesh))


def _luminance(rgb_bytes: np.ndarray) -> np.ndarray:
    return LINEAR_OF_BYTE[rgb_bytes[..., :3]] @ _LUMINANCE


def _painted(part: trimesh.Trimesh) -> Mesh:
    mesh, visual = Mesh.plain(part.vertices, part.faces), part.visual
    if isinstance(visual, trimesh.visual.ColorVisuals):
        return replace(mesh, tint=_luminance(visual.vertex_colors).astype(float))
    assert isinstance(visual, trimesh.visual.TextureVisuals)
    material = visual.material
    image: Image.Image | None = getattr(material, "baseColorTexture", getattr(material, "image", None))
    if image is None or visual.uv is None or max(image.size) <= _PLACEHOLDER_PX:
        return replace(mesh, tint=mesh.tint * _luminance(np.asarray(material.main_color)))
    uv = visual.uv[part.faces, :2]
    uv = uv - np.floor(uv.mean(1, keepdims=True))  # textures repeat
    texture = _luminance(np.asarray(image.convert("RGB")))
    return replace(mesh, uv=uv * [1, -1] + [0, 1], texture=texture)


def _share_one_texture(parts: list[Mesh]) -> Mesh:
    """Stack the parts' textures."""
    width = max(part.texture.shape[1] for part in parts)
    sheets = [cv2.resize(part.texture, (width, len(part.texture))) for part in parts]
    tops = np.cumsum([0, *map(len, sheets)])
    placed = [
        replace(part, uv=(part.uv * [1, len(part.texture)] + [0, top]) / [1, tops[-1]])
        for part, top in zip(parts, tops[:-1], strict=True)
    ]
    return replace(join(placed), texture=np.concatenate(sheets))


def _welded(mesh: Mesh) -> Mesh:
    """Readers split vertices along texture seams, which would crease the shading."""
    vertices, first, index = np.unique(mesh.vertices_mm, axis=0, return_index=True, return_inverse=True)
    welded = Mesh.plain(vertices, index.ravel()[mesh.triangles])
    return replace(welded, uv=mesh.uv, texture=mesh.texture, tint=mesh.tint[first])


def _facing_outwards(mesh: Mesh) -> Mesh:
    from_centre = mesh.vertices_mm[mesh.triangles[:, 0]] - mesh.vertices_mm.mean(0)
    if np.sum(from_centre * area_vectors(mesh.vertices_mm, mesh.triangles)) >= 0:
        return mesh
    return replace(mesh, triangles=mesh.triangles[:, ::-1].copy(), uv=mesh.uv[:, ::-1])

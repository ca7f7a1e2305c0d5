"""The reference renderer: hand a scene to Blender, and develop its pictures."""

import json
import math
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from headforge.errors import InputError
from headforge.geometry.colour import srgb_to_linear
from headforge.geometry.mesh import Mesh
from headforge.measures.frames import rigid_matrix
from headforge.physics.render.blender import find_blender
from headforge.physics.render.lens import SUPERSAMPLING, Lens
from headforge.physics.render.scene import GLOSS, LIGHT_REFERENCE_MM, NEAR_MM, Light, Scene, Shot

_WORKER = Path(__file__).with_name("blender_worker.py")
_METRES = 1e-3
_HEADROOM = 8  # so that the lens, not the 16-bit file, clips highlights
_RADIANCE = (_HEADROOM * srgb_to_linear(np.arange(2**16) / (2**16 - 1))).astype(np.float32)
_LOOK_DOWN_Z = np.diag([1.0, -1, -1, 1])  # Blender's cameras and lights point along their -z


def render_cycles(
    scene: Scene, shots: list[Shot], *, samples: int, bounces: int, device: str = "cpu", threads: int = 1
) -> np.ndarray:
    """The (shot, camera, row, column) 8-bit pictures. `samples` counts per sensor pixel."""
    lenses = [Lens(camera, supersample=False, vibrating=scene.vibrating) for camera in scene.cameras]
    with tempfile.TemporaryDirectory(prefix="headforge-") as name:
        folder = Path(name)
        job = {
            "meshes": [
                _write_mesh(folder, "subject", scene.subject),
                _write_mesh(folder, "surroundings", scene.surroundings),
            ],
            "lights": [_describe_light(light) for light in scene.lights],
            "cameras": [_describe_view(lens, samples) for lens in lenses],
            "shots": [_describe_shot(shot) for shot in shots],
            "gloss": GLOSS,
            "headroom": _HEADROOM,
            "bounces": bounces,
            "device": device,
            "threads": threads,
            "parent": os.getpid(),
        }
        _run_worker(folder, job)
        return np.array(
            [
                [
                    lens.develop(_read_radiance(folder / f"{frame}-{index}.png"), shot.camera_rotation(index))
                    for index, lens in enumerate(lenses)
                ]
                for frame, shot in enumerate(shots)
            ]
        )


def require_device(device: str) -> None:
    """Fail now, not in the first shard, if Blender has no GPU to give."""
    if device == "gpu":
        with tempfile.TemporaryDirectory(prefix="headforge-") as name:
            job = {"shots": [], "device": device, "threads": 1, "bounces": 0, "headroom": 1}
            _run_worker(Path(name), job)


def _run_worker(folder: Path, job: dict[str, Any]) -> None:
    (folder / "job.json").write_text(json.dumps(job))
    command = find_blender().command(_WORKER, str(folder))
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        reason = folder / "error.txt"
        detail = reason.read_text() if reason.exists() else (done.stdout + done.stderr)[-1000:]
        raise InputError(f"Blender stopped with exit code {done.returncode}: {detail}")


def _read_radiance(path: Path) -> np.ndarray:
    return _RADIANCE[cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH)]


def _write_mesh(folder: Path, name: str, mesh: Mesh) -> dict[str, Any]:
    arrays = {
        "vertices": mesh.vertices_mm * _METRES,
        "uv": mesh.uv,  # Blender's rows run upwards as its v does, so neither is flipped
        "tint": mesh.tint,
        "roughness": mesh.roughness,
        "texture": cv2.cvtColor(mesh.texture, cv2.COLOR_GRAY2RGBA),
    }
    for index, morph_mm in enumerate(mesh.morphs_mm):
        arrays[f"morph{index}"] = (mesh.vertices_mm + morph_mm) * _METRES
    for suffix, values in arrays.items():
        values.astype(np.float32).tofile(folder / f"{name}.{suffix}")
    mesh.triangles.astype(np.int32).tofile(folder / f"{name}.triangles")
    return {"name": name, "morphs": len(mesh.morphs_mm), "texture_size": mesh.texture.shape[::-1]}


def _in_metres(matrix: np.ndarray) -> list[list[float]]:
    return rigid_matrix(matrix[:3, :3], matrix[:3, 3] * _METRES).tolist()


def _describe_shot(shot: Shot) -> dict[str, Any]:
    weights = np.concatenate([shot.morph_weights, shot.prop_weights]).astype(np.float32).tolist()
    return {"matrix": _in_metres(shot.placement), "weights": weights, "seed": shot.seed}


def _describe_light(light: Light) -> dict[str, Any]:
    return {
        "matrix": _in_metres(rigid_matrix(light.axes.T, np.array(light.position_mm)) @ _LOOK_DOWN_Z),
        "radius": light.radius_mm * _METRES,
        "watts": light.intensity * (math.pi * LIGHT_REFERENCE_MM * _METRES) ** 2,
    }


def _describe_view(lens: Lens, samples: int) -> dict[str, Any]:
    view = lens.view
    (width, height), (centre_x, centre_y) = view.size_px, view.centre_px
    return {
        "matrix": _in_metres(view.to_rig @ _LOOK_DOWN_Z),
        "size": view.size_px,
        "focal_widths": view.focal_px[0] / width,
        "shift_widths": [((width - 1) / 2 - centre_x) / width, (centre_y - (height - 1) / 2) / width],
        "near": NEAR_MM * _METRES,
        "samples": math.ceil(samples / SUPERSAMPLING**2) if lens.supersampled else samples,
    }

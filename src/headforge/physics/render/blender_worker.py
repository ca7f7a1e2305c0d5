"""Render a prepared job with Cycles. This runs inside Blender: bpy and the standard library only.

    blender -b -P blender_worker.py -- JOB_FOLDER
    python blender_worker.py -- JOB_FOLDER          (with the bpy wheel)

The folder holds job.json and raw arrays, in metres. Each picture is written beside them.
"""

from __future__ import annotations

import json
import math
import os
import sys
from array import array
from pathlib import Path
from typing import Any

import bpy

GPU_BACKENDS = ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI")


def read_array(path: Path, kind: str = "f") -> array:
    return array(kind, path.read_bytes())


def columns(matrix: list[list[float]]) -> list[tuple[float, ...]]:
    """Blender takes a nested list as a matrix's columns."""
    return [tuple(line[index] for line in matrix) for index in range(4)]


def add_object(name: str, data: Any) -> Any:
    thing = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(thing)
    return thing


def add_mesh(folder: Path, description: dict[str, Any], gloss: float) -> Any:
    name = description["name"]
    vertices = read_array(folder / f"{name}.vertices")
    corners = read_array(folder / f"{name}.triangles", "i")
    mesh = bpy.data.meshes.new(name)
    triples = [[values[at : at + 3] for at in range(0, len(values), 3)] for values in (vertices, corners)]
    mesh.from_pydata(triples[0], [], triples[1])
    mesh.polygons.foreach_set("use_smooth", [True] * len(mesh.polygons))
    mesh.uv_layers.new().data.foreach_set("uv", read_array(folder / f"{name}.uv"))
    for attribute in ("tint", "roughness"):
        values = read_array(folder / f"{name}.{attribute}")
        mesh.attributes.new(attribute, "FLOAT", "POINT").data.foreach_set("value", values)
    image = bpy.data.images.new(name, *description["texture_size"], float_buffer=True, is_data=True)
    image.pixels.foreach_set(read_array(folder / f"{name}.texture"))
    mesh.materials.append(make_material(image, gloss))
    thing = add_object(name, mesh)
    if description["morphs"]:
        thing.shape_key_add()
    for morph in range(description["morphs"]):
        key = thing.shape_key_add(from_mix=False)
        key.slider_min, key.slider_max = -10, 10
        key.data.foreach_set("co", read_array(folder / f"{name}.morph{morph}"))
    return thing


def make_material(image: Any, gloss: float) -> Any:
    """Diffuse mixed with GGX: unlike the Principled shader, these are the same in every release."""
    material = bpy.data.materials.new("surface")
    material.use_nodes = True
    tree = material.node_tree
    tree.nodes.clear()

    def node(kind: str, *sources: Any, **settings: Any) -> Any:
        made = tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(made, name, value)
        for index, source in enumerate(sources):
            if isinstance(source, bpy.types.NodeSocket):
                tree.links.new(source, made.inputs[index])
            else:
                made.inputs[index].default_value = source
        return made.outputs

    texture = node("TexImage", image=image, extension="EXTEND")["Color"]
    tint, roughness = (node("Attribute", attribute_name=name)["Fac"] for name in ("tint", "roughness"))
    matte = node("BsdfDiffuse", node("Math", texture, tint, operation="MULTIPLY")[0])[0]
    glossy = "BsdfAnisotropic" if bpy.app.version >= (4, 0) else "BsdfGlossy"
    shine = node(glossy, (1, 1, 1, 1), roughness, distribution="GGX")[0]
    node("OutputMaterial", node("MixShader", gloss, matte, shine)[0])
    return material


def add_light(description: dict[str, Any]) -> None:
    light = bpy.data.lights.new("light", "AREA")
    light.shape, light.size = "DISK", 2 * description["radius"]
    # Before 4.0, Cycles turned watts into radiance with 1/4 in place of 1/π.
    light.energy = description["watts"] * (1 if bpy.app.version >= (4, 0) else 4 / math.pi)
    thing = add_object("light", light)
    thing.matrix_world, thing.visible_camera = columns(description["matrix"]), False


def add_camera(description: dict[str, Any]) -> Any:
    camera = bpy.data.cameras.new("camera")
    camera.sensor_fit, camera.sensor_width = "HORIZONTAL", 36
    camera.lens = 36 * description["focal_widths"]
    camera.shift_x, camera.shift_y = description["shift_widths"]
    camera.clip_start = description["near"]
    thing = add_object("camera", camera)
    thing.matrix_world = columns(description["matrix"])
    return thing


def use_gpu() -> None:
    preferences = bpy.context.preferences.addons["cycles"].preferences
    offered = {entry[0] for entry in preferences.get_device_types(bpy.context)}
    for backend in (backend for backend in GPU_BACKENDS if backend in offered):
        if any(device.type == backend for device in preferences.get_devices_for_type(backend)):
            preferences.compute_device_type = backend
            for device in preferences.devices:
                device.use = device.type == backend
            bpy.context.scene.cycles.device = "GPU"
            return
    raise LookupError("cycles_device is gpu, but Blender finds no GPU. Set cycles_device=cpu.")


def configure(job: dict[str, Any]) -> None:
    scene = bpy.context.scene
    render, cycles = scene.render, scene.cycles
    render.engine, render.use_persistent_data = "CYCLES", True
    render.threads_mode, render.threads = "FIXED", job["threads"]
    render.resolution_percentage, render.dither_intensity = 100, 0
    render.use_compositing = render.use_sequencer = False
    picture = render.image_settings
    picture.file_format, picture.color_mode, picture.color_depth = "PNG", "BW", "16"
    picture.compression = 0
    scene.view_settings.view_transform = "Standard"
    scene.view_settings.exposure = -math.log2(job["headroom"])
    cycles.use_denoising = cycles.use_adaptive_sampling = False
    cycles.max_bounces = cycles.diffuse_bounces = cycles.glossy_bounces = job["bounces"]
    cycles.caustics_refractive = False
    cycles.pixel_filter_type = "BOX"
    if hasattr(cycles, "use_light_tree"):
        cycles.use_light_tree = False  # slower than plain sampling with so few lights
    if job["device"] == "gpu":
        use_gpu()


def render_job(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    bpy.ops.wm.read_factory_settings(use_empty=True)
    configure(job)
    if not job["shots"]:
        return
    subject, surroundings = (add_mesh(folder, mesh, job["gloss"]) for mesh in job["meshes"])
    for light in job["lights"]:
        add_light(light)
    cameras = [add_camera(camera) for camera in job["cameras"]]
    shape_keys = [thing.data.shape_keys for thing in (subject, surroundings) if thing.data.shape_keys]
    morphs = [key for keys in shape_keys for key in keys.key_blocks[1:]]
    scene = bpy.context.scene
    for frame, shot in enumerate(job["shots"]):
        subject.matrix_world = columns(shot["matrix"])
        for index, key in enumerate(morphs):
            if key.value != shot["weights"][index]:  # any assignment rebuilds the mesh
                key.value = shot["weights"][index]
        for index, description in enumerate(job["cameras"]):
            if os.name == "posix" and os.getppid() != job["parent"]:
                return  # whoever wanted these pictures was killed
            scene.camera = cameras[index]
            scene.render.resolution_x, scene.render.resolution_y = description["size"]
            scene.cycles.samples = description["samples"]
            scene.cycles.seed = (shot["seed"] + index) % 2**31
            scene.render.filepath = str(folder / f"{frame}-{index}.png")
            bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    job_folder = Path(sys.argv[-1])
    try:
        render_job(job_folder)
    except Exception as error:
        (job_folder / "error.txt").write_text(str(error))
        raise

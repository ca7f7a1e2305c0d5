import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from conftest import CHECKOUT, cli, needs, read_all

import headforge
from headforge.geometry.camera import Camera
from headforge.geometry.colour import LINEAR_OF_BYTE
from headforge.geometry.mesh import Mesh
from headforge.physics.render.blender import wheel_python
from headforge.physics.render.cycles import render_cycles
from headforge.physics.render.lens import Lens
from headforge.physics.render.raster import Rasteriser
from headforge.physics.render.rays import build_tree, cast
from headforge.physics.render.scene import GLOSS, Light, Scene, Shot

sys.path.append(str(CHECKOUT / "eval"))
from renderers import reprojection_error_px

AT_REST = Shot(placement=np.eye(4), morph_weights=np.zeros(0))


def use_blender(name, monkeypatch):
    needs(wheel_python() if name == "bpy" else shutil.which("blender"), name)
    monkeypatch.setenv("HEADFORGE_BLENDER", name)


@pytest.fixture(params=["raster", "bpy", "blender"])
def render(request, monkeypatch):
    if request.param == "raster":
        return lambda scene, shot: Rasteriser(scene).render(shot)
    use_blender(request.param, monkeypatch)
    return lambda scene, shot: render_cycles(scene, [shot], samples=32, bounces=0, threads=2)[0]


def square(half_mm, z_mm, albedo):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * half_mm
    return Mesh.plain(corners + np.array([0, 0, z_mm]), [[0, 1, 2], [0, 2, 3]], albedo, 1.0)


@pytest.mark.parametrize("distorted", [True, False])
def test_known_points_land_where_opencv_projects_them(render, distorted):
    assert reprojection_error_px(render, distorted=distorted) <= 0.1


def test_a_plane_under_a_disc_has_the_closed_form_radiance(render):
    camera = Camera(
        size_px=(64, 64), focal_px=(800, 800), centre_px=(31.5, 31.5), rvec=(np.pi, 0, 0), tvec_mm=(0, 0, 300)
    )
    light = Light(position_mm=(0, 0, 200), aim_mm=(0, 0, 0), radius_mm=40, intensity=3)
    scene = Scene(
        subject=square(60, 0, 0.5), surroundings=square(1, -50, 0), lights=(light,), cameras=(camera,)
    )
    irradiance = 3 * 100**2 / (200**2 + 40**2)
    expected = irradiance * ((1 - GLOSS) * 0.5 + GLOSS / 4)  # GGX at roughness 1, seen head on
    assert LINEAR_OF_BYTE[render(scene, AT_REST)].mean() == pytest.approx(expected, rel=0.02)


def test_rays_meet_the_nearest_triangle(head):
    rng = np.random.default_rng(0)
    triangles = head.triangles[::7]
    tree, (a, b, c) = (build_tree(head.vertices_mm, triangles), head.vertices_mm[triangles].swapaxes(0, 1))
    for target in (a + b + c)[rng.choice(len(a), 30)] / 3:
        origin = rng.normal(0, 200, 3)
        systems = np.stack([np.broadcast_to(origin - target, a.shape), b - a, c - a], -1)
        along, u, v = np.linalg.solve(systems, (origin - a)[..., None])[..., 0].T
        expected = along[(u >= 0) & (v >= 0) & (u + v <= 1) & (along > 0)].min()
        assert cast(tree, tuple(origin), tuple(target - origin), 9.0, False)[1] == pytest.approx(
            expected, abs=1e-4
        )


def test_a_distortion_that_folds_over_is_refused():
    camera = Camera(size_px=(320, 240), focal_px=(200, 200), centre_px=(160, 120))
    with pytest.raises(headforge.InputError, match="folds over"):
        Lens(replace(camera, distortion=(-0.9, 0, 0, 0)), supersample=True)


@pytest.mark.parametrize("name", ["blender", "bpy"])
def test_render_py_draws_the_rasterisers_scene_from_any_folder(name, tmp_path, monkeypatch):
    use_blender(name, monkeypatch)
    monkeypatch.delenv("HEADFORGE_BLENDER")
    monkeypatch.setenv("HEADFORGE_PYTHON", sys.executable)
    small = {"size_px": "[96,72]", "focal_px": "[81,81]", "centre_px": "[47.5,35.5]"}
    settings = [f"rig.cameras.cam{n}.{key}={value}" for n in "01" for key, value in small.items()]
    settings += ["frames=2", "noise=0", "cycles_samples=96", "face.blinks_per_min=600"]
    host = ["blender", "-b", "-P"] if name == "blender" else [wheel_python()]
    command = [
        *host,
        CHECKOUT / "synth/render.py",
        "--",
        "-o",
        "by cycles",
        *(f"--set={s}" for s in settings),
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    headforge.synth("pose-cycles", tmp_path / "raster", overrides=[*settings, "renderer=raster"])

    cycles, raster = tmp_path / "by cycles", tmp_path / "raster"
    version = headforge.open_dataset(cycles).description.provenance["blender"]
    assert version in subprocess.check_output(
        ["blender", "--version"]
        if name == "blender"
        else [wheel_python(), "-c", "import bpy; print(bpy.app.version_string)"],
        text=True,
    )
    np.testing.assert_array_equal(read_all(cycles, "pose"), read_all(raster, "pose"))
    for ours, theirs in zip(read_all(raster, "images"), read_all(cycles, "images"), strict=True):
        assert 34 < cv2.PSNR(ours, theirs) < 60


def test_render_py_exits_non_zero_on_failure(tmp_path, monkeypatch):
    use_blender("blender", monkeypatch)
    command = ["blender", "-b", "-P", CHECKOUT / "synth/render.py", "--", "--set", "framez=1"]
    for python, message in ((sys.executable, "`frames`"), ("/no/python", "HEADFORGE_PYTHON")):
        monkeypatch.setenv("HEADFORGE_PYTHON", python)
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 2
        assert message in done.stderr


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")) or sys.platform == "darwin", reason="has a GPU")
@pytest.mark.parametrize("name", ["blender", "bpy"])
def test_an_absent_gpu_is_an_error(name, tmp_path, monkeypatch):
    use_blender(name, monkeypatch)
    done = cli("synth", "pose-cycles", "-o", tmp_path / "d", "--set", "cycles_device=gpu")
    assert (done.returncode, "no GPU" in done.stderr) == (2, True)
    assert not (tmp_path / "d").exists()

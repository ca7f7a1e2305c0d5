"""The rasteriser against Cycles: geometry, likeness and speed. Takes about 6 minutes."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from figures import show, timed_command

import headforge
from headforge.geometry.camera import Camera
from headforge.geometry.colour import LINEAR_OF_BYTE
from headforge.geometry.mesh import Mesh, join
from headforge.measures.frames import pose_to_matrix, transform_points
from headforge.physics.render.cycles import render_cycles
from headforge.physics.render.raster import Rasteriser
from headforge.physics.render.scene import Light, Scene, Shot


def reprojection_error_px(render: Callable[[Scene, Shot], np.ndarray], *, distorted: bool) -> float:
    """The worst distance between a rendered dot's centre and cv2.projectPoints, for a moved target."""
    camera = Camera(
        size_px=(320, 240),
        focal_px=(300, 300),
        centre_px=(171.3, 108.6),
        rvec=(3.05, 0.1, -0.05),
        tvec_mm=(-3, 4, 150),
    )
    if distorted:
        camera = replace(camera, focal_px=(300, 308), distortion=(-0.22, 0.06, 0.004, -0.003, 0.01))
    centres_mm = np.array(
        [[x, y, 0.3 * y - 0.2 * x] for x in range(-60, 61, 24) for y in range(-39, 40, 26)], float
    )
    rim = 2.2 * np.exp(2j * np.pi * np.arange(24) / 24)
    fan = [[24, index, (index + 1) % 24] for index in range(24)]
    disc_mm = np.vstack([np.c_[rim.real, rim.imag, np.zeros(24)], np.zeros(3)])
    dots = join([Mesh.plain(disc_mm + centre_mm, fan, 0.7, 1.0) for centre_mm in centres_mm])
    far_light = Light(position_mm=(0, 0, 5000), aim_mm=(0, 0, 0), radius_mm=10, intensity=2500)
    out_of_sight = Mesh.plain(disc_mm + 900, fan)
    scene = Scene(subject=dots, surroundings=out_of_sight, lights=(far_light,), cameras=(camera,))
    placement = pose_to_matrix(np.array([1.5, -1, 2, 1, -2, 3]))
    picture = LINEAR_OF_BYTE[render(scene, Shot(placement=placement, morph_weights=np.zeros(0)))[0]]

    lens = (
        np.array(camera.rvec),
        np.array(camera.tvec_mm, float),
        camera.matrix,
        np.array(camera.distortion),
    )
    expected_px = cv2.projectPoints(transform_points(placement, centres_mm), *lens)[0][:, 0]
    errors_px = []
    for centre_px in expected_px:
        left, top = centre_px.round().astype(int) - 9
        moments = cv2.moments(picture[top : top + 19, left : left + 19])
        found_px = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + [left, top]
        errors_px.append(np.linalg.norm(found_px - centre_px))
    return float(np.max(errors_px))


def psnr_db(folder: Path) -> list[float]:
    """Of two heads that the rasteriser was not developed on, each away from its rest pose."""
    recipe = {
        "seed": 77,
        "motion.gentle_share": 0,
        "sequences": 2,
        "frames": 1,
        "noise": 0,
        "cycles_samples": 256,
        "cycles_bounces": 12,
    }
    pictures = []
    for renderer in ("raster", "cycles"):
        headforge.synth("pose", folder / renderer, overrides=recipe | {"renderer": renderer})
        pictures.append(headforge.open_dataset(folder / renderer).read("images", 0, 2))
    # OpenCV would take a stack of cameras' images for one image with too many channels.
    return [cv2.PSNR(ours.ravel(), theirs.ravel()) for ours, theirs in zip(*pictures, strict=True)]


def seconds_per_pair(folder: Path, frames: int, *settings: str) -> float:
    """Of a whole `synth` command on all cores: start-up, scene set-up, noise and writing included."""
    options = [f"--set={setting}" for setting in ("sequences=2", f"frames={frames}", *settings)]
    return timed_command("synth", "pose", "-o", folder, *options)[0] / (2 * frames)


if __name__ == "__main__":
    renderers = {
        "raster": lambda scene, shot: Rasteriser(scene).render(shot),
        "cycles": lambda scene, shot: render_cycles(scene, [shot], samples=64, bounces=0, threads=2)[0],
    }
    for name, render in renderers.items():
        show(
            f"{name}: worst point against cv2.projectPoints (px)",
            reprojection_error_px(render, distorted=True),
            "≤ 0.1",
        )
    with tempfile.TemporaryDirectory() as scratch:
        tuned = ("renderer=cycles", "cycles_samples=8", "cycles_bounces=0")
        raster_s = seconds_per_pair(Path(scratch, "fast"), 1500)
        cycles_s = seconds_per_pair(Path(scratch, "tuned"), 20, *tuned)
        show("raster (ms a pair)", 1000 * raster_s)
        show("tuned Cycles (ms a pair)", 1000 * cycles_s)
        show("raster against tuned Cycles (times faster)", cycles_s / raster_s, "≥ 100")
        scores_db = psnr_db(Path(scratch))
        show("PSNR against converged Cycles, worst of two heads (dB)", min(scores_db), "≥ 36")
        show("PSNR against converged Cycles, best of two heads (dB)", max(scores_db))

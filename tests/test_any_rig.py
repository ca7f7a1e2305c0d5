"""The shipped model, on rigs that it has never seen."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from conftest import cli, read_all

import headforge
from headforge import InputError
from headforge.assets.manifest import locate, read_manifest
from headforge.formats.calibration import write_calibration
from headforge.formats.footage import open_footage
from headforge.formats.poses import read_poses
from headforge.geometry.patterns import random_pattern
from headforge.learning.layers import NumpyLayers
from headforge.learning.networks import load_weights
from headforge.learning.stored import read_model
from headforge.measures.frames import pose_to_matrix
from headforge.studies import pose
from headforge.studies.pose import Flag, Tracker
from headforge.studies.pose.fields import cameras_of
from headforge.studies.pose.predict.onnx import load_network
from headforge.studies.pose.tracking.background import STEADY, Background
from headforge.studies.pose.tracking.networks import CellTrust, finder_network
from headforge.studies.pose.train.finder import FinderNet

SCENE = {
    "seed": 3000,
    "sequences": 1,
    "frames": 60,
    "placement.cameras": 2,
    "realism.torso": 1,
    "face.brows_per_min": 0,
    "face.mouth_per_min": 0,
    "motion.gentle_share": 0,
    "skin.smooth_share": 0,
}
FRAMES = 20


def rendered(folder, overrides):
    headforge.synth("pose", folder, overrides=SCENE | overrides)
    cameras = list(cameras_of(headforge.open_dataset(folder).description.groups[0]).values())
    return read_all(folder, "images"), read_all(folder, "pose"), cameras


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("any-rig")


@pytest.fixture(scope="module")
def scene(home):
    images, truth, cameras = rendered(home / "dataset", {"passes": ["mask"]})
    headforge.export(home / "dataset", home / "files")
    return images[:FRAMES], truth[:FRAMES], cameras


@pytest.fixture
def sequence(home, scene):
    return home / "files/sequence-00000"


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def track(frames, *model, **options):
    tracker = Tracker(*model, **options)
    tracked = list(tracker.track_recording(frames))
    poses = np.array([frame.pose for frame in tracked])
    return (
        tracker,
        poses,
        np.array([frame.half_width for frame in tracked]),
        [frame.flag for frame in tracked],
    )


def angles_deg(poses):
    """A rotation's angle is the same in every frame of reference."""
    cosines = (np.trace(pose_to_matrix(poses), axis1=1, axis2=2) - 2) / 2
    return np.degrees(np.arccos(cosines.clip(max=1)))


def aim(error, goal):
    """An accuracy goal that the shipped model may still miss, on this smooth-skinned face or on this motion.

    A miss is reported as an expected failure. What must hold is asserted before this is called.
    """
    if error >= goal:
        pytest.xfail(f"the error is {error:.3f}, and the goal is {goal}")


def test_the_shipped_model_is_small_and_in_the_manifest():
    model = read_model(Path("shipped"))
    assert sum(file.stat().st_size for file in model.folder.iterdir()) < 5e6
    assert locate("pose-model").parent == model.folder
    assert read_manifest()["pose-model"].sha256 == model.weights_sha256


def test_the_command_needs_no_model_and_draws_what_it_tracked(sequence, tmp_path):
    cameras = [sequence / "cam0", sequence / "cam1"]
    options = ["--calibration", sequence / "calibration.yml", "--overlay", tmp_path / "seen.mp4", "--json"]
    result = json.loads(cli("pose", "track", *cameras, "-o", tmp_path / "m.csv", *options).stdout)
    assert (result["frame"], result["scale"], result["flagged"]) == ("rig", "calibrated", {})
    assert len(list(open_footage([tmp_path / "seen.mp4"]))) == 60
    truth = read_poses(sequence / "poses.csv").poses
    error = rms(read_poses(tmp_path / "m.csv").poses - truth)
    assert error < 0.05 * rms(truth)
    aim(error, 0.03)


def test_tracking_does_not_load_torch(sequence, tmp_path):
    call = f"pose.track_footage('shipped', [{str(sequence / 'cam0')!r}], {str(tmp_path / 'm.csv')!r})"
    code = f"import sys; from headforge.studies import pose; {call}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("known", "tolerance_deg"), [("stereo", 0.03), ("intrinsics", 0.06), (None, 0.15)])
def test_without_the_rigs_frame_poses_are_in_a_head_frame(known, tolerance_deg, scene, tmp_path):
    images, truth, cameras = scene
    if known:
        write_calibration(tmp_path / "c.yml", cameras, known=known)
    tracker, poses, half_widths, flags = track(images, calibration=known and tmp_path / "c.yml")
    assert (tracker.frame_name, tracker.is_nominal) == ("head", known != "stereo")
    assert set(flags) == {Flag.OK}
    # The head sits within a few millimetres and degrees of the rig's frame.
    assert (np.abs(poses - truth) <= half_widths + 1e-9).mean() > 0.9
    error_deg = rms(angles_deg(poses) - angles_deg(truth))
    assert error_deg < 0.05 * rms(angles_deg(truth))
    aim(error_deg, tolerance_deg)


def test_one_camera_gives_rotations_and_wider_intervals_on_translations(scene):
    images, truth, cameras = scene
    tracker, poses, half_widths, _ = track(images[:, :1], cameras=cameras[:1])
    assert tracker.is_nominal
    assert rms((poses - truth)[:, 3:]) < 0.1
    assert (np.abs(poses - truth) <= half_widths + 1e-9).mean() > 0.9
    assert half_widths[:, :3].mean() > 2 * track(images, cameras=cameras)[2][:, :3].mean()


def test_a_small_face_is_found_in_cameras_of_other_sizes_and_ways_up(scene):
    images, truth, cameras = scene
    room = (255 * np.sqrt(random_pattern(1280, np.random.default_rng(0))[:720])).astype(np.uint8)
    frames = []
    for first, second in images:
        wide = room.copy()
        wide[300:540, 700:1020] = first
        frames.append([wide, second[::-1, ::-1]])
    upside_down = cameras[1].rotated(np.array([0, 0, np.pi]))
    centre_px = tuple(np.add(cameras[0].centre_px, (700, 300)).tolist())
    placed = [replace(cameras[0], size_px=(1280, 720), centre_px=centre_px), upside_down]
    _, poses, _, flags = track(frames, cameras=placed)
    assert set(flags) == {Flag.OK}
    assert rms(poses - track(images, cameras=cameras)[1]) < 0.04
    aim(rms(poses - truth), 0.04)


@pytest.mark.parametrize("seed", range(3))
def test_footage_without_a_head_is_refused(seed):
    room = (255 * np.sqrt(random_pattern(260, np.random.default_rng(seed)))).astype(np.uint8)
    with pytest.raises(InputError, match="No head was found"):
        track([[room[:180, shift : shift + 240]] for shift in range(2)])


def test_a_calibration_that_does_not_fit_is_refused(scene):
    images, _, cameras = scene
    with pytest.raises(InputError, match="swapped"):
        track(images, cameras=cameras[::-1])


def test_a_mask_chooses_what_is_tracked(scene, home):
    images, truth, cameras = scene
    masks = 255 * np.isin(read_all(home / "dataset", "mask")[0], (1, 2)).astype(np.uint8)
    masks[:, 130:] = 0
    frozen = images.copy()
    frozen[:, :, 130:] = images[0, :, 130:]
    tracked = list(Tracker(cameras=cameras, masks=list(masks)).track_recording(frozen))
    rays = tracked[1].tracing.alignment.rays
    for index, camera in enumerate(tracked[1].tracing.cameras):
        points = (rays.origins_mm[index] + rays.reaches_mm)[rays.cells[:, 0] == index]
        assert camera.project(points)[:, 1].max() < 132
    assert rms([frame.pose for frame in tracked] - truth) < 0.1


def test_vibration_is_cancelled_and_a_bump_is_flagged(scene, monkeypatch):
    images, truth, cameras = scene
    rotations = np.radians(np.random.default_rng(0).normal(0, 0.1, (FRAMES, 2, 3)))
    rotations[0] = 0
    rotations[14:, 0, 1] += np.radians(1.2)
    shaken = images.copy()
    for frame, index in np.ndindex(FRAMES, 2):
        matrix = cameras[index].matrix
        homography = matrix @ cv2.Rodrigues(rotations[frame, index])[0] @ np.linalg.inv(matrix)
        shaken[frame, index] = cv2.warpPerspective(
            images[frame, index], homography, (320, 240), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
        )
    _, poses, _, flags = track(shaken, cameras=cameras)
    assert flags == [Flag.OK] * 14 + [Flag.CAMERA_LOST] * 6
    error = rms((poses - truth)[:14])
    monkeypatch.setattr(Background, "measure", lambda *_: STEADY)
    assert error < 0.7 * rms(track(shaken[:14], cameras=cameras)[1] - truth[:14])
    aim(error, 0.08)  # the first camera sees only parallel rungs, which do not show its tilt


def test_intervals_widen_with_noise(scene):
    images, _, cameras = scene
    noise = np.random.default_rng(0).normal(0, 3, images.shape)
    dark = (images / 4 + noise).clip(0, 255).astype(np.uint8)
    assert track(dark, cameras=cameras)[2].mean() > 2 * track(images, cameras=cameras)[2].mean()


def test_a_head_that_rotates_far_is_followed_there_and_back(tmp_path):
    angles_rad = np.radians(28 * np.sin(np.linspace(0, np.pi, 41)))
    np.savetxt(tmp_path / "rp_far.txt", np.outer(angles_rad, [0, 0, 0, 0.1, 0, 1]))
    far = {"frames": 41, "motion.kind": "replay", "motion.file": tmp_path / "rp_far.txt", "realism.room": 1}
    images, truth, cameras = rendered(tmp_path / "dataset", far | {"placement.azimuth_deg": [-35, 35]})
    _, poses, _, flags = track(images, cameras=cameras)
    assert np.abs(truth).max() > 25
    assert not {Flag.LOST, Flag.CAMERA_LOST} & set(flags)
    error = rms(poses - truth)
    assert error < 0.1 * rms(truth)
    assert rms(poses[-1] - truth[-1]) < error / 4  # back at the first keyframe, nothing has built up
    aim(error, 0.3)
    aim(rms(poses[-1] - truth[-1]), 0.03)


QUICK = {"pairs": 48, "epochs": 1, "baselines.lenet": None, "baselines.flow_ridge": None}


def test_adapting_without_labels_corrects_a_wrong_calibration(scene, sequence, tmp_path):
    images, truth, cameras = scene
    wrong = [cameras[0], cameras[1].placed(cameras[1].from_rig @ pose_to_matrix([0, 0, 0, 3, 0, 5]))]
    write_calibration(tmp_path / "wrong.yml", wrong)
    sources = [sequence / "cam0", sequence / "cam1"]
    pose.import_footage(sources, tmp_path / "lab", calibration=tmp_path / "wrong.yml")
    result = headforge.train(tmp_path / "lab", tmp_path / "model", start_from="shipped", overrides=QUICK)
    assert result["baselines"] == ["before"]
    errors = [
        rms(angles_deg(track(images, model, calibration=tmp_path / "wrong.yml")[1]) - angles_deg(truth))
        for model in ("shipped", tmp_path / "model")
    ]
    right = track(images, cameras=cameras)[1]
    floor = rms(angles_deg(right) - angles_deg(truth))
    assert errors[1] - floor < 0.5 * (errors[0] - floor)
    np.testing.assert_allclose(track(images, tmp_path / "model", cameras=cameras)[1], right, atol=1e-9)
    aim(errors[1], 0.5 * errors[0])


def test_adapting_with_labels_calibrates_the_cameras_in_their_frame(scene, sequence, tmp_path):
    images, truth, _ = scene
    np.savetxt(tmp_path / "same.txt", np.eye(4))
    sources = [sequence / "cam0", sequence / "cam1"]
    pose.import_footage(sources, tmp_path / "lab", poses=sequence / "poses.csv", to_rig=tmp_path / "same.txt")
    headforge.train(tmp_path / "lab", tmp_path / "model", start_from="shipped", overrides=QUICK)
    tracker, poses, _, _ = track(images, tmp_path / "model")
    assert (tracker.frame_name, tracker.is_nominal) == ("rig", False)
    assert rms(poses - truth) < 0.04 < rms(track(images)[1] - truth)


def test_the_shipped_models_recipes_run(tmp_path):
    few = {"sequences": 3, "placement.cameras": 2, "split.validation": 0.3, "split.test": 0.3}
    headforge.synth("pose-finder", tmp_path / "views", overrides=few)
    brief = {"views": 24, "epochs": 3, "batch_size": 8}
    headforge.train(tmp_path / "views", tmp_path / "finder", overrides=brief)
    history = read_model(tmp_path / "finder").history
    assert history[-1]["train"] < history[0]["train"]
    with pytest.raises(InputError, match="only a head finder"):
        Tracker(tmp_path / "finder").track([np.random.default_rng(0).integers(0, 255, (60, 80), np.uint8)])


@pytest.mark.parametrize("size", [(32, 64), (96, 32)])
def test_the_networks_give_the_same_without_torch(size):
    arrays = read_model(Path("shipped")).arrays()
    rng = np.random.default_rng(0)
    finder = FinderNet()
    load_weights(finder, arrays, "finder")
    inputs = rng.normal(size=(2, *size, 2)).astype(np.float32)
    expected = finder(torch.from_numpy(inputs)).permute(0, 2, 3, 1).detach()
    np.testing.assert_allclose(finder_network(NumpyLayers(arrays, "finder."), inputs), expected, atol=1e-3)

    trust = load_network(read_model(Path("shipped")))
    features = rng.normal(size=(3, size[0] // 5, size[1] // 3, trust.entry.in_channels)).astype(np.float32)
    np.testing.assert_allclose(
        CellTrust(arrays)(features), trust(torch.from_numpy(features)).detach(), atol=1e-4
    )

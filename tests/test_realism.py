"""The passes agree with the cameras and the poses, and each realism key changes what it names."""

import cv2
import numpy as np
import pytest
from conftest import read_all

import headforge
from headforge.measures.frames import pose_to_matrix, transform_points
from headforge.studies.pose.fields import PixelClass, cameras_of
from headforge.studies.pose.scenes.sequence import Sequence
from headforge.studies.pose.scenes.subjects import choose_subjects
from headforge.workflow import load_recipe

RIGID_FACE = {f"face.{action}_per_min": 0 for action in ("blinks", "brows", "mouth", "glances")}
ONE_SEQUENCE = {"sequences": 1, "frames": 3, "motion.gentle_share": 0, "noise": 0} | RIGID_FACE
DISTORTED = {"rig.cameras.cam0.distortion": [-0.2, 0.05, 0.002, -0.001, 0]}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("passes")
    passes = {"passes": ["depth", "mask", "normals", "flow", "landmarks"], "realism.torso": 1}
    headforge.synth("pose", folder, overrides=ONE_SEQUENCE | DISTORTED | passes)
    return headforge.open_dataset(folder)


def skin_points(dataset):
    """The first frame's rigid skin in the distorted camera: its pixels, and its points in the rig."""
    camera = cameras_of(dataset.description.groups[0])["cam0"]
    is_skin = (
        cv2.erode((dataset[0]["mask"][0] == PixelClass.RIGID_SKIN).astype(np.uint8), np.ones((5, 5))) > 0
    )
    pixels = np.argwhere(is_skin)[:, ::-1]
    in_camera = camera.rays(pixels) * dataset[0]["depth"][0][is_skin, None]
    return camera, is_skin, pixels, transform_points(camera.to_rig, in_camera)


def test_flow_is_what_depth_and_the_pose_predict(labelled):
    camera, is_skin, pixels, points = skin_points(labelled)
    expected = camera.project(transform_points(pose_to_matrix(labelled[1]["pose"]), points)) - pixels
    assert np.abs(expected).mean() > 0.3
    assert np.quantile(np.abs(labelled[0]["flow"][0][is_skin] - expected), 0.99) < 0.02
    assert np.isnan(labelled[2]["flow"]).all()


def test_flow_carries_one_image_onto_the_next(labelled):
    _, is_skin, _, _ = skin_points(labelled)
    first, second = (labelled[frame]["images"][0].astype(np.float32) for frame in (0, 1))
    grid = np.dstack(np.meshgrid(np.arange(320), np.arange(240)))
    carried = cv2.remap(second, (grid + np.nan_to_num(labelled[0]["flow"][0])).astype(np.float32), None, 2)
    assert np.abs(carried - first)[is_skin].mean() < 0.5 * np.abs(second - first)[is_skin].mean()


def test_normals_are_square_to_the_surface_that_depth_gives(labelled):
    camera, is_skin, _, _ = skin_points(labelled)
    grid = np.dstack(np.meshgrid(np.arange(320), np.arange(240)))
    surface = camera.rays(grid) * labelled[0]["depth"][0][..., None]
    from_depth = np.cross(np.gradient(surface, axis=0), np.gradient(surface, axis=1))[is_skin]
    cosines = (from_depth * labelled[0]["normals"][0][is_skin]).sum(1) / np.linalg.norm(from_depth, axis=1)
    assert np.median(cosines) > 0.99


def test_landmarks_of_two_cameras_meet_in_space(labelled):
    cameras = list(cameras_of(labelled.description.groups[0]).values())
    landmarks = labelled[0]["landmarks"]
    assert 0 < landmarks[..., 2].mean() < 1
    rays = [
        camera.rays(own[:, :2]) @ camera.to_rig[:3, :3].T
        for camera, own in zip(cameras, landmarks, strict=True)
    ]
    across = np.cross(*rays)
    gaps_mm = across @ (cameras[1].position_mm - cameras[0].position_mm) / np.linalg.norm(across, axis=1)
    assert np.abs(gaps_mm).max() < 0.05


def test_low_light_is_as_dark_as_real_footage_and_renders_nothing_again(labelled, tmp_path):
    dark = {"realism.torso": 1, "realism.low_light": 1, "realism.compression": 1}
    headforge.synth("pose", tmp_path, overrides=ONE_SEQUENCE | DISTORTED | dark, reuse=[labelled.path])
    np.testing.assert_array_equal(read_all(tmp_path, "clean_images"), read_all(labelled.path, "clean_images"))
    assert 12 < np.median(read_all(tmp_path, "images")) < 32


def first_sequence(overrides):
    recipe = load_recipe("pose", {"sequences": 1} | overrides)
    return Sequence(recipe, 0, choose_subjects(recipe)[0])


@pytest.fixture(scope="module")
def plain_scene():
    return first_sequence({}).scene()


@pytest.mark.parametrize("key", ["torso", "hands", "tubes", "clutter", "glasses", "infrared", "natural_eyes"])
def test_a_realism_key_changes_the_scene_but_not_the_motion(key, plain_scene):
    sequence = first_sequence({f"realism.{key}": 1})
    scene = sequence.scene()
    np.testing.assert_array_equal(sequence.poses(), first_sequence({}).poses())
    if key in ("infrared", "natural_eyes"):
        assert not np.array_equal(scene.subject.texture, plain_scene.subject.texture)
    elif key == "glasses":
        assert len(scene.subject.triangles) > len(plain_scene.subject.triangles)
    else:
        assert len(scene.surroundings.triangles) > len(plain_scene.surroundings.triangles)


@pytest.mark.parametrize("seed", range(5))
def test_random_cameras_look_at_the_face_from_inside_the_bore(seed):
    sequence = first_sequence({"seed": seed, "placement.cameras": 8, "placement.chin_share": 0.3})
    for camera in sequence.cameras().values():
        assert np.hypot(*camera.position_mm[:2]) < sequence.recipe.rig.bore.radius_mm
        assert (np.abs(camera.project(np.array([0.0, 60, -10])) - [160, 120]) < [80, 60]).all()

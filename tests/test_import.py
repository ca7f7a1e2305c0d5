"""`pose import` on rendered footage, whose true poses are known, and training on what it makes."""

import json
import shutil

import cv2
import numpy as np
import pytest
from conftest import cli, read_all
from scipy.interpolate import CubicSpline

import headforge
from headforge import InputError
from headforge.formats.calibration import read_calibration, write_calibration
from headforge.formats.poses import write_poses
from headforge.formats.realignment import to_parameters, tool_frame
from headforge.learning.stored import read_model
from headforge.measures.frames import POSE_COLUMNS, change_frame, matrix_to_pose, pose_to_matrix
from headforge.studies.pose import Tracker, import_footage
from headforge.studies.pose.clips import clips_of

TO_RIG = pose_to_matrix([10, 20, -15, 90, 0, 140])
SIZES_PX = [(320, 240)] * 2
BRIEFLY = {"pairs": 50, "epochs": 1, "baselines.lenet": None, "baselines.flow_ridge": None}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """One exported sequence of 60 frames, from a rig that no model has seen."""
    folder = tmp_path_factory.mktemp("lab")
    other_rig = {
        "sequences": 1,
        "frames": 60,
        "seed": 3,
        "face.brows_per_min": 0,  # the tiny starting model has not learned expressions
        "face.mouth_per_min": 0,
        "variation.camera_shift_mm": 4,
        "variation.camera_turn_deg": 3,
        "rig.cameras.cam0.distortion": [-0.15, 0, 0, 0],
    }
    headforge.synth("pose", folder / "rendered", overrides=other_rig, workers=1)
    headforge.export(folder / "rendered", folder / "files")
    return folder / "files/sequence-00000"


@pytest.fixture(scope="module")
def truth(lab):
    return read_all(lab.parents[1] / "rendered", "pose")


@pytest.fixture(scope="module")
def cameras(lab):
    return sorted(lab.glob("cam?"))


def save_poses(folder, poses):
    write_poses(folder / "p.csv", poses)
    return folder / "p.csv"


def with_noise(poses, sd):
    return poses + np.random.default_rng(0).normal(0, sd, poses.shape)


def report_of(result):
    return result["references"]["sequence-00000"]


def description_of(path):
    return headforge.open_dataset(path).description


def assert_round_trips(dataset, folder):
    headforge.export(dataset, folder / "files")
    import_footage([folder / "files"], folder / "again")
    np.testing.assert_array_equal(read_all(folder / "again", "images"), read_all(dataset, "images"))
    np.testing.assert_allclose(read_all(folder / "again", "pose"), read_all(dataset, "pose"), atol=1e-7)
    again, original = description_of(folder / "again"), description_of(dataset)
    assert (again.splits, again.groups) == (original.splits, original.groups)


def test_import_reads_back_what_export_wrote(exported, dataset, tmp_path):
    assert cli("pose", "import", exported, "-o", tmp_path).returncode == 0
    np.testing.assert_array_equal(read_all(tmp_path, "images"), read_all(dataset, "images"))
    np.testing.assert_allclose(read_all(tmp_path, "pose"), read_all(dataset, "pose"), atol=1e-7)
    imported, original = description_of(tmp_path), description_of(dataset)
    assert (imported.splits, imported.groups) == (original.splits, original.groups)


@pytest.mark.parametrize("is_calibrated", [True, False])
def test_labels_that_are_on_time_and_in_the_rigs_frame_stay_as_they_are(is_calibrated, lab, truth, tmp_path):
    calibration = lab / "calibration.yml" if is_calibrated else None
    result = import_footage(
        sorted(lab.glob("cam?")), tmp_path, poses=lab / "poses.csv", calibration=calibration
    )
    report = report_of(result)
    assert (report["clock_offset_source"], report["to_rig_source"]) == ("assumed", "assumed")
    assert min(axis["correlation"] for axis in report["agreement"].values()) > 0.9
    np.testing.assert_allclose(read_all(tmp_path, "pose"), truth, atol=1e-7)
    assert "train" not in description_of(tmp_path).recipe


def test_poses_come_from_another_rate_clock_and_frame(exported, dataset, tmp_path):
    truth, to_rig = read_all(dataset, "pose")[:20], pose_to_matrix([300, -40, 900, 80, 10, -120])
    times_s = np.arange(0, 0.9, 1 / 170)  # the tracker starts 0.1 s before the cameras
    in_tracker = change_frame(CubicSpline(np.arange(20) / 30, truth)(times_s - 0.1), np.linalg.inv(to_rig))
    of_marker = matrix_to_pose(pose_to_matrix(in_tracker) @ pose_to_matrix([50, 60, 70, 170, 30, 175]))
    np.savetxt(tmp_path / "to_rig.txt", to_rig)
    cameras = [exported / "sequence-00000" / name for name in ("cam0", "cam1")]
    poses = save_poses(tmp_path, of_marker)
    timing = {"rate_hz": 30, "poses_rate_hz": 170, "clock_offset_s": 0.1}
    import_footage(cameras, tmp_path / "d", poses=poses, to_rig=tmp_path / "to_rig.txt", **timing)
    np.testing.assert_allclose(read_all(tmp_path / "d", "pose"), truth, atol=0.005)
    for options, message in (
        ({}, "153 rows for 20 frames"),
        (timing | {"clock_offset_s": 50}, "--clock-offset"),
        ({"poses_rate_hz": 170}, "--rate"),
    ):
        with pytest.raises(InputError, match=message):
            import_footage(cameras, tmp_path / "e", poses=poses, **options)


def test_the_offset_the_frame_and_the_noise_of_a_reference_are_estimated(lab, cameras, truth, tmp_path):
    times_s = np.arange(0.31, 1.96, 1 / 100)
    noisy = with_noise(CubicSpline(np.arange(60) / 30, truth)(times_s), 0.15)
    poses = save_poses(tmp_path, change_frame(noisy, np.linalg.inv(TO_RIG)))
    options = ["--calibration", lab / "calibration.yml", "--rate", 30, "--poses", poses, "--poses-rate", 100]
    report = report_of(
        json.loads(cli("pose", "import", *cameras, *options, "-o", tmp_path / "d", "--json").stdout)
    )
    assert report["clock_offset_s"] == pytest.approx(-0.31, abs=0.003)
    frame_error = matrix_to_pose(np.array(report["to_rig"]) @ np.linalg.inv(TO_RIG))
    np.testing.assert_array_less(np.abs(frame_error), [3, 3, 3, 2, 2, 2])
    assert list(report["agreement"]) == list(POSE_COLUMNS)
    for axis in report["agreement"].values():
        assert axis["correlation"] > 0.97
        assert axis["rms_difference"] == pytest.approx(0.15, rel=0.25)
    assert description_of(tmp_path / "d").groups[0].setup["label_noise"] == pytest.approx(
        [0.15] * 6, rel=0.25
    )
    stored = read_all(tmp_path / "d", "pose")
    assert np.flatnonzero(np.isfinite(stored[:, 0])).tolist() == list(range(10, 59))
    assert (stored - truth)[10:59].std(0).max() < 0.2


def test_a_realignment_file_labels_the_middle_frame_of_each_volume(lab, cameras, truth, tmp_path):
    volumes = truth[7:55].reshape(12, 4, 6).mean(1)
    in_scanner = change_frame(volumes, pose_to_matrix([5, -20, 30, 15, 0, 0]))
    np.savetxt(tmp_path / "run.par", to_parameters(in_scanner, "fsl", tool_frame("fsl", None)))
    options = {"poses": tmp_path / "run.par", "calibration": lab / "calibration.yml", "rate_hz": 2}
    with pytest.raises(InputError, match="--tr"):
        import_footage(cameras, tmp_path / "d", **options)
    result = import_footage(cameras, tmp_path / "d", tr_s=2, **options)
    assert report_of(result)["clock_offset_s"] == pytest.approx(-3.5, abs=0.05)
    imported = headforge.open_dataset(tmp_path / "d")
    assert imported.description.recipe["train"] == {"model": "anyrig"}
    (clip,) = clips_of(imported, "all")
    labelled = np.flatnonzero(np.isfinite(clip.poses()[:, 0]))
    assert labelled.tolist() == list(range(9, 55, 4))
    assert np.sqrt(np.square(clip.poses() - clip.as_labelled(truth))[labelled].mean()) < 0.05
    assert_round_trips(tmp_path / "d", tmp_path)


def test_uncorrelated_poses_are_refused_with_their_figures(lab, cameras, truth, tmp_path):
    poses = save_poses(tmp_path, np.random.default_rng(0).permutation(truth))
    with pytest.raises(InputError, match=r"every clock offset.*rot_z_deg r = -?0\.\d\d"):
        import_footage(cameras, tmp_path / "d", poses=poses, calibration=lab / "calibration.yml")
    import_footage(cameras, tmp_path / "d", poses=poses, trust_poses=True)
    with pytest.raises(InputError, match=r"every offset.*rot_z_deg 0\.\d\d"):
        headforge.train(tmp_path / "d", tmp_path / "m", overrides=BRIEFLY)


def test_without_a_head_the_poses_are_imported_as_they_are_given(truth, tmp_path, caplog):
    (tmp_path / "wall").mkdir()
    wall = np.tile(np.linspace(40, 200, 160), (120, 1))
    for frame in range(6):
        image = np.random.default_rng(frame).normal(wall, 2).astype(np.uint8)
        cv2.imwrite(str(tmp_path / f"wall/{frame}.png"), image)
    result = import_footage([tmp_path / "wall"], tmp_path / "d", poses=save_poses(tmp_path, truth[:6]))
    assert report_of(result)["agreement"] is None
    assert "no head was found" in caplog.text
    np.testing.assert_allclose(read_all(tmp_path / "d", "pose"), truth[:6], atol=1e-7)


def test_footage_alone_is_kept_for_adapting_the_shipped_model(cameras, tmp_path):
    result = import_footage(cameras[:1], tmp_path / "d")
    assert (result["samples"], result["labelled"], result["calibrated"]) == (60, 0, "nothing")
    assert np.isnan(read_all(tmp_path / "d", "pose")).all()
    assert description_of(tmp_path / "d").recipe["train"] == {"model": "anyrig"}
    with pytest.raises(InputError, match="--from shipped"):
        headforge.train(tmp_path / "d", tmp_path / "m", model="keyframe")
    with pytest.raises(InputError, match="--poses FILE"):
        import_footage(cameras, tmp_path / "e", tr_s=2)
    assert_round_trips(tmp_path / "d", tmp_path)


def copy_frames(camera, folder, change):
    folder.mkdir()
    for file in sorted(camera.iterdir())[:4]:
        cv2.imwrite(str(folder / file.name), change(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)))
    return folder


def test_a_small_face_keeps_its_pixels_and_a_large_one_is_shrunk(cameras, tmp_path):
    far = copy_frames(
        cameras[0], tmp_path / "far", lambda image: np.pad(image[::2, ::2], [[300], [560]], "edge")
    )
    near = copy_frames(cameras[1], tmp_path / "near", lambda image: cv2.resize(image, (1280, 960)))
    small = copy_frames(cameras[1], tmp_path / "small", lambda image: image[30:210])
    assert import_footage([near], tmp_path / "shrunk")["size_px"][0] < 640
    assert import_footage([far, small], tmp_path / "d")["size_px"] == [1280, 720]
    (clip,) = clips_of(headforge.open_dataset(tmp_path / "d"), "all")
    assert Tracker(calibration=clip.calibration()).track(list(clip.stored_images(0))).flag == "ok"


def test_fine_tuning_learns_an_uncalibrated_rig_in_the_trackers_own_frame(model, cameras, truth, tmp_path):
    poses = save_poses(tmp_path, change_frame(truth, TO_RIG))
    import_footage(cameras, tmp_path / "d", poses=poses, trust_poses=True)
    overrides = {"pairs": 100, "epochs": 1, "baselines.lenet": None}
    headforge.train(tmp_path / "d", tmp_path / "m", start_from=model, overrides=overrides)
    scores = headforge.evaluate(tmp_path / "m", tmp_path / "d", output=tmp_path / "report")
    assert scores["metrics"]["rmse"] < 0.05
    assert scores["baselines"]["before"]["rmse"] > 0.5
    assert "from_scratch" in (tmp_path / "report/report.html").read_text()


def test_a_stereo_pair_is_placed_as_one_body_by_noisy_labels(lab, cameras, truth, tmp_path):
    true_cameras = read_calibration(lab / "calibration.yml", SIZES_PX).cameras
    write_calibration(tmp_path / "stereo.yml", true_cameras, known="stereo")
    poses = save_poses(tmp_path, with_noise(truth, 0.15))
    import_footage(
        cameras, tmp_path / "d", poses=poses, calibration=tmp_path / "stereo.yml", trust_poses=True
    )
    headforge.train(tmp_path / "d", tmp_path / "m", overrides=BRIEFLY)
    tracked = Tracker(tmp_path / "m").track_recording(read_all(tmp_path / "d", "images"))
    assert np.sqrt(np.square([frame.pose for frame in tracked] - truth).mean()) < 0.15
    first, second = (np.array(one["tvec_mm"]) for one in read_model(tmp_path / "m").fitted["cameras"])
    between = true_cameras[1].from_rig @ true_cameras[0].to_rig
    np.testing.assert_allclose(between[:3, :3] @ first + between[:3, 3], second, atol=1e-6)


def test_training_warns_of_mistimed_poses_and_passes_over_gaps(lab, cameras, truth, tmp_path, caplog):
    poses = np.roll(truth + with_noise(0 * truth, 0.01), 3, axis=0)
    poses[3:6] = np.nan
    options = {"poses": save_poses(tmp_path, poses), "calibration": lab / "calibration.yml"}
    assert import_footage(cameras, tmp_path / "d", trust_poses=True, **options)["labelled"] == 57
    headforge.train(tmp_path / "d", tmp_path / "m", model="lenet", overrides=BRIEFLY)
    assert "at an offset of +3 frames" in caplog.text
    assert np.isfinite(read_model(tmp_path / "m").fitted["training_range"]).all()


def test_blank_frames_are_left_out_and_a_failed_import_can_be_corrected(lab, truth, tmp_path, monkeypatch):
    monkeypatch.setattr("headforge.studies.pose.synth.importing.SHARD_FRAMES", 5)
    sequence = shutil.copytree(lab, tmp_path / "s")
    cv2.imwrite(str(sequence / "cam1/000003.png"), np.zeros((240, 320), np.uint8))
    np.savetxt(tmp_path / "times.txt", np.arange(15))
    with pytest.raises(InputError, match="15 times"):
        import_footage([sequence], tmp_path / "d", timestamps=tmp_path / "times.txt")
    import_footage([sequence], tmp_path / "d")
    np.testing.assert_allclose(read_all(tmp_path / "d", "pose"), np.delete(truth, 3, 0), atol=1e-7)

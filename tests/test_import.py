import shutil

import cv2
import numpy as np
import pytest
from conftest import cli, read_all
from scipy.interpolate import CubicSpline

import headforge
from headforge import InputError
from headforge.measures.frames import POSE_COLUMNS, change_frame, matrix_to_pose, pose_to_matrix
from headforge.studies.pose import import_footage


def save_poses(path, poses):
    np.savetxt(path, poses, delimiter=",", header=",".join(POSE_COLUMNS), comments="")
    return path


def test_import_reads_back_what_export_wrote(exported, dataset, tmp_path):
    assert cli("pose", "import", exported, "-o", tmp_path).returncode == 0
    np.testing.assert_array_equal(read_all(tmp_path, "images"), read_all(dataset, "images"))
    np.testing.assert_allclose(read_all(tmp_path, "pose"), read_all(dataset, "pose"), atol=1e-7)
    imported, original = (headforge.open_dataset(path).description for path in (tmp_path, dataset))
    assert (imported.splits, imported.groups) == (original.splits, original.groups)


def test_poses_come_from_another_rate_clock_and_frame(exported, dataset, tmp_path):
    truth, to_rig = read_all(dataset, "pose")[:20], pose_to_matrix([300, -40, 900, 80, 10, -120])
    times_s = np.arange(0, 0.9, 1 / 170)  # the tracker starts 0.1 s before the cameras
    in_tracker = change_frame(CubicSpline(np.arange(20) / 30, truth)(times_s - 0.1), np.linalg.inv(to_rig))
    of_marker = matrix_to_pose(pose_to_matrix(in_tracker) @ pose_to_matrix([50, 60, 70, 170, 30, 175]))
    np.savetxt(tmp_path / "to_rig.txt", to_rig)
    cameras = [exported / "sequence-00000" / name for name in ("cam0", "cam1")]
    poses = save_poses(tmp_path / "p.csv", of_marker)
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


def test_fine_tuning_learns_an_uncalibrated_rig_in_the_trackers_own_frame(model, tmp_path):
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
    headforge.synth("pose", tmp_path / "filmed", overrides=other_rig)
    headforge.export(tmp_path / "filmed", tmp_path / "files")
    poses = change_frame(read_all(tmp_path / "filmed", "pose"), pose_to_matrix([10, 20, -15, 90, 0, 140]))
    cameras = sorted(tmp_path.glob("files/*/cam?"))
    import_footage(cameras, tmp_path / "d", poses=save_poses(tmp_path / "p.csv", poses))
    headforge.train(
        tmp_path / "d",
        tmp_path / "m",
        start_from=model,
        overrides={"pairs": 100, "epochs": 1, "baselines.lenet": None},
    )
    scores = headforge.evaluate(tmp_path / "m", tmp_path / "d", output=tmp_path / "report")
    assert scores["metrics"]["rmse"] < 0.05
    assert scores["baselines"]["before"]["rmse"] > 0.5
    assert "from_scratch" in (tmp_path / "report/report.html").read_text()


def test_mistimed_poses_are_refused_before_they_spoil_a_model(model, exported, dataset, tmp_path):
    cameras = sorted(exported.glob("sequence-00006/cam?"))
    late = save_poses(tmp_path / "p.csv", read_all(dataset, "pose")[-20:])
    import_footage(cameras, tmp_path / "d", poses=late, rate_hz=30, poses_rate_hz=30, clock_offset_s=0.1)
    with pytest.raises(InputError, match="as the poses say"):
        headforge.train(
            tmp_path / "d", tmp_path / "m", start_from=model, overrides={"pairs": 20, "baselines.lenet": None}
        )


def test_blank_frames_are_left_out_and_a_failed_import_can_be_mended(
    exported, dataset, tmp_path, monkeypatch
):
    monkeypatch.setattr("headforge.studies.pose.synth.importing.SHARD_FRAMES", 5)
    sequence, truth = (
        shutil.copytree(exported / "sequence-00000", tmp_path / "s"),
        read_all(dataset, "pose")[:20],
    )
    cv2.imwrite(str(sequence / "cam1/000003.png"), np.zeros((240, 320), np.uint8))
    with pytest.raises(InputError, match="15 rows"):
        import_footage([sequence], tmp_path / "d", poses=save_poses(tmp_path / "p.csv", truth[:15]))
    import_footage([sequence], tmp_path / "d")
    np.testing.assert_allclose(read_all(tmp_path / "d", "pose"), np.delete(truth, 3, 0), atol=1e-7)

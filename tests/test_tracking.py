import json
import re
import shutil
import subprocess

import cv2
import nibabel
import numpy as np
import pytest
from conftest import cli, needs, read_all

import headforge
from headforge import InputError
from headforge.formats.footage import GreyBytes, open_footage
from headforge.formats.poses import read_poses
from headforge.formats.realignment import to_parameters, tool_frame
from headforge.measures.frames import POSE_COLUMNS, change_frame, pose_to_matrix, relative_pose
from headforge.studies import pose
from headforge.studies.pose import Flag, Tracker

TO_SCANNER = pose_to_matrix([5, -20, 12, 4, -3, 175])


@pytest.fixture(scope="module")
def footage(dataset):
    """The test sequence."""
    return read_all(dataset, "images")[-20:], read_all(dataset, "pose")[-20:]


@pytest.fixture
def sequence(exported, tmp_path):
    return shutil.copytree(exported / "sequence-00006", tmp_path / "sequence")


@pytest.fixture
def track(model, sequence):
    def run(name, **options):
        pose.track_footage(model, [sequence / "cam0", sequence / "cam1"], sequence / name, **options)
        return sequence / name

    return run


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def encode(folder, *options):
    needs(shutil.which("ffmpeg"), "ffmpeg")
    video = folder.with_suffix(".mp4")
    command = ["ffmpeg", "-v", "error", "-framerate", "25", "-i", folder / "%06d.png", *options]
    subprocess.run([*command, "-pix_fmt", "yuv420p", "-crf", "20", video], check=True)
    return video


def test_export_has_the_promised_layout(sequence, footage):
    assert (sequence / "poses.csv").read_text().splitlines()[0] == ",".join(POSE_COLUMNS)
    np.testing.assert_allclose(
        np.loadtxt(sequence / "poses.csv", delimiter=",", skiprows=1), footage[1], atol=1e-7
    )
    np.testing.assert_array_equal(cv2.imread(str(sequence / "cam1/000019.png"), -1), footage[0][19, 1])
    storage = cv2.FileStorage(str(sequence / "calibration.yml"), cv2.FILE_STORAGE_READ)
    assert storage.getNode("M2").mat()[0, 0] == 270


def test_the_command_tracks_compressed_video(model, sequence, footage):
    done = cli(
        "pose",
        "track",
        model,
        *(encode(sequence / c) for c in ("cam0", "cam1")),
        "-o",
        sequence / "m.csv",
        "--json",
    )
    assert json.loads(done.stdout)["flagged"] == {}
    trace = read_poses(sequence / "m.csv")
    assert rms(trace.poses - footage[1]) < 0.06
    assert trace.times_s[-1] == pytest.approx(19 / 25)
    assert (sequence / "m.png").exists()


def test_any_frame_is_found_from_the_keyframe_in_any_size_colour_and_depth(model, footage):
    images, truth = footage
    for frame in (5, 8, 17):
        tracker = Tracker(model)
        for shown in (0, frame):
            large = [cv2.resize(image, (640, 480), interpolation=cv2.INTER_CUBIC) for image in images[shown]]
            tracked = tracker.track(
                [cv2.cvtColor(large[0], cv2.COLOR_GRAY2BGR), large[1].astype(np.uint16) * 16]
            )
        assert rms(tracked.pose - truth[frame]) < 0.15


def test_faults_are_flagged_and_tracking_recovers(model, footage):
    images, truth = footage
    rng, frames = np.random.default_rng(0), [list(pair) for pair in images]
    dark, cloth = (
        rng.normal(12, 2, (240, 320)).astype(np.uint8),
        cv2.blur(rng.integers(0, 255, (240, 320), np.uint8), (9, 9)),
    )
    frames[3] = [None, images[3, 1]]
    frames[6][0], frames[7][1] = dark, cloth
    frames[9:12] = [[dark, dark], [cloth, cloth[::-1].copy()], [dark * 0, dark * 0]]
    frames[15][1] = images[14, 1]
    expected = {
        3: "dropped",
        6: "camera_lost",
        7: "camera_lost",
        9: "lost",
        10: "lost",
        11: "lost",
        15: "repeated",
    }
    tracked = list(Tracker(model).track_recording(frames))
    assert {i: frame.flag for i, frame in enumerate(tracked) if frame.flag != Flag.OK} == expected
    assert all(np.isnan(tracked[i].pose).all() for i in (3, 9, 10, 11, 15))
    assert rms([frame.pose - truth[i] for i, frame in enumerate(tracked) if i not in expected]) < 0.05
    assert tracked[6].half_width.mean() > tracked[5].half_width.mean()


def test_a_large_motion_is_flagged_as_out_of_range(model, tmp_path):
    wide = {"sequences": 1, "frames": 30, "motion.amplitude_mm": 4, "motion.cycles_per_frame": [0.03, 0.04]}
    headforge.synth("pose", tmp_path, overrides=wide)
    tracked = list(Tracker(model).track_recording(read_all(tmp_path, "images")))
    far = np.abs(read_all(tmp_path, "pose")).max(1) > 4.5
    assert far.sum() > 3
    assert all(frame.flag != Flag.OK for frame, is_far in zip(tracked, far, strict=True) if is_far)


def test_another_rig_and_swapped_cameras_are_refused(model, footage):
    first = footage[0][0]
    for pictures, message in (
        (first[::-1], "swapped"),
        (np.roll(first, 25, 2), "another rig.*--from"),
        (first[:, :180], "shape"),
    ):
        with pytest.raises(InputError, match=message):
            Tracker(model).track(list(pictures))


def test_missing_pictures_and_gaps_in_a_video_are_dropped_frames(sequence):
    video = encode(sequence / "cam0", "-vf", r"select=not(eq(n\,7))", "-fps_mode", "passthrough")
    for name in ("cam1/000004.png", "cam0/000019.png"):
        (sequence / name).unlink()
    (sequence / "cam1/000011.png").write_bytes(b"cut short")
    for first, expected in ((video, [4, 7, 11]), (sequence / "cam0", [4, 11, 19])):
        frames = enumerate(open_footage([first, sequence / "cam1"]))
        assert [i for i, pictures in frames if any(picture is None for picture in pictures)] == expected


def test_pictures_sort_naturally_and_unequal_cameras_are_refused(sequence, footage):
    for file in list((sequence / "cam0").iterdir()):
        file.rename(file.with_name(f"Cam0 é{int(file.stem)}.PNG"))
    cameras = [sequence / "cam0", sequence / "cam1"]
    np.testing.assert_array_equal(list(open_footage(cameras)), footage[0])
    for file in sorted((sequence / "cam1").iterdir())[12:]:
        file.unlink()
    with pytest.raises(InputError, match="12 frames"):
        open_footage(cameras)


@pytest.fixture
def scanner(tmp_path):
    np.savetxt(tmp_path / "to_scanner.txt", TO_SCANNER)
    volume = np.random.default_rng(0).uniform(size=(8, 9, 7))
    nibabel.Nifti1Image(volume, pose_to_matrix([-30, 10, 20, 12, 0, 0]) @ np.diag([3, 3, 4, 1])).to_filename(
        tmp_path / "r.nii"
    )
    return {"to_scanner": tmp_path / "to_scanner.txt", "reference": tmp_path / "r.nii"}


@pytest.mark.parametrize("tool", ["fsl", "spm", "afni", "fmriprep"])
def test_scanner_formats_hold_each_volumes_mean(tool, track, scanner, footage):
    path = track("m.txt", file_format=tool, rate_hz=10, tr_s=0.3, first_volume_s=0.1, **scanner)
    means = footage[1][1:19].reshape(6, 3, 6).mean(1)
    expected = to_parameters(
        change_frame(relative_pose(means, means[0]), TO_SCANNER), tool, tool_frame(tool, scanner["reference"])
    )
    found = np.genfromtxt(path, skip_header=tool == "fmriprep")[:, :6]
    assert (np.abs(found - expected).max(0) < 0.15 * np.abs(expected).max(0)).all()


def test_scanner_formats_are_refused_without_their_frame(track, scanner, sequence):
    for options, message in (
        ({}, "--to-scanner"),
        ({"to_scanner": scanner["to_scanner"]}, "--reference"),
        (scanner | {"tr_s": 2}, "--rate"),
    ):
        with pytest.raises(InputError, match=message):
            track("m.par", file_format="fsl", **options)
    with pytest.raises(InputError, match="exists"):
        track("poses.csv")
    assert not list(sequence.glob("m*"))


def test_the_scanner_transform_is_estimated_from_a_realignment_file(track, sequence, footage):
    parameters = to_parameters(change_frame(footage[1], TO_SCANNER), "spm", np.eye(4))
    np.savetxt(sequence / "rp_run.txt", parameters)
    options = {"file_format": "spm", "rate_hz": 1, "tr_s": 1, "realignment": sequence / "rp_run.txt"}
    track("m.txt", **options)
    np.testing.assert_allclose(
        np.loadtxt(sequence / "m_to_scanner.txt")[:3, :3], TO_SCANNER[:3, :3], atol=0.04
    )
    np.savetxt(sequence / "rp_run.txt", np.random.default_rng(0).permutation(parameters))
    with pytest.raises(InputError, match="only explains"):
        track("shuffled.txt", **options)


def test_bids_has_its_sidecars_and_marks_a_dropped_frame(track, sequence):
    (sequence / "cam0/000002.png").unlink()
    stem = "sub-01_task-rest_tracksys-cam"
    rows = [
        line.split("\t")
        for line in track(f"{stem}_motion.tsv", file_format="bids", rate_hz=20).read_text().splitlines()
    ]
    header, *channels = (sequence / f"{stem}_channels.tsv").read_text().splitlines()
    assert header.split("\t")[:5] == ["name", "component", "type", "tracked_point", "units"]
    assert (len(rows), len(rows[0]), rows[2][0]) == (20, len(channels), "n/a")
    sidecar = json.loads((sequence / f"{stem}_motion.json").read_text())
    assert (sidecar["TaskName"], sidecar["SamplingFrequency"]) == ("rest", pytest.approx(20))


def test_a_bumped_camera_is_not_taken_for_motion(model, footage):
    images, truth = footage[0].copy(), footage[1]
    images[12:, 0] = np.roll(images[12:, 0], 2, 2)
    tracked = list(Tracker(model).track_recording(images))
    assert [frame.flag for frame in tracked] == ["ok"] * 12 + ["camera_lost"] * 8
    assert rms([frame.pose for frame in tracked] - truth) < 0.1


def test_a_hot_pixel_does_not_darken_ten_bit_footage(footage):
    picture = footage[0][0, 0].astype(np.uint16) * 4
    picture[0, 0] = 65535
    assert np.abs(GreyBytes()(picture).astype(int) - footage[0][0, 0]).ravel()[1:].max() <= 1


def test_counts_that_may_or_may_not_be_in_step_are_refused(sequence):
    (sequence / "cam0/000000.png").unlink()
    (sequence / "cam1/000019.png").unlink()
    with pytest.raises(InputError, match="Number them alike"):
        open_footage([sequence / "cam0", sequence / "cam1"])


def test_only_an_unchanged_earlier_result_is_replaced(track, sequence):
    track("m.csv")
    track("m.csv")
    for name in ("m.txt", "m.csv"):
        (sequence / name).write_text("mine")
        with pytest.raises(InputError, match="--overwrite"):
            track(name)
        assert (sequence / name).read_text() == "mine"


def test_a_noisy_sensor_is_not_taken_for_a_bump(model, footage):
    noisy = (
        (footage[0] + np.random.default_rng(0).normal(0, 7, footage[0].shape)).clip(0, 255).astype(np.uint8)
    )
    assert {frame.flag for frame in Tracker(model).track_recording(noisy)} == {Flag.OK}
    for shift in (2, -3, 12):
        bumped = [noisy[0], np.roll(noisy[5], shift, 2)]
        assert list(Tracker(model).track_recording(bumped))[1].flag in (Flag.CAMERA_LOST, Flag.LOST)


def test_an_untrusted_volume_is_censored_and_fails_the_command(model, sequence, scanner):
    cameras = [sequence / "cam0", sequence / "cam1"]
    options = ["--format=spm", "--rate=10", "--tr=0.4", f"--to-scanner={scanner['to_scanner']}", "--json"]
    (sequence / "cam0/000005.png").unlink()  # one of a volume's four frames does no harm
    assert cli("pose", "track", model, *cameras, "-o", sequence / "good.txt", *options).returncode == 0
    assert np.loadtxt(sequence / "good_censor.1D").tolist() == [1] * 5
    assert not (sequence / "good_outliers.txt").exists()

    cv2.imwrite(str(sequence / "cam1/000013.png"), np.zeros((240, 320), np.uint8))
    done = cli("pose", "track", model, *cameras, "-o", sequence / "bad.txt", *options)
    assert (done.returncode, json.loads(done.stdout)["untrusted_rows"]) == (1, [3])
    assert np.loadtxt(sequence / "bad_censor.1D").tolist() == [1, 1, 1, 0, 1]
    assert np.loadtxt(sequence / "bad_outliers.txt").tolist() == [0, 0, 0, 1, 0]
    assert (
        "another footage"
        in cli("pose", "track", model, *cameras, "-o", sequence / "good.txt", *options).stderr
    )


def test_a_truncated_video_fails_the_command(model, sequence):
    videos = [sequence / "cam0.avi", sequence / "cam1.avi"]
    for video in videos:
        writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"MJPG"), 25, (320, 240))
        for frame in sorted(video.with_suffix("").iterdir()):
            writer.write(cv2.imread(str(frame)))
        writer.release()
        content = video.read_bytes()
        eleventh_frame = [found.start() for found in re.finditer(rb"00dc....\xff\xd8", content, re.DOTALL)][
            10
        ]
        video.write_bytes(content[:eleventh_frame])
    done = cli("pose", "track", model, *videos, "-o", sequence / "m.csv", "--json")
    assert (done.returncode, json.loads(done.stdout)["truncated"]) == (1, True)


def test_a_calibration_that_repeats_a_key_is_refused(track, sequence):
    with (sequence / "calibration.yml").open("a") as file:
        file.write("image_width: 640\n")
    with pytest.raises(InputError, match="set twice"):
        track("m.csv", calibration=sequence / "calibration.yml")

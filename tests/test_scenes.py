import numpy as np
import pytest
from conftest import TINY, read_all

import headforge
from headforge import InputError
from headforge.studies.pose.scenes.motion import sample_actions, sample_motion
from headforge.studies.pose.scenes.subjects import choose_subjects
from headforge.studies.pose.synth import plan_dataset
from headforge.studies.pose.synth.sensor import sense
from headforge.workflow import load_recipe

SHORT = ["sequences=1", "frames=4"]


def motion(frames, **changes):
    recipe = load_recipe("pose", {f"motion.{key}": value for key, value in changes.items()})
    return sample_motion(recipe.motion, frames, 30, np.random.default_rng(0))


def test_sinusoids_have_the_papers_range_and_frequencies():
    poses = motion(5000)
    assert np.abs(poses).max(0).tolist() == [1.5] * 6
    assert np.square(np.diff(poses, axis=0)).mean() == pytest.approx(0.19, abs=0.01)
    power, frequency = np.abs(np.fft.rfft(poses, axis=0)) ** 2, np.fft.rfftfreq(5000)
    assert power[(frequency > 0.047) & (frequency < 0.083)].sum() > 0.98 * power.sum()


def test_drift_is_slow_and_nods_are_sudden():
    slow, nodding = (np.abs(np.diff(motion(3000, kind="drift", nods_per_min=n), axis=0)) for n in (0, 10))
    assert 0 < slow.max() < 0.03
    assert nodding[:, 3].max() > 0.1


def test_replay_holds_each_row_and_refuses_to_run_past_the_file(tmp_path):
    file = tmp_path / "rp_run.txt"
    np.savetxt(file, [[0] * 6, [0.5, 0, 0, 0, 0, 0]])
    replay = {"kind": "replay", "file": file, "frames_per_row": 2}
    np.testing.assert_allclose(motion(4, **replay)[:, 0], [0, 0, -0.5, -0.5])
    with pytest.raises(InputError, match="frames=4"):
        motion(5, **replay)


def test_blinks_come_at_their_rate():
    weights = sample_actions(load_recipe("pose").face, 54000, 30, np.random.default_rng(0))
    assert (np.diff(weights[:, 0] > 0.5).sum() / 2) / 30 == pytest.approx(15, rel=0.15)


def test_the_sensor_adds_its_stated_noise_and_nothing_when_off():
    rng, clean = (np.random.default_rng(0), np.arange(256, dtype=np.uint8).repeat(256).reshape(256, 256))
    np.testing.assert_array_equal(sense(clean, rng, noise=0, blur_px=0, flicker=0), clean)
    noisy = sense(clean, rng, noise=2, blur_px=0, flicker=0)
    assert (noisy - clean.astype(float))[20:-20].std() == pytest.approx(2, rel=0.03)


def test_embedded_subjects_are_selected_by_metadata():
    recipe = load_recipe("pose", ["select.sex=Female", "select.age_years=[18, 30]", "subjects=9"])
    subjects = choose_subjects(recipe)
    assert len({subject.name for subject in subjects}) == 9
    assert all(s.metadata["sex"] == "female" and s.metadata["age_years"] <= 30 for s in subjects)
    with pytest.raises(InputError, match="`sex`"):
        choose_subjects(load_recipe("pose", ["select.sx=male"]))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    headforge.synth("pose", folder, overrides=SHORT)
    return folder


def test_gentle_motion_stays_out_of_the_test_split():
    plan = plan_dataset(load_recipe("pose", ["motion.gentle_share=1", "sequences=7"]))
    peaks = [np.abs(task.take.sequence.poses()).max() for task in plan.tasks]
    assert max(peaks[:6]) <= 0.75
    assert peaks[6] == 1.5


@pytest.mark.parametrize(
    "setting",
    [
        "variation.camera_shift_mm=2",
        "variation.light_gain=0.6",
        "variation.coil_turn_deg=5",
        "rig.coil.rungs=12",
        "face.blinks_per_min=600",
        "blur_px=1",
        "flicker=0.2",
    ],
)
def test_a_variant_changes_the_pictures_and_not_the_labels(setting, plain, tmp_path):
    headforge.synth("pose", tmp_path, overrides=[*SHORT, setting])
    np.testing.assert_array_equal(read_all(tmp_path, "pose"), read_all(plain, "pose"))
    assert (read_all(tmp_path, "images") != read_all(plain, "images")).mean() > 0.005


def test_calibration_error_changes_the_stated_cameras_alone(dataset, tmp_path):
    result = headforge.synth(
        "pose", tmp_path, overrides=TINY | {"calibration_error.turn_deg": 1}, reuse=[dataset]
    )
    assert result["samples"] == 140
    np.testing.assert_array_equal(read_all(tmp_path, "images"), read_all(dataset, "images"))
    true, stated = (
        headforge.open_dataset(d).description.groups[0].setup["cameras"]["cam0"] for d in (dataset, tmp_path)
    )
    assert 1e-3 < np.abs(np.subtract(true["rvec"], stated["rvec"])).max() < 0.1

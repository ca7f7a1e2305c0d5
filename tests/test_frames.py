import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from headforge import InputError
from headforge.learning.intervals import fit_intervals, half_widths
from headforge.measures import frames
from headforge.measures.hand_eye import fit_frame
from headforge.measures.timing import interpolate_poses, mean_by_volume, volume_of

poses = st.lists(st.floats(-60, 60), min_size=6, max_size=6).map(np.array)


@given(poses)
def test_a_pose_turns_about_the_fixed_x_y_and_z_axes_in_that_order(pose):
    matrix = frames.pose_to_matrix(pose)
    expected = Rotation.from_euler("xyz", pose[3:], degrees=True).as_matrix()
    np.testing.assert_allclose(matrix[:3, :3], expected, atol=1e-12)
    np.testing.assert_allclose(frames.matrix_to_pose(matrix), pose, atol=1e-9)


@pytest.mark.parametrize(
    ("axes", "up", "face"),
    [
        ("+Y up, +Z face", [0, 1, 0], [0, 0, 1]),
        ("-y face z up", [0, 0, 1], [0, -1, 0]),
        ("Z,-X", [0, 0, 1], [-1, 0, 0]),
    ],
)
def test_head_axes_become_a_rotation_with_the_crown_along_z_and_the_face_along_y(axes, up, face):
    rotation = frames.head_axes_to_rig(axes)
    assert (rotation @ up).tolist() == [0, 0, 1]
    assert (rotation @ face).tolist() == [0, 1, 0]
    assert np.linalg.det(rotation) == pytest.approx(1)


@pytest.mark.parametrize("axes", ["Y", "Y up, Y face", "Y up, Z up", "sideways"])
def test_unclear_axes_are_refused(axes):
    with pytest.raises(InputError, match="axes"):
        frames.head_axes_to_rig(axes)


def test_interpolation_bridges_one_lost_sample_but_no_gap_and_no_end():
    times = np.arange(20) / 10
    values = np.outer(times**2, np.ones(6))
    values[[5, 12, 13, 14]] = np.nan
    found = interpolate_poses(times, values, np.array([-0.1, 0, 0.52, 1.1, 1.3, 1.9, 2.0]))[:, 0]
    np.testing.assert_allclose(found, [np.nan, 0, 0.52**2, 1.21, np.nan, 3.61, np.nan], atol=1e-9)


def test_volumes_take_whole_frames_despite_rounding():
    volumes, count = volume_of(np.arange(100) / 30, tr_s=0.1, first_volume_s=0.2)
    assert count == 31
    means = mean_by_volume(np.arange(100.0)[:, None], volumes, count)
    np.testing.assert_allclose(means[:, 0], 7 + 3 * np.arange(31))


def test_the_frame_between_two_measurements_is_recovered_within_its_stated_error():
    rng = np.random.default_rng(0)
    motion, truth = rng.normal(0, 1, (60, 6)), frames.pose_to_matrix([20, -35, 60, 100, -40, 170])
    fit = fit_frame(motion, frames.change_frame(motion, truth) + rng.normal(0, 0.01, (60, 6)))
    miss = frames.matrix_to_pose(fit.matrix @ np.linalg.inv(truth))
    assert np.abs(miss[:3]).max() < 4 * fit.shift_error_mm < 1
    assert np.abs(miss[3:]).max() < 4 * fit.turn_error_deg < 0.5


def test_intervals_cover_fresh_errors_and_follow_the_telling_cue():
    rng = np.random.default_rng(0)
    cues = rng.lognormal(0, 1, (8000, 2, 2))
    errors = rng.normal(size=(8000, 2)) * np.sqrt(cues[..., 0] * [4, 0.01])
    widths = half_widths(fit_intervals(errors[:4000], cues[:4000]), cues[4000:])
    np.testing.assert_allclose((np.abs(errors[4000:]) < widths).mean(0), 0.95, atol=0.015)
    assert np.corrcoef(widths[:, 0] ** 2, cues[4000:, 0, 0])[0, 1] > 0.99

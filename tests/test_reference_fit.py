"""The clock offset and the frame of a reference, against trajectories for which both are known."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from headforge.measures.frames import change_frame, pose_to_matrix, relative_pose
from headforge.measures.reference_fit import fit_reference
from headforge.measures.trajectories import Trajectory

TO_RIG = pose_to_matrix([300, -40, 900, 80, 10, -120])
FRAME_TIMES_S = np.arange(150) / 30


def motion(times_s, seed=0, fastest_hz=2.0):
    """A sum of sinusoids on each axis, of about 1 mm or degree RMS."""
    rng = np.random.default_rng(seed)
    frequencies_hz = rng.uniform(0.1, 1, (4, 6)) * fastest_hz
    cycles = times_s[:, None, None] * frequencies_hz + rng.uniform(size=(4, 6))
    return 0.7 * np.sin(2 * np.pi * cycles).sum(1)


def measured(times_s, poses, *, noise, to_rig=None, window_s=0.0):
    noisy = poses + np.random.default_rng(len(poses)).normal(0, noise, poses.shape)
    since_first = relative_pose(noisy, noisy[0])
    own = since_first if to_rig is None else change_frame(since_first, np.linalg.inv(to_rig))
    return Trajectory(times_s, own, window_s)


def frame_errors(found, true):
    """In mm at the head, and in degrees."""
    error = found @ np.linalg.inv(true)
    return np.linalg.norm(error[:3, 3]), np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude())


@pytest.fixture(scope="module")
def tracked():
    return measured(FRAME_TIMES_S, motion(FRAME_TIMES_S), noise=0.01)


@pytest.mark.parametrize("offset_s", [0.117, -1.5, 1.7e9])
def test_the_offset_and_the_frame_of_a_noisy_reference_are_recovered(tracked, offset_s):
    times_s = np.arange(0.5, 7, 1 / 85)
    noise = np.array([0.15, 0.15, 0.3, 0.1, 0.1, 0.1])
    fit = fit_reference(tracked, measured(times_s + offset_s, motion(times_s), noise=noise, to_rig=TO_RIG))
    assert fit.chosen.offset_s - offset_s == pytest.approx(0, abs=0.003)
    np.testing.assert_array_less(frame_errors(fit.chosen.to_tracked, TO_RIG), (3, 1))
    agreement = fit.chosen.agreement
    assert agreement.correlations.min() > 0.93
    np.testing.assert_allclose(agreement.rms_differences, noise, rtol=0.15)
    np.testing.assert_allclose(agreement.reference_noise(np.full(6, 0.01)), noise, rtol=0.2)


def test_volumes_are_compared_as_means_over_their_repetition_time():
    times_s = np.arange(1300) / 10
    poses = motion(times_s, fastest_hz=0.3)
    volumes = poses[43:1243].reshape(60, 20, 6).mean(1)
    reference = measured(2.0 * np.arange(60), volumes, noise=0.03, to_rig=TO_RIG, window_s=2.0)
    chosen = fit_reference(measured(times_s, poses, noise=0.01), reference).chosen
    assert chosen.offset_s == pytest.approx(-4.3, abs=0.02)
    np.testing.assert_array_less(frame_errors(chosen.to_tracked, TO_RIG), (2, 0.6))
    assert chosen.agreement.rms_differences.max() < 0.04


@pytest.mark.parametrize("noise", [0, 0.15, 0.5])
def test_a_reference_that_is_on_time_and_in_the_frame_is_left_exactly_alone(tracked, noise):
    imperfect = Trajectory(FRAME_TIMES_S, change_frame(tracked.poses, pose_to_matrix([1, 0, 0, 0, 0.5, 0])))
    fit = fit_reference(imperfect, measured(FRAME_TIMES_S, motion(FRAME_TIMES_S), noise=noise))
    assert (fit.is_offset_estimated, fit.is_frame_estimated, fit.chosen.offset_s) == (False, False, 0)
    np.testing.assert_array_equal(fit.chosen.to_tracked, np.eye(4))


def test_what_is_given_is_kept_even_where_the_fit_disagrees(tracked):
    reference = measured(FRAME_TIMES_S + 0.5, motion(FRAME_TIMES_S), noise=0.05, to_rig=TO_RIG)
    fit = fit_reference(tracked, reference, offset_s=0.2, to_tracked=np.eye(4))
    assert fit.chosen.offset_s == 0.2
    np.testing.assert_array_equal(fit.chosen.to_tracked, np.eye(4))
    assert fit.best.offset_s == pytest.approx(0.5, abs=0.003)
    assert fit_reference(tracked, reference, offset_s=60) is None


def test_a_nod_leaves_the_rotation_and_the_translation_along_its_own_axis_alone():
    nod = motion(FRAME_TIMES_S) * [0, 0, 0, 1, 0, 0]
    to_rig = pose_to_matrix([70, 40, -60, 0, 0, 0])
    reference = measured(FRAME_TIMES_S, change_frame(nod, np.linalg.inv(to_rig)), noise=0.02)
    found = fit_reference(measured(FRAME_TIMES_S, nod, noise=0.01), reference).chosen.to_tracked
    np.testing.assert_array_less(frame_errors(found, pose_to_matrix([0, 40, -60, 0, 0, 0])), (5, 2))


def test_gaps_and_outliers_do_not_spoil_the_fit(tracked):
    with_gap = np.where((np.arange(150) // 20 == 3)[:, None], np.nan, tracked.poses)
    reference = measured(FRAME_TIMES_S + 0.25, motion(FRAME_TIMES_S), noise=0.05, to_rig=TO_RIG)
    reference.poses[10:15] = np.nan
    reference.poses[[30, 100, 101], :3] += 8
    chosen = fit_reference(Trajectory(FRAME_TIMES_S, with_gap), reference).chosen
    assert chosen.offset_s == pytest.approx(0.25, abs=0.003)
    np.testing.assert_array_less(frame_errors(chosen.to_tracked, TO_RIG), (2, 0.6))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_another_motion_or_a_shuffled_one_is_unrelated(tracked, seed):
    shuffled = np.random.default_rng(seed).permutation(tracked.poses)
    for poses in (motion(FRAME_TIMES_S, seed), shuffled):
        fit = fit_reference(tracked, measured(FRAME_TIMES_S, poses, noise=0.05))
        assert not fit.best.agreement.is_related
        assert not (fit.is_offset_estimated or fit.is_frame_estimated)


def test_a_reference_with_more_noise_than_motion_is_still_related(tracked):
    fit = fit_reference(tracked, measured(FRAME_TIMES_S, motion(FRAME_TIMES_S), noise=2))
    assert fit.best.agreement.correlation < 0.5
    assert fit.best.agreement.is_related

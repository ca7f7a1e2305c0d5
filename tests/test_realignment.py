"""The two paired rows are FSL's and AFNI's own output, from fMRIPrep's test data (Apache-2.0)."""

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headforge import InputError
from headforge.formats.realignment import (
    FMRIPREP_COLUMNS,
    TOOLS,
    from_parameters,
    read_parameters,
    to_parameters,
    tool_frame,
    tool_of,
)
from headforge.formats.reference_poses import format_of
from headforge.measures.frames import (
    POSE_COLUMNS,
    framewise_displacement_mm,
    matrix_to_pose,
    pose_to_matrix,
    rigid_matrix,
)


def image(path, affine, shape, bright_voxel):
    volume = np.full(shape, 7.0)
    volume[bright_voxel] = 100
    nibabel.Nifti1Image(volume, affine).to_filename(path)
    return path


def test_mcflirts_parameters_for_its_own_matrix():
    correction = np.array(
        [
            [0.996050, 0.060506, -0.064989, 0.315816],
            [-0.054884, 0.994863, 0.085059, 2.535620],
            [0.069802, -0.081156, 0.994254, -1.176485],
            [0, 0, 0, 1],
        ]
    )
    to_centre = rigid_matrix(np.eye(3), -np.array([97.1726, 91.0296, 66.8554]))
    found = to_parameters(matrix_to_pose(np.linalg.inv(correction))[None], "fsl", to_centre)
    np.testing.assert_allclose(
        found[0], [0.0853428, 0.0650352, 0.0606718, 1.09493, 2.42143, -2.1654], atol=3e-4
    )


@pytest.mark.parametrize("axes", [np.diag([2.0, 2, 2]), np.array([[0, 0, -2.0], [2, 0, 0], [0, -2, 0]])])
def test_3dvolregs_parameters_for_its_own_matrix_in_any_storage_order(axes, tmp_path):
    in_lps = np.array(
        [
            [0.99613, 0.0545699, 0.0688978, 2.42892],
            [-0.060117, 0.994884, 0.0811874, 4.92406],
            [-0.0641149, -0.0850152, 0.994315, -0.0473667],
            [0, 0, 0, 1],
        ]
    )
    flip, affine = np.diag([-1, -1, 1, 1]), rigid_matrix(axes, [3, 26, -33] - axes @ [2, 3, 4])
    frame = tool_frame("afni", image(tmp_path / "i.nii", affine, (5, 7, 9), (0, 0, 0)))
    found = to_parameters(matrix_to_pose(flip @ in_lps @ flip)[None], "afni", frame)
    np.testing.assert_allclose(found[0], [3.1396, 4.8769, -3.6894, -2.65, 1.5639, -2.2606], atol=3e-4)


def test_spms_parameters_rebuild_the_correction_as_spm_matrix_does():
    pose = np.array([1, -2, 3, 4, -5, 6.0])
    *shift, pitch, roll, yaw = to_parameters(pose[None], "spm", tool_frame("spm", None))[0]
    first = [[1, 0, 0], [0, np.cos(pitch), np.sin(pitch)], [0, -np.sin(pitch), np.cos(pitch)]]
    second = [[np.cos(roll), 0, np.sin(roll)], [0, 1, 0], [-np.sin(roll), 0, np.cos(roll)]]
    third = [[np.cos(yaw), np.sin(yaw), 0], [-np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]]
    correction = rigid_matrix(np.linalg.multi_dot([first, second, third]), np.array(shift))
    np.testing.assert_allclose(correction @ pose_to_matrix(pose), np.eye(4), atol=1e-12)


@pytest.mark.parametrize("x_step", [2, -2])
def test_fsl_counts_x_leftwards_and_turns_about_the_centre_of_mass(x_step, tmp_path):
    affine = rigid_matrix(np.diag([x_step, 2.0, 3]), np.array([10, 20, 30]))
    frame = tool_frame("fsl", image(tmp_path / "i.nii.gz", affine, (5, 7, 9), (1, 2, 3)))
    centre = rigid_matrix(np.eye(3), (affine @ [1, 2, 3, 1])[:3])
    turn = matrix_to_pose(centre @ pose_to_matrix([0, 0, 0, 2, 0, 0]) @ np.linalg.inv(centre))
    found = to_parameters(np.array([[1, 2, 3, 0, 0, 0], turn]), "fsl", frame)
    np.testing.assert_allclose(found, [[0, 0, 0, 1, -2, -3], [np.radians(2), 0, 0, 0, 0, 0]], atol=1e-9)


@given(st.sampled_from(TOOLS), st.lists(st.floats(-20, 20), min_size=6, max_size=6))
def test_parameters_round_trip(tool, pose):
    frame = pose_to_matrix([5, -9, 30, 10, 0, -4]) @ tool_frame(tool, None)
    parameters = to_parameters(np.array([pose]), tool, frame)
    np.testing.assert_allclose(from_parameters(parameters, tool, frame)[0], pose, atol=1e-9)


def test_six_bare_columns_are_not_guessed_at(tmp_path):
    path = tmp_path / "motion.txt"
    np.savetxt(path, [[0] * 6, [0.9, 0, 0, 0.001, 0, 0]])
    with pytest.raises(InputError, match="--format"):
        tool_of(path, "--format")
    with pytest.raises(InputError, match="another tool"):
        read_parameters(path, "fsl")


def test_framewise_displacement_is_fsls_and_fmripreps(shared):
    parameters = read_parameters(shared / "motion/nipype_fsl_mcflirt_movpar.par", "fsl")
    poses = from_parameters(parameters, "fsl", tool_frame("fsl", None))
    expected = np.loadtxt(shared / "motion/nipype_fsl_motion_outliers_fd.txt")
    np.testing.assert_allclose(framewise_displacement_mm(poses), expected, atol=0.006)
    for path in (shared / "motion").glob("*.tsv"):
        table = np.genfromtxt(path, names=True, delimiter="\t")
        np.testing.assert_array_equal(read_parameters(path, "fmriprep")[:, 5], table["rot_z"])
    assert read_parameters(shared / "motion/nilearn_spm_confounds.txt", "spm").shape == (20, 6)


@pytest.mark.parametrize(
    ("name", "heading", "expected"),
    [
        ("run.par", "", "fsl"),
        ("dfile.r01.1D", "", "afni"),
        ("rp_run.txt", "", "spm"),
        ("sub-01_desc-confounds_timeseries.tsv", "\t".join(FMRIPREP_COLUMNS), "fmriprep"),
        ("tracker.tsv", "\t".join(POSE_COLUMNS), "csv"),
        ("tracker.tsv", "\t".join(FMRIPREP_COLUMNS), None),
        ("motion.txt", "", None),
    ],
)
def test_a_references_format_is_read_from_the_file_or_asked_for(name, heading, expected, tmp_path):
    np.savetxt(tmp_path / name, np.eye(6) / 100, delimiter="\t", header=heading, comments="")
    if expected:
        assert format_of(tmp_path / name, None) == expected
    else:
        with pytest.raises(InputError, match="--poses-format"):
            format_of(tmp_path / name, None)

"""The induced field's solver, against closed forms, a direct solve and SimNIBS."""

import numpy as np
import pytest
from layered_sphere import SPHERES, as_dipoles, closed_form_v_m, sphere_labels
from scipy import sparse
from scipy.sparse.linalg import spsolve

from headforge.geometry.coil import Coil
from headforge.geometry.volume import Volume, grid_affine
from headforge.jobs.recipes import find_file, read_yaml
from headforge.measures.frames import pose_to_matrix, transform_points
from headforge.physics.potential.conductor import Conductor
from headforge.physics.potential.induction import Inductor, primary_field
from headforge.physics.potential.reciprocity import build_sensor
from headforge.studies import tms
from headforge.studies.tms.scenes.coils import Windings, load_coil, wind
from headforge.studies.tms.synth.solving import conductor_of, inductor_of

COIL = load_coil("magstim_70mm")
WINDINGS = Windings(**read_yaml(find_file("magstim_70mm", "scenes")))
OVERHEAD = pose_to_matrix([0, 0, 99, 180, 0, 0])
RADII_MM = SPHERES["10 mm of grey"]


def miss(field, truth):
    return np.linalg.norm(field - truth) / np.linalg.norm(truth)


def under_the_coil(labels):
    grey_mm = labels.points_mm(labels.values == 2)
    near_mm = grey_mm[(grey_mm[:, 2] > 55) & (np.abs(grey_mm[:, :2]) < 35).all(1)]
    return near_mm[:: len(near_mm) // 150]


@pytest.fixture(scope="module")
def coarse():
    labels = sphere_labels(RADII_MM, 4)
    return labels, conductor_of(labels, 4), under_the_coil(labels)


def test_wires_and_their_sheet_of_dipoles_induce_alike_and_the_table_follows():
    points_mm = np.random.default_rng(0).uniform([-120, -120, 12], [120, 120, 160], (500, 3))
    direct = primary_field(COIL, points_mm)
    assert miss(primary_field(Coil(dipoles=as_dipoles(WINDINGS)), points_mm), direct) < 0.003
    turn, tabled = pose_to_matrix([5, 6, 7, 20, 30, 40]), np.empty((500, 3, 1), np.float32)
    inductor_of(COIL).fill(np.linalg.inv(turn)[None], transform_points(turn, points_mm), tabled)
    assert miss(tabled[..., 0] @ turn[:3, :3], direct) < 0.005
    # Far along a dipole's equator, |A| = μ₀ m / 4π r², and E opposes it.
    dipole = Coil(dipoles=np.array([[0, 0, 0, 0, 0, 2e-3]]))
    assert primary_field(dipole, np.array([[100.0, 0, 0]]))[0] == pytest.approx([0, -0.02, 0], abs=1e-5)


def test_only_a_figure_of_eight_is_taken_for_one():
    ring = wind(WINDINGS.model_copy(update={"wings": WINDINGS.wings[:1], "turns": 1}))
    assert inductor_of(COIL).is_figure_of_eight and not Inductor(ring).is_figure_of_eight


def test_a_layered_sphere_converges_on_its_closed_form():
    errors = []
    for voxel_mm in (4, 2):
        labels = sphere_labels(RADII_MM, voxel_mm / 2)
        points_mm = under_the_coil(labels)
        field = conductor_of(labels, voxel_mm).induce(inductor_of(COIL), OVERHEAD[None]).field_v_m(points_mm)
        truth = closed_form_v_m(as_dipoles(WINDINGS), OVERHEAD, points_mm)
        errors.append(np.mean(abs(np.linalg.norm(field, axis=1) / np.linalg.norm(truth, axis=1) - 1)))
    assert errors[1] < min(0.025, 0.7 * errors[0]) and miss(field, truth) < 0.05


def test_multigrid_agrees_with_a_direct_solve_across_islands_and_contrasts():
    rng = np.random.default_rng(0)
    conductivity = rng.choice(np.float32([0, 0.008, 0.3, 1.654]), (14, 12, 10), p=[0.3, 0.3, 0.2, 0.2])
    conductivity[5:9] = 0
    conductor = Conductor(Volume(conductivity, grid_affine(2, [0, 0, 0])), 2)
    links = conductor.conductances().astype(float)
    matrix = sparse.diags(links.sum(1)) - links
    injected = matrix @ rng.normal(size=matrix.shape[0])
    exact = spsolve(sparse.csc_array(matrix + 1e-12 * sparse.eye(matrix.shape[0])), injected)
    error = conductor.network.solve(injected.astype(np.float32), 1e-4) - exact
    assert error @ matrix @ error < 3e-4**2 * (exact @ matrix @ exact)


def test_a_field_does_not_depend_on_its_batch_or_on_how_the_voxels_are_stored(coarse):
    labels, conductor, points_mm = coarse
    inductor, tilted = inductor_of(COIL), pose_to_matrix([0, 0, 0, 20, 10, 70]) @ OVERHEAD
    alone = conductor.induce(inductor, tilted[None]).field_v_m(points_mm)
    assert (
        miss(conductor.induce(inductor, np.array([OVERHEAD, tilted])).field_v_m(points_mm, 1), alone) < 0.002
    )
    # The same voxels, reordered and mirrored in the file, in a head that is turned with its coil.
    move, size = pose_to_matrix([9, -8, 7, 30, -20, 50]), labels.shape[0]
    reorder = np.array([[0, 0, -1, size - 1], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    stored = Volume(labels.values[::-1].transpose(1, 2, 0).copy(), move @ labels.affine @ reorder)
    moved = conductor_of(stored, 4).induce(inductor, (move @ tilted)[None])
    assert miss(moved.field_v_m(transform_points(move, points_mm)) @ move[:3, :3], alone) < 0.003


def test_oblong_voxels_give_the_closed_form_too():
    fine = sphere_labels({5: 95}, 2)
    labels = fine.nearest_on(grid_affine([2, 3, 4.5], [-95, -96, -97]), (96, 65, 44))
    points_mm = transform_points(
        labels.affine, np.random.default_rng(0).integers([35, 24, 33], [60, 40, 38], (50, 3))
    )
    solution = conductor_of(labels, labels.spacing_mm).induce(inductor_of(COIL), OVERHEAD[None])
    assert (
        miss(solution.field_v_m(points_mm), closed_form_v_m(as_dipoles(WINDINGS), OVERHEAD, points_mm)) < 0.02
    )


def test_reciprocity_reads_what_direct_solves_give(coarse):
    _, conductor, points_mm = coarse
    points_mm = points_mm[np.linalg.norm(points_mm - points_mm[75], axis=1) < 10]
    poses = np.random.default_rng(0).uniform(-1, 1, (8, 6)) * [0, 0, 0, 25, 25, 180]
    placements, probes = pose_to_matrix(poses) @ OVERHEAD, np.eye(3)[:, None].repeat(len(points_mm), 1)
    read = build_sensor(conductor, points_mm, probes).readings_v_m(inductor_of(COIL), placements)
    solution = conductor.induce(inductor_of(COIL), placements)
    assert miss(read, np.array([solution.field_v_m(points_mm, lane).sum(0) for lane in range(8)])) < 0.01


@pytest.mark.parametrize("number", [1, 2])
def test_fields_agree_with_simnibs(shared, number):
    folder = shared.parent / "reference/tms"
    rows = np.loadtxt(folder / f"field_{number}.csv", delimiter=",", skiprows=1)
    head, coil = tms.load_head(folder / "colin27_upper_2mm.nii.gz"), shared / "coils/Magstim_70mm_Fig8.ccd"
    result = tms.solve_field(head, placement=folder / f"placement_{number}.txt", coil=coil)
    field = result["field"].linear(rows[:, :3])
    assert miss(field, rows[:, 3:]) < 0.04
    assert np.mean(abs(np.linalg.norm(field, axis=1) / np.linalg.norm(rows[:, 3:], axis=1) - 1)) < 0.02

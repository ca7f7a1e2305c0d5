import shutil
from dataclasses import replace

import numpy as np
import pytest
from calculix import compare_with_calculix
from conftest import needs
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sphere import sphere_errors

from headforge.kernels.voxels import CORNERS, VoxelMesh
from headforge.measures.strain import principal_strain
from headforge.physics.solid.body import Body
from headforge.physics.solid.material import Moduli, respond
from headforge.physics.solid.solver import DivergedError, Solver
from headforge.studies.brain.kinematics import MIRRORED_SPIN
from headforge.studies.brain.synth.head import build_head
from headforge.workflow import load_recipe

TISSUE = Moduli(2000.0, 11000.0, 10000.0, 1e6)
FRESH = ((1.0, 1.0, 1.0), (0.0, 0.0, 0.0))
SPIN = np.outer(30 * np.sin(np.pi / 2 * np.minimum(np.arange(40) / 12, 1)) ** 2, [0.6, 0.48, 0.64])
seeds = st.integers(0, 10_000)


def stress_of(gradient, memory=FRESH, forgotten=0.0):
    response = respond(tuple(map(tuple, gradient.T)), memory, TISSUE, forgotten, 0.0)
    return np.transpose(response.stress), response.memory


def large_deformation(seed):
    gradient = np.eye(3) + np.random.default_rng(seed).uniform(-0.3, 0.3, (3, 3))
    return gradient * (1.003 / np.linalg.det(gradient)) ** (1 / 3)


def coarse_head(**changes):
    return build_head(
        load_recipe(
            "brain", {f"head.{key}": value for key, value in ({"voxel_mm": 8} | changes).items()}
        ).head
    )


@pytest.fixture(scope="module")
def coarse():
    return coarse_head()


@given(seeds)
def test_stress_is_the_derivative_of_the_stated_energy(seed):
    def energy(gradient):
        volume = np.linalg.det(gradient)
        excess = volume ** (-2 / 3) * np.square(gradient).sum() - 3
        shear = (TISSUE.lasting + TISSUE.relaxing) / 2 * excess + TISSUE.stiffening / 4 * excess**2
        return shear + TISSUE.bulk / 2 * (volume - 1) ** 2

    gradient, nudges = large_deformation(seed), 1e-6 * np.eye(9).reshape(9, 3, 3)
    slopes = [(energy(gradient + nudge) - energy(gradient - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(stress_of(gradient)[0].ravel(), slopes, atol=0.05)


@given(seeds)
def test_stress_turns_with_the_body(seed):
    gradient, turn = large_deformation(seed), Rotation.random(random_state=seed).as_matrix()
    memory = stress_of(large_deformation(seed + 1), forgotten=0.5)[1]
    np.testing.assert_allclose(
        stress_of(turn @ gradient, memory)[0], turn @ stress_of(gradient, memory)[0], atol=1e-5
    )


def test_a_held_shear_relaxes_as_one_prony_term():
    gradient, memory, moduli = np.eye(3) + 1e-4 * np.eye(3, k=2), FRESH, []
    for _ in range(50):
        stress, memory = stress_of(gradient, memory, forgotten=-np.expm1(-0.1))
        moduli.append(stress[0, 2] / 1e-4)
    np.testing.assert_allclose(
        moduli, TISSUE.lasting + TISSUE.relaxing * np.exp(-0.1 * (np.arange(50) + 0.5)), rtol=2e-3
    )


@given(seeds, st.sampled_from([1e-3, 0.1, 1.0]))
def test_strain_is_the_largest_stretch_less_one_however_the_voxel_turns(seed, size):
    rng = np.random.default_rng(seed)
    mesh = VoxelMesh(rng.random((11, 3, 2)) < 0.7, 3.0, np.zeros(3))
    stretches = 1 + size * rng.uniform(-0.5, 1, 3)[rng.integers(3, size=3)]  # often two are equal
    left, right = Rotation.random(2, random_state=seed).as_matrix()
    displacement_mm = (left @ np.diag(stretches) @ right - np.eye(3)) @ mesh.nodes_mm.T
    np.testing.assert_allclose(
        principal_strain(mesh, displacement_mm[None]), stretches.max() - 1, atol=2e-5 + 3e-4 * size
    )


def test_a_viscoelastic_sphere_converges_to_its_closed_form():
    (rough, _), (fine, _) = sphere_errors(8), sphere_errors(4)
    assert fine < min(0.05, 0.6 * rough)


def test_calculix_agrees_on_the_same_mesh():
    needs(shutil.which("ccx"), "CalculiX")
    assert compare_with_calculix(8, their_hourglass=True)[0] < 0.03


def test_a_free_block_stays_behind_when_its_frame_turns():
    mesh, ones = VoxelMesh(np.ones((8, 3, 2), bool), 4.0, np.array([10.0, 5, -4])), np.ones(48)
    body = Body(
        mesh=mesh,
        moduli=Moduli(*np.outer(TISSUE, ones)),
        relaxation_s=1e-3,
        density_kg_m3=1000 * ones,
        free=np.ones((3, len(mesh.nodes)), bool),
        springs=np.zeros((0, 3), int),
        springs_n_m=np.zeros(0),
        hourglass=ones,
    )
    moved_mm = Solver(body, balanced=False, courant=0.2).solve(SPIN, 1e-3).displacement_mm[-1].T
    behind = Rotation.from_rotvec(-1e-3 * (SPIN[1:] + SPIN[:-1]).sum(0) / 2).apply(mesh.nodes_mm)
    assert np.abs(moved_mm).max() > 20
    np.testing.assert_allclose(mesh.nodes_mm + moved_mm, behind, atol=0.15)


def test_a_head_that_turns_steadily_is_not_strained(coarse):
    assert not coarse.solver().solve(np.full((20, 3), 20.0), 1e-3).displacement_mm.any()


def test_a_mirrored_impact_gives_the_mirrored_strain(coarse):
    solver, mesh = coarse.solver(), coarse.grid.mesh
    one, other = (
        mesh.volume(principal_strain(mesh, solver.solve(spin, 1e-3).displacement_mm).max(0))
        for spin in (SPIN, SPIN * MIRRORED_SPIN)
    )
    assert np.abs(one - other).max() > 0.05
    np.testing.assert_allclose(one, other[:, ::-1], atol=1e-3)


def test_the_fast_setting_is_close_to_the_reference(coarse):
    reference, fast = (
        head.solver().solve(SPIN, 1e-3).displacement_mm for head in (coarse_head(reference=True), coarse)
    )
    assert np.linalg.norm(fast - reference) < 0.08 * np.linalg.norm(reference)


def test_strong_ringing_stirs_up_no_checker_pattern():
    ringing = SPIN[:30] / 2 + np.outer(np.sin(np.arange(30) * 2 * np.pi / 4.3), [5, 12, 2])
    fast, reference = (
        principal_strain(head.grid.mesh, head.solver().solve(ringing, 1e-3).displacement_mm).max(0)
        for head in (coarse_head(voxel_mm=4), coarse_head(voxel_mm=4, reference=True))
    )
    assert np.linalg.norm(fast - reference) < 0.14 * np.linalg.norm(reference)


def test_the_balancing_pressure_takes_the_load_off_the_bulk_modulus(coarse):
    def squeeze(head):
        moved_mm = head.solver().solve(SPIN[:9] / 100, 1e-3).displacement_mm
        return np.einsum("faec,ca->fe", moved_mm[..., head.grid.mesh.connectivity], 2 * CORNERS - 1).std()

    assert squeeze(coarse) < 0.4 * squeeze(replace(coarse, balanced=False))


@pytest.mark.parametrize("reference", [False, True])
def test_round_off_does_not_fail_the_energy_audit_of_a_faint_motion(reference):
    solver = coarse_head(reference=reference).solver()
    for size in (0, 1e-9, 1e-5, 1e-3):
        assert np.abs(solver.solve(size * SPIN, 1e-3).displacement_mm).max() < 0.05


def test_an_unstable_step_is_retried_and_never_returned(coarse):
    stable, retried = (replace(coarse, courant=courant).solver().solve(SPIN, 1e-3) for courant in (0.9, 1.45))
    np.testing.assert_allclose(retried.displacement_mm, stable.displacement_mm, atol=0.1)
    with pytest.raises(DivergedError):
        replace(coarse, courant=20).solver().solve(SPIN, 1e-3)


def test_the_falx_moves_only_sideways_and_less_when_it_is_taut(coarse):
    sideways = []
    for head in (coarse, coarse_head(falx_n_m=5000)):
        falx = head.body.free[1] & ~head.body.free[0]
        moved_mm = Solver(head.body, balanced=True, courant=0.9).solve(SPIN, 1e-3).displacement_mm[..., falx]
        assert not moved_mm[:, ::2].any()
        sideways.append(np.abs(moved_mm).max())
    assert 0 < sideways[1] < sideways[0] / 2

"""The GPU's solid solver, without a GPU: its kernels run in numba's CUDA simulator, against the CPU's solver.

The simulator is chosen when `numba.cuda` is first imported, so nothing here imports that at the top.
"""

import operator
import os
import re
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from conftest import TINY_BRAIN, as_options, cli, read_all

import headforge
from headforge.errors import InputError
from headforge.kernels.voxels import VoxelMesh, voxels_of
from headforge.physics.solid.body import Body
from headforge.physics.solid.gpu import device
from headforge.physics.solid.material import Moduli
from headforge.physics.solid.solver import DivergedError, Solver
from headforge.studies.brain.synth import gpu as brain_gpu
from headforge.studies.brain.synth import plan, simulate

FRAME_S = 1e-3
RAMP = np.array([0, 0.3, 0.8, 1, 0.9])
# One starts at once, one late and from a steady rotation, and one never changes.
SPINS = np.array(
    [
        np.outer(RAMP, [40, 30, -50]),
        np.outer([0, 0, 0, 0.5, 1], [-5, 8, 3]) + np.array([4, 0, 1]),
        np.full((5, 3), 10),
    ]
)
SMALL_BRAIN = TINY_BRAIN | {"sources": 6, "duration_ms": 50}


@pytest.fixture(scope="module")
def gpu_solver():
    """The class `GpuSolver`, on the simulator."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_ENABLE_CUDASIM", "1")
        numba.core.config.reload_config()
        from headforge.physics.solid.gpu import batch, solver

        # Each simulated thread is a thread of Python's, so few are launched.
        patch.setattr(batch, "THREADS_PER_BLOCK", 8)
        patch.setattr(batch, "SUMMARY_PARTS", 3)
        yield solver.GpuSolver
    numba.core.config.reload_config()


@pytest.fixture(scope="module")
def body():
    """A notched block of uneven tissue on a fixed base, with sliding nodes and springs along each axis."""
    mask = np.ones((3, 2, 2), bool)
    mask[2, 1, 1] = False
    mesh = VoxelMesh(mask, 12.0, np.array([20.0, -30, 10]))
    rng = np.random.default_rng(0)
    unevenness = rng.uniform(0.7, 1.3, (6, len(mesh.elements)))
    free = np.tile(voxels_of(mesh.node_mask)[:, 2] > 0, (3, 1))
    free[0, 14] = free[2, 20] = False
    return Body(
        mesh=mesh,
        moduli=Moduli(*(unevenness[:4] * [[2e3], [11e3], [10e3], [2e5]])),
        relaxation_s=1e-3,
        density_kg_m3=1000 * unevenness[4],
        free=free,
        springs=np.array([[0, 16, 17], [1, 17, 29], [2, 3, 15], [1, 17, 18]]),
        springs_n_m=np.array([300.0, 500, 400, 200]),
        hourglass=unevenness[5],
    )


def assert_same_solution(found, expected):
    assert found.steps == expected.steps
    # Both work in float32, and add a node's forces in different orders.
    tolerance_mm = 1e-4 * np.abs(expected.displacement_mm).max()
    np.testing.assert_allclose(found.displacement_mm, expected.displacement_mm, rtol=0, atol=tolerance_mm)


@pytest.mark.parametrize("balanced", [True, False])
def test_a_batch_agrees_with_the_cpu(gpu_solver, body, balanced):
    cpu = Solver(body, balanced=balanced, courant=0.9, watched=body.mesh.nodes[5:])
    # All are kept before any is compared, so a buffer that was reused too early would show.
    solutions = list(gpu_solver(cpu, batch_size=2).solve(SPINS, FRAME_S))
    assert np.abs(solutions[0].displacement_mm).max() > 1
    for spin, found in zip(SPINS, solutions, strict=True):
        assert_same_solution(found, cpu.solve(spin, FRAME_S))


def stiffened(body, factor):
    """With several steps in a frame, so that a step that is too long has time to blow up."""
    return replace(body, moduli=body.moduli._replace(bulk=factor * body.moduli.bulk))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the simulator's numpy reports the overflow
def test_only_the_unstable_impact_is_retried(gpu_solver, body):
    cpu = Solver(stiffened(body, 8), balanced=True, courant=1.8)
    spins = SPINS[[2, 0]]
    with pytest.raises(DivergedError):
        cpu._attempt(spins[1], FRAME_S, cpu.courant)
    for spin, found in zip(spins, gpu_solver(cpu).solve(spins, FRAME_S), strict=True):
        assert_same_solution(found, cpu.solve(spin, FRAME_S))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_diverged_impact_is_never_returned(gpu_solver, body):
    cpu = Solver(stiffened(body, 100), balanced=True, courant=50)
    solutions = gpu_solver(cpu).solve(SPINS[[2, 0]], FRAME_S)
    assert not next(solutions).displacement_mm.any()
    with pytest.raises(DivergedError):
        next(solutions)


def test_a_view_keeps_its_values_and_a_dropped_buffer_is_reused(gpu_solver, body):
    solver = gpu_solver(Solver(body, balanced=True, courant=0.9))
    last_frame = next(solver.solve(SPINS[:1, :2], FRAME_S)).displacement_mm[-1]
    before = last_frame.copy()
    addresses = [next(solver.solve(SPINS[2:, :2], FRAME_S)).displacement_mm.ctypes.data for _ in range(2)]
    assert before.any()
    np.testing.assert_array_equal(last_frame, before)
    assert addresses[0] == addresses[1]


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv, max])
def test_a_single_number_stays_float32_beside_a_literal(operation):
    from headforge.kernels.single import plain, single

    compiled = numba.njit(lambda number: plain(operation(-single(number), 0.1) - 0.1))
    tenth = np.float32(0.1)
    # In float64 the last subtraction would leave other digits.
    for number in np.float32([-1e-9, -0.2, -1, -0.01, 3]):
        assert compiled(number) == operation(-number, tenth) - tenth


COMPILE_TO_PTX = """
from types import SimpleNamespace
from numba import cuda, float32, int64, uint32
from numba.cuda import dispatcher
from headforge.physics.solid.gpu import step

dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(8, 0))
table, indices, state = float32[:, ::1], uint32[:, ::1], float32[:, :, ::1]
for kernel, signature in (
    (step.internal_forces, (indices, table, indices, float32[::1], state, state, state, state, int64)),
    (step.move_nodes, (table, indices, state, state, state, int64)),
):
    print(cuda.compile_ptx(kernel.py_func, signature, cc=(8, 0))[0])
"""


@pytest.mark.skipif(find_spec("numba_cuda") is None, reason="needs the extra `cuda`, though no GPU")
def test_the_step_compiles_to_float32_alone():
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}
    command = [sys.executable, "-c", COMPILE_TO_PTX]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"\.f(\d\d)\b", done.stdout)) == {"32"}


def test_without_a_gpu_the_command_says_so_and_writes_nothing(tmp_path):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    options = as_options(SMALL_BRAIN | {"solver_device": "cuda"})
    done = cli("synth", "brain", "-o", tmp_path / "dataset", *options, env=environment)
    assert done.returncode == 2
    assert "solver_device=cpu" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "dataset").exists()


@pytest.mark.parametrize(("installed", "message"), [(None, "numba-cuda"), (True, "nvidia-smi")])
def test_the_message_names_what_is_missing(monkeypatch, installed, message):
    monkeypatch.setattr(numba.config, "ENABLE_CUDASIM", False)
    monkeypatch.setattr(device, "find_spec", lambda _: installed)
    monkeypatch.setattr(device, "import_extra", lambda *_, **__: SimpleNamespace(is_available=lambda: False))
    with pytest.raises(InputError, match=message):
        brain_gpu.check_gpu()


def use_stand_in_gpu(monkeypatch, solve):
    """A head is too large for the simulator, so `solve(solver, spin)` takes the GPU's place."""
    monkeypatch.setattr(plan, "check_gpu", lambda: None)
    monkeypatch.setattr(simulate, "solve_on_gpu", lambda solver, spins: (solve(solver, one) for one in spins))


def test_a_dataset_never_mixes_the_devices(tmp_path, monkeypatch):
    solved = []

    def solve(solver, spin):
        solved.append(spin)
        return solver.solve(spin, FRAME_S)

    use_stand_in_gpu(monkeypatch, solve)
    on_gpu = SMALL_BRAIN | {"solver_device": "cuda"}
    headforge.synth("brain", tmp_path / "cpu", overrides=SMALL_BRAIN, workers=1)
    assert not solved
    with pytest.raises(InputError, match="another solver_device"):
        headforge.synth("brain", tmp_path / "cpu", overrides=on_gpu, workers=1)

    made = headforge.synth("brain", tmp_path / "gpu", overrides=on_gpu, workers=1, reuse=[tmp_path / "cpu"])
    assert len(solved) == made["samples"] + SMALL_BRAIN["compression.pilot"]
    for field in ("angular_velocity", "coefficients"):
        np.testing.assert_array_equal(read_all(tmp_path / "gpu", field), read_all(tmp_path / "cpu", field))


def test_an_impact_that_diverges_on_the_gpu_is_named(tmp_path, monkeypatch):
    def diverge(_solver, _spin):
        raise DivergedError

    use_stand_in_gpu(monkeypatch, diverge)
    with pytest.raises(InputError, match=r"Variant \d of source \d, .* energy check"):
        headforge.synth("brain", tmp_path, overrides=SMALL_BRAIN | {"solver_device": "cuda"}, workers=1)

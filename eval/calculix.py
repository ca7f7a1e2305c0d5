"""An elastic brain in CalculiX (`ccx`), on the very mesh that our solver takes."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from headforge.physics.solid.solver import Solver
from headforge.studies.brain.kinematics import FRAME_S
from headforge.studies.brain.synth.head import build_head
from headforge.workflow import load_recipe

# One material, and no pressure handed to our solver: both programs solve the same equations.
ELASTIC = {"relaxing_share": 0, "stiffening_kpa": 0, "white_factor": 1, "falx_n_m": None, "bulk_mpa": 0.65}
AXIS, SPIN_RAD_S, PULSE_FRAMES, FRAMES = np.array([0.6, 0.48, 0.64]), 1.0, 8, 13
_BRICK_ORDER = [0, 4, 6, 2, 1, 5, 7, 3]


def compare_with_calculix(voxel_mm, *, their_hourglass):
    """The relative RMS difference in displacement after 12 ms, and each program's ns per element-step."""
    head = load_recipe(
        "brain", {f"head.{key}": value for key, value in ELASTIC.items()} | {"head.voxel_mm": voxel_mm}
    ).head
    body = build_head(head).body
    for modulus in body.moduli:
        modulus[:] = modulus.min()
    # C3D8R's springs are 0.00075 E h on a mode's signed sum, and ours μ h / 24
    body.hourglass[:] = 24 * 0.00075 * _young_pa(body) / body.moduli.lasting[0] if their_hourglass else 1
    spin = SPIN_RAD_S * np.minimum(np.arange(FRAMES) / PULSE_FRAMES, 1)
    solver = Solver(body, balanced=False, courant=head.courant)
    solver.solve(np.outer(spin[:2], AXIS), FRAME_S)
    started = time.perf_counter()
    ours = solver.solve(np.outer(spin, AXIS), FRAME_S)
    our_ns = 1e9 * (time.perf_counter() - started) / ours.steps / len(body.mesh.elements)

    theirs_mm, seconds, steps = _run(_deck(body, (FRAMES - 1) * FRAME_S), len(body.mesh.nodes))
    _, start_up_s, few_steps = _run(_deck(body, FRAME_S / 10), len(body.mesh.nodes))
    their_ns = 1e9 * (seconds - start_up_s) / (steps - few_steps) / len(body.mesh.elements)
    return (
        np.linalg.norm(ours.displacement_mm[-1].T - theirs_mm) / np.linalg.norm(theirs_mm),
        our_ns,
        their_ns,
    )


def _young_pa(body):
    shear, bulk = body.moduli.lasting[0], body.moduli.bulk[0]
    return 9 * bulk * shear / (3 * bulk + shear)


def _deck(body, duration_s):
    """In SI. The skull's turning enters as the force −m α × X on each node."""
    mesh, free = body.mesh, body.free.all(0)
    shear, bulk, nodes_m = body.moduli.lasting[0], body.moduli.bulk[0], mesh.nodes_mm / 1000
    mass_kg, pulse_s = body.node_density_kg_m3() * (mesh.voxel_mm / 1000) ** 3, PULSE_FRAMES * FRAME_S
    forces_n = mass_kg[:, None] * np.cross(nodes_m, AXIS) * SPIN_RAD_S / pulse_s
    return [
        "*NODE, NSET=NALL",
        *(f"{index + 1}, {x:.6f}, {y:.6f}, {z:.6f}" for index, (x, y, z) in enumerate(nodes_m)),
        "*ELEMENT, TYPE=C3D8R, ELSET=EALL",
        *(
            ", ".join(map(str, [index + 1, *corners[_BRICK_ORDER] + 1]))
            for index, corners in enumerate(mesh.connectivity)
        ),
        "*MATERIAL, NAME=TISSUE\n*ELASTIC",
        f"{_young_pa(body):.6f}, {(3 * bulk - 2 * shear) / (6 * bulk + 2 * shear):.8f}",
        f"*DENSITY\n{body.density_kg_m3[0]}\n*SOLID SECTION, ELSET=EALL, MATERIAL=TISSUE\n*BOUNDARY",
        *(f"{node + 1}, 1, 3" for node in np.flatnonzero(~free)),
        f"*AMPLITUDE, NAME=PULSE\n0., 1., {pulse_s - 1e-5:.6f}, 1., {pulse_s + 1e-5:.6f}, 0., 1., 0.",
        f"*STEP, INC=1000000\n*DYNAMIC, EXPLICIT, ALPHA=0\n1e-5, {duration_s:.6f}\n*CLOAD, AMPLITUDE=PULSE",
        *(
            f"{node + 1}, {axis + 1}, {forces_n[node, axis]:.6e}"
            for node in np.flatnonzero(free)
            for axis in range(3)
        ),
        "*NODE PRINT, NSET=NALL, FREQUENCY=1000000\nU\n*END STEP\n",
    ]


def _run(deck, nodes):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.inp").write_text("\n".join(deck))
        started = time.perf_counter()
        log = subprocess.run(["ccx", "job"], cwd=folder, capture_output=True, text=True, check=True).stdout
        seconds = time.perf_counter() - started
        lines = Path(folder, "job.dat").read_text().strip().splitlines()
    step_s = float(re.search(r"SELECTED time increment:\s*(\S+)", log)[1])
    duration_s = float(lines[-nodes - 2].split()[-1])
    return 1000 * np.loadtxt(lines[-nodes:])[:, 1:], seconds, duration_s / step_s

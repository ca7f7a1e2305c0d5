"""A viscoelastic sphere that sticks to a turning rigid shell: its closed form, and the solver's error."""

import numpy as np
from scipy.special import spherical_jn

from headforge.assets.anatomy.labels import Anatomy
from headforge.measures.strain import principal_strain
from headforge.studies.brain.kinematics import FRAME_S
from headforge.studies.brain.synth.head import build_head
from headforge.workflow import load_recipe

RADIUS_MM = 70.0
AXIS = np.array([0.36, 0.48, 0.8])
# Gentle enough to be linear: 0.5 rad/s, reached in 10 ms.
SPIN_RAD_S = 0.5 * np.sin(np.pi / 2 * np.minimum(np.arange(61) / 10, 1)) ** 2
BARE = {"head.layer_mm": 0, "head.falx_n_m": None, "head.tentorium": False}


def twist_rad(radii_mm, head):
    """(frame, radius): how far each shell lags. With k² = ρω²/G*, it is θ [R j₁(kr) / (r j₁(kR)) − 1]."""
    spin_up = np.repeat(np.diff(SPIN_RAD_S) / FRAME_S, 8)
    count, step_s = 8192, FRAME_S / 8
    rate = 2 * np.pi * np.fft.rfftfreq(count, step_s)[:, None] - 10j  # a decaying window hides the wrap
    window = np.exp(-10 * step_s * np.arange(count))
    held = (1 - np.exp(-1j * rate * step_s)) / (1j * rate * step_s)
    angle = -np.fft.rfft(spin_up * window[: len(spin_up)], count)[:, None] * held / rate**2
    memory = 1j * rate * head.relaxation_ms / 1000
    modulus_pa = 1000 * head.shear_kpa * (1 - head.relaxing_share / (1 + memory))
    per_mm = rate * np.sqrt(head.density_kg_m3 / modulus_pa) / 1000
    shape = RADIUS_MM * spherical_jn(1, per_mm * radii_mm) / (radii_mm * spherical_jn(1, per_mm * RADIUS_MM))
    return (np.fft.irfft(angle * (shape - 1), count, 0) / window[:, None])[: 8 * len(SPIN_RAD_S) : 8]


def sphere_errors(voxel_mm):
    """Relative RMS errors over all frames: of the nodes' displacement, and of the voxels' MPS."""
    head = load_recipe("brain", BARE | {"head.voxel_mm": voxel_mm}).head
    affine = np.eye(4)
    affine[:3, 3] = -79.5
    inside = np.linalg.norm(np.indices((160,) * 3).T - 79.5, axis=-1) < RADIUS_MM
    labels = np.uint8(2 * inside)
    model = build_head(head, Anatomy(labels, labels, affine, inside, symmetric=True))
    mesh = model.grid.mesh
    solved_mm = model.solver().solve(np.outer(SPIN_RAD_S, AXIS), FRAME_S).displacement_mm

    radii_mm = np.linspace(0.5, RADIUS_MM, 140)
    twist = twist_rad(radii_mm, head)

    def at(points_mm, by_radius):
        values = np.array([np.interp(np.linalg.norm(points_mm, axis=1), radii_mm, row) for row in by_radius])
        return values[:, None] * np.cross(AXIS, points_mm).T

    exact_mm = at(mesh.nodes_mm, twist)
    exact_mps = np.linalg.norm(at(mesh.centres_mm, np.gradient(twist, radii_mm, axis=1)), axis=1) / 2
    pairs = (solved_mm, exact_mm), (principal_strain(mesh, solved_mm), exact_mps)
    return [np.linalg.norm(solved - exact) / np.linalg.norm(exact) for solved, exact in pairs]

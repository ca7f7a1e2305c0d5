"""The potential solver's figures: a closed form, SimNIBS, voxel size, speed and the search.

`pyamg` is a peer, and no dependency: install it for `speed`.
"""

import os
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from figures import show, timed_command, work_folder
from layered_sphere import SPHERES, as_dipoles, closed_form_v_m, sphere_labels
from scipy import sparse

from headforge.formats.placements import read_placement
from headforge.jobs.recipes import find_file, read_yaml
from headforge.jobs.threads import one_library_thread
from headforge.kernels.lanes import WIDTH
from headforge.physics.potential.induction import primary_field
from headforge.studies import tms
from headforge.studies.tms.fields import window_points_mm
from headforge.studies.tms.scenes.coils import DEFAULT_COIL, Windings, load_coil
from headforge.studies.tms.scenes.scalp import Scalp
from headforge.studies.tms.synth.solving import conductor_of, fields_v_m, inductor_of
from headforge.studies.tms.synth.stages import Procedural
from headforge.studies.tms.tissues import LABEL_OF
from headforge.workflow import load_recipe

SEED = 31  # which no recipe uses
REFERENCES = Path(os.environ.get("TMS_REFERENCES", "references"))
COIL = load_coil(DEFAULT_COIL)
WINDOW = partial(window_points_mm, voxel_mm=2, distance_mm=4)


def errors(field, truth):
    """The MRE of the strength, and the vector's error by its L2 norm."""
    strengths = np.linalg.norm([field, truth], axis=-1)
    return np.mean(abs(strengths[0] / strengths[1] - 1)), np.linalg.norm(field - truth) / np.linalg.norm(
        truth
    )


def procedural(index):
    materials = Procedural(load_recipe("tms", {"seed": SEED}), index).materials()
    labels = materials.like(LABEL_OF[materials.values])
    return labels, Scalp(labels).random_placements(COIL, WIDTH, 4, np.random.default_rng(index))


def sphere():
    dipoles = as_dipoles(Windings(**read_yaml(find_file(DEFAULT_COIL, "scenes"))))
    sizes_mm = (1, 2), (2, 2), (1, 1)  # the labels' voxels, and the solver's
    for (name, radii_mm), (labels_mm, solver_mm) in product(SPHERES.items(), sizes_mm):
        scalp = Scalp(labels := sphere_labels(radii_mm, labels_mm))
        placements = scalp.placements(scalp.towards(np.array([[0, 0, 1], [1, 2, 4], [1, -1, 1.0]])), 30, 4)
        grey_mm = labels.points_mm(labels.values == 2)

        def under(placement, grey_mm=grey_mm):
            own_mm = (grey_mm - placement[:3, 3]) @ placement[:3, :3]
            inside_mm = grey_mm[np.all(abs(own_mm) < [40, 40, 44], 1)]
            return inside_mm[:: len(inside_mm) // 700 + 1]

        fields = np.concatenate(list(fields_v_m(conductor_of(labels, solver_mm), COIL, placements, under)))
        mre, vector = errors(
            fields, np.concatenate([closed_form_v_m(dipoles, one, under(one)) for one in placements])
        )
        show(
            f"{name}, labels of {labels_mm} mm solved at {solver_mm}: vector {vector:.3f}, MRE",
            mre,
            "≤ 0.025 at 2",
        )


def simnibs():
    folder, ccd = REFERENCES / "reference/tms", REFERENCES / "data/coils/Magstim_70mm_Fig8.ccd"
    head, points_mm = (
        tms.load_head(folder / "colin27_upper_2mm.nii.gz"),
        WINDOW(np.eye(4))[:, :, 5:].reshape(-1, 3),
    )
    show(
        "our coil against SimNIBS's: vector",
        errors(*(primary_field(one, points_mm) for one in (COIL, load_coil(ccd))))[1],
    )
    for number in (1, 2):
        rows = np.loadtxt(folder / f"field_{number}.csv", delimiter=",", skiprows=1)
        placement = read_placement(folder / f"placement_{number}.txt")
        field = tms.solve_field(head, placement=placement)["field"].linear(rows[:, :3])
        mre, vector = errors(field, rows[:, 3:])
        show(f"SimNIBS, placement {number}: vector {vector:.4f} (≤ 0.04), MRE", mre, "≤ 0.02")


def voxel_size():
    both = [[], []]
    for labels, placements in map(procedural, range(2)):
        for fields, voxel_mm in zip(both, (2, 1), strict=True):
            solved = fields_v_m(conductor_of(labels, voxel_mm), COIL, placements, WINDOW)
            fields += [
                own[labels.nearest(WINDOW(one)) == 2] for one, own in zip(placements, solved, strict=True)
            ]
    show("2 mm against 1 mm, in procedural grey matter: MRE", errors(*map(np.concatenate, both))[0])


def speed():
    import pyamg

    labels, placements = procedural(2)
    conductor, inductor = conductor_of(labels, 2), inductor_of(COIL)
    links = conductor.conductances().astype(float)
    matrix = sparse.csr_matrix(sparse.diags(links.sum(1) * (1 + 1e-10)) - links)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    with one_library_thread():
        exact = conductor.induce(inductor, placements, 1e-5).potential[:, 0].astype(float)

        def error(potential):
            miss = potential - exact
            return np.sqrt((miss - miss.mean()) @ matrix @ (miss - miss.mean()) / (exact @ matrix @ exact))

        for count in (1, 1, WIDTH):
            started = time.perf_counter()
            solution = conductor.induce(inductor, placements[:count])
            ours_s = (time.perf_counter() - started) / count
            show(f"{len(exact):,} unknowns, {count} at once, with the coil's field: s each", ours_s)
        goal, injected = error(solution.potential[:, 0]), matrix @ (exact - exact.mean())
        for build in (pyamg.smoothed_aggregation_solver, pyamg.ruge_stuben_solver):
            solver = build(matrix)
            for steps in range(2, 40):  # as few as reach our error
                started = time.perf_counter()
                potential = solver.solve(injected, tol=1e-12, maxiter=steps, accel="cg")
                if (seconds := time.perf_counter() - started) and error(potential) <= goal:
                    break
            show(
                f"pyamg's {build.__name__}, {steps} steps in {seconds:.2f} s: times slower",
                seconds / ours_s,
                "≥ 10",
            )


def windows():
    for placements in (16, 256):
        with tempfile.TemporaryDirectory() as folder:
            options = [f"--set={one}" for one in (f"seed={SEED}", "heads=4", f"placements={placements}")]
            seconds, _ = timed_command("synth", "tms", "-o", folder, "--workers=1", *options)
        show(
            f"windows an hour on a core, with {placements} on each of 4 heads",
            4 * placements * 3600 / seconds,
            "≥ 40000",
        )


def commands():
    labels = REFERENCES / "data/anatomy/colin27_labels.nii.gz"
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments, target in (
            ("optimize", ["--target=-37,-21,58", "-o", folder], ""),  # which compiles
            ("optimize", ["--target=-37,-21,58", "-o", folder], "≤ 15"),
            ("field", ["--at=C3", "-o", f"{folder}/coarse.nii.gz", "--voxel-mm=2"], ""),
            ("field", ["--at=C3", "-o", f"{folder}/field.nii.gz"], ""),
        ):
            seconds, gigabytes = timed_command("tms", name, labels, *arguments)
            show(f"tms {name} {arguments[0]} {arguments[3:]}, in {gigabytes:.1f} GB: s", seconds, target)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sphere, simnibs, voxel_size, speed, windows, commands)}
    for name in work_folder(__doc__, list(parts))[1]:
        parts[name]()

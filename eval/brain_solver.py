"""The brain solver against a closed form, CalculiX and WHIM. Takes about 3 minutes.

`whim` needs the Worcester Head Injury Model's reference files in the folder HEADFORGE_WHIM.
"""

import os
import time
from pathlib import Path

import numpy as np
from calculix import compare_with_calculix
from figures import show, work_folder
from scipy import ndimage
from sphere import sphere_errors

from headforge.assets.anatomy.labels import Region
from headforge.formats.nifti import read_volume
from headforge.jobs.threads import map_threads
from headforge.measures.criteria import damage
from headforge.measures.frames import transform_points
from headforge.measures.strain import percentile_95, principal_strain
from headforge.studies import brain
from headforge.studies.brain.kinematics import FRAME_S
from headforge.studies.brain.scenes.impacts import Impact
from headforge.workflow import load_recipe


def correlation(one, other):
    return np.corrcoef(one, other)[0, 1]


def sphere():
    for voxel_mm in (8, 4, 2):
        displacement, strain = sphere_errors(voxel_mm)
        show(f"sphere, {voxel_mm} mm: error in displacement", displacement, "≤ 0.05" * (voxel_mm == 4))
        show(f"sphere, {voxel_mm} mm: error in each voxel's MPS", strain)


def calculix():
    difference, our_ns, their_ns = compare_with_calculix(4, their_hourglass=True)
    show("CalculiX: difference in displacement, with its hourglass stiffness", difference, "≤ 0.06")
    show("CalculiX: the same with our own", compare_with_calculix(4, their_hourglass=False)[0])
    show("CalculiX: ns an element-step", their_ns)
    show("ours: ns an element-step", our_ns)
    show("times faster", their_ns / our_ns, "≥ 250")


def settings():
    """The default against the slow reference setting, and against a finer mesh."""
    recipe, default = load_recipe("brain", {"seed": 1000, "augment.peak_rad_s": [30, 30]}), brain.Predictor()
    spins = [Impact(recipe, source, 0, None).spin_rad_s() for source in range(4)]
    ours = [default.predict(spin) for spin in spins]
    for key, value in (("head.reference", True), ("head.voxel_mm", 2)):
        others = list(map_threads(brain.Predictor(overrides={key: value}).predict, spins))
        ratios = [own.mps95 / other.mps95 for own, other in zip(ours, others, strict=True)]
        show(f"MPS95 over that with {key}={value}: least of 4 impacts", min(ratios))
        show(f"MPS95 over that with {key}={value}: most", max(ratios))
        if key == "head.reference":
            own_maps, other_maps = (np.array([one.peak_mps for one in each]) for each in (ours, others))
            show(
                "peak map: relative RMS difference",
                np.linalg.norm(own_maps - other_maps) / np.linalg.norm(other_maps),
            )
    displacement_mm, started = ours[0].displacement_mm, time.perf_counter()
    principal_strain(default.grid.mesh, displacement_mm)
    show(
        "strain: ms a frame, on one core",
        1000 * (time.perf_counter() - started) / len(displacement_mm),
        "≤ 0.3",
    )


def whim():
    """The even rows and the map of case 2 were used for calibration. The odd rows were not."""
    folder, predictor = Path(os.environ["HEADFORGE_WHIM"]), brain.Predictor()
    reference, grid = np.load(folder / "whim_cnn.npz"), predictor.grid
    spins = reference["angular_velocity"][1::2]
    peaks = np.array([result.peak_mps for result in map_threads(predictor.predict, spins)])
    for key, target, voxels in (
        ("mps95", "≥ 0.975", grid.regions > 0),
        ("mps95_corpus_callosum", "≥ 0.94", grid.regions == Region.CORPUS_CALLOSUM),
    ):
        ours, theirs = np.percentile(peaks[:, voxels], 95, axis=1), reference[key][1::2]
        show(f"WHIM's CNN, odd rows: {key} r", correlation(ours, theirs), target)
        show(
            f"WHIM's CNN, odd rows: {key} mean ratio", np.mean(ours / theirs), "0.9 to 1.1" * (key == "mps95")
        )
    formula = [damage(spin * [1, -1, -1], FRAME_S) for spin in spins]
    show("WHIM's CNN, odd rows: DAMAGE r", correlation(formula, reference["mps95"][1::2]))

    for case in (1, 2):
        peak = predictor.predict(
            np.loadtxt(folder / f"whim_case_{case}.csv", delimiter=",", skiprows=1)[:, 1:]
        ).peak_mps
        show(f"WHIM case {case}: MPS95", percentile_95(peak))
    theirs, affine = read_volume(folder / "whim_case_2_peak_mps.nii.gz")
    places = transform_points(np.linalg.inv(grid.mesh.affine()) @ affine, np.argwhere(np.isfinite(theirs))).T
    ours = ndimage.map_coordinates(grid.mesh.volume(peak, outside=np.nan), places, order=0, cval=np.nan)
    both = np.isfinite(ours)
    show(
        "WHIM case 2: peak map r, nearest voxel (calibration)",
        correlation(ours[both], theirs[np.isfinite(theirs)][both]),
        "≥ 0.7",
    )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (sphere, calculix, settings, whim)}
    for name in work_folder(__doc__, list(checks))[1]:
        checks[name]()

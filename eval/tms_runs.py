"""`headforge run tms`, and its model on a real T1 that it was not trained on."""

import json

import numpy as np
from figures import show, timed_command, work_folder
from tms_solver import COIL, REFERENCES, WINDOW

from headforge.studies import tms
from headforge.studies.tms.predict.field import place_at
from headforge.studies.tms.predict.search import objective_v_m
from headforge.studies.tms.predict.targets import target_points_mm
from headforge.studies.tms.synth.solving import fields_v_m

SITES = ("C3", "C4", "F3", "F4", "P3", "P4", "Cz", "O1")
TARGETS_MM = {"hand": (-37, -21, 58), "prefrontal": (-40, 36, 32), "parietal": (42, -62, 48)}


def demo(runs):
    seconds, gigabytes = timed_command("run", "tms", "-o", runs / "tms")
    show(f"run tms, in {gigabytes:.1f} GB (≤ 6): minutes", seconds / 60, "≤ 20")
    scores = json.loads((runs / "tms/metrics.json").read_text())
    for name, own in {"segment": scores["metrics"], **scores["baselines"]}.items():
        others = ", ".join(
            f"{key[4:]} {own[key]:.3f}" for key in ("mre_white", "mre_csf", "mre_bone", "mre_scalp")
        )
        show(
            f"{name}: placement {own['placement_share']:.3f}, {others}, grey",
            own["mre_grey"],
            "≤ 0.10 for anares",
        )


def gap_mm(head, placement):
    """From the coil to the smoothed scalp."""
    scalp_mm = head.scalp.towards(placement[None, :3, 3] - head.scalp.centre_mm)[0]
    return (scalp_mm - placement[:3, 3]) @ placement[:3, 2]


def real(runs):
    truth, model = tms.load_head(REFERENCES / "data/anatomy/colin27_labels.nii.gz"), runs / "tms/model"
    placements, conductor = np.array([place_at(truth, site, None, 4) for site in SITES]), truth.conductor(2)
    grey = np.array([truth.labels.nearest(WINDOW(one)) == 2 for one in placements])

    def strengths(head, voxel_mm):
        if head.network:
            return np.array([window.values for window in head.windows(COIL, placements, 4)])[grey]
        return np.linalg.norm(list(fields_v_m(head.conductor(voxel_mm), COIL, placements, WINDOW)), axis=-1)[
            grey
        ]

    true = {voxel_mm: strengths(truth, voxel_mm) for voxel_mm in (2, 1)}
    show("its labels at 2 mm against 1 mm: MRE", np.mean(abs(true[2] / true[1] - 1)))
    for name in ("uniform", "mean", "rawres", "anares", "segment"):
        folder = model if name == "segment" else model / "baselines" / name
        head = tms.load_head(REFERENCES / "data/anatomy/colin27_T1.nii.gz", folder)
        for voxel_mm in (2, 1) if name == "segment" else (2,):
            errors = abs(strengths(head, voxel_mm) / true[voxel_mm] - 1)
            about = f"{name} at {voxel_mm} mm, {len(SITES)} sites: median {np.median(errors):.3f}, grey MRE"
            show(about, errors.mean(), "≤ 0.12 for segment")
    for name, target_mm in TARGETS_MM.items():
        best, own = (tms.optimize_placement(one, target_mm) for one in (truth, head))
        points_mm = target_points_mm(truth, target_mm, space="world", label=None, radius_mm=5)
        # The T1's scalp may lie deeper than the labels'. A real coil would rest on the real one.
        chosen, ideal = np.array(own["matsimnibs"]), np.array(best["matsimnibs"])
        chosen[:3, 3] += chosen[:3, 2] * (gap_mm(truth, chosen) - gap_mm(truth, ideal))
        (field,) = fields_v_m(conductor, COIL, chosen[None], lambda _, at=points_mm: at)
        show(
            f"{name}: the T1's placement, as a share of the best field",
            objective_v_m(field, None) / best["target_v_per_m"],
            "≥ 0.95",
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (demo, real)}
    folder, names = work_folder(__doc__, list(parts))
    for name in names:
        parts[name](folder)

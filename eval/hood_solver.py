"""The shell solver's figures: closed forms, OpenRadioss, mesh error, cost, and fine decks."""

import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from figures import show, work_folder
from plates import collapse_ratio, drop_peak_g, vibration_ratio
from scipy import sparse

from headforge.geometry.mesh import unique_edges
from headforge.geometry.refinement import split
from headforge.geometry.structure import is_triangle
from headforge.jobs.threads import map_threads
from headforge.physics.shell.headform import HEADFORMS
from headforge.studies import hood
from headforge.studies.hood.scenes.front import build_front
from headforge.studies.hood.scenes.vehicle import read_families, vehicle_of
from headforge.studies.hood.synth.aiming import Shot, Target
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.grid import Top
from headforge.studies.hood.synth.impact import solve
from headforge.studies.hood.synth.meshing import SETTINGS, Meshing

SEED = 31  # which neither the solver's calibration nor any recipe uses
REFERENCES = Path(os.environ.get("HOOD_REFERENCES", "references"))


@dataclass(frozen=True, kw_only=True)
class AsItIs(Meshing):
    def around(self, structure, _focus_mm):
        return structure


def front_of(index):
    return build_front(vehicle_of(read_families("hood_families"), SEED, index))


def launch_on(structure, index):
    point_mm = Top(Design(structure=structure)).random_point_mm(np.random.default_rng([SEED, index]))
    return Target(structure).along_centreline(point_mm, Shot())


def as_fine_deck(structure, size_mm=5):
    """Split with no hanging nodes: edges that face one another across a shell are split alike."""
    shells, soft = structure.shells, ~structure.has_role("rigid")
    edges, edge_of = unique_edges(shells)
    pairs = np.concatenate([edge_of[:, [0, 2]], edge_of[:, [1, 3]], edge_of[is_triangle(shells), :2]])
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(edges), len(edges)))
    chain = sparse.csgraph.connected_components(graph)[1]
    lengths_mm = np.linalg.norm(np.subtract(*structure.nodes_mm[edges.T]), axis=1)
    pieces = 2 ** np.rint(np.log2(np.bincount(chain, lengths_mm) / np.bincount(chain) / size_mm)).clip(0, 6)
    return split(structure, np.where(soft[:, None], pieces[chain[edge_of[:, :2]]], 1).astype(int))


def timed(structure, launch, meshing):
    started = time.thread_time()
    impact = solve(structure, launch, meshing)
    seconds = time.thread_time() - started
    assert impact.sound
    shell_steps = np.sum(~impact.structure.has_role("rigid")) * impact.pulse.times_ms[-1] / impact.step_ms
    return impact.pulse.hic15, seconds, 1e9 * seconds / shell_steps


def closed_forms():
    for name, mesh in {"quads": {}, "distorted": {"jitter": 0.25}, "triangles": {"triangles": True}}.items():
        show(
            f"plate frequency over the closed form's, 16 × 16 {name}",
            vibration_ratio(16, **mesh),
            "within 3%",
        )
    for clamped in (False, True):
        for cells in (50, 100):
            ratio = collapse_ratio(cells, clamped=clamped)
            show(
                f"collapse load over the closed form's, {cells} shells{', clamped' * clamped}",
                ratio,
                "within 3%",
            )
    for name, corridor in (("child", "245 to 300"), ("adult", "225 to 275")):
        show(f"{name} headform's drop, g (calibrated)", drop_peak_g(HEADFORMS[name]), corridor)


def openradioss():
    def strike(case):
        structure, (along, _, up) = (
            hood.load_design(REFERENCES / case["deck"]).structure,
            case["velocity_mm_per_ms"],
        )
        shot = Shot(
            headform="rigid",
            speed_km_h=3.6 * np.hypot(along, up),
            angle_deg=np.degrees(np.arctan2(-up, along)),
        )
        return timed(
            structure, Target(structure).first_touching(np.array(case["first_contact_point_mm"]), shot), None
        )

    cases, misses = json.loads((REFERENCES / "cases.json").read_text())["impacts"], []
    strike(cases[0])  # which compiles
    for case, (hic15, seconds, nanoseconds) in zip(cases, map_threads(strike, cases), strict=True):
        misses.append(hic15 / case["hic15"] - 1)
        theirs = (
            f"{case['hic15']} in {case['cpu_seconds']} s, {1000 * case['cpu_us_per_element_step']:.0f} ns"
        )
        show(
            f"{case['name']}: HIC {hic15:.0f} in {seconds:.1f} s, {nanoseconds:.1f} ns a shell-step",
            misses[-1],
            theirs,
        )
    show("mean difference from OpenRadioss", np.abs(misses).mean(), "≤ 0.05")


def mesh_error(count=32, finest_count=12):
    settings = SETTINGS | {"twice as fine": replace(SETTINGS["fine"], near_mm=2)}
    sites, results = [(front := front_of(index), launch_on(front, index)) for index in range(count)], {}
    for name, meshing in settings.items():
        some = sites[: finest_count if name == "twice as fine" else count]
        results[name] = np.array(list(map_threads(lambda site, meshing=meshing: timed(*site, meshing), some)))
        show(f"{name}: core-seconds an impact, median", np.median(results[name][:, 1]))
        show(f"{name}: ns a shell-step, all included", np.median(results[name][:, 2]), "≤ 12")
    for name, finer, target in (
        ("draft", "fine", ""),
        ("standard", "fine", "≤ 0.10"),
        ("fine", "twice as fine", "≤ 0.05"),
    ):
        errors = results[name][: len(results[finer]), 0] / results[finer][:, 0] - 1
        about = (
            f"median {np.median(abs(errors)):.3f}, bias {errors.mean():+.3f}, worst {max(abs(errors)):.2f}"
        )
        show(f"{name} against {finer}, {len(errors)} impacts: {about}", np.abs(errors).mean(), target)


def coarsening(count=6):
    def both_ways(index):
        launch = launch_on(deck := as_fine_deck(front_of(index)), index)
        return [
            timed(deck, launch, one) for one in (AsItIs(near_mm=5, most_added=0.02), SETTINGS["standard"])
        ]

    errors = []
    for (whole, whole_s, _), (merged, merged_s, _) in map_threads(both_ways, range(count)):
        errors.append(merged / whole - 1)
        show(
            f"a 5 mm deck: HIC {whole:.0f} in {whole_s:.0f} s; coarsened, in {merged_s:.1f} s, it changes by",
            errors[-1],
        )
    show("mean change", np.abs(errors).mean())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (closed_forms, openradioss, mesh_error, coarsening)}
    for name in work_folder(__doc__, list(parts))[1]:
        parts[name]()

"""The hood study's runs, maps and voxels, timed as a user would run them. Maps need `full` to have run."""

import json
import shutil
import time

import numpy as np
from figures import show, timed_command, work_folder
from hood_solver import as_fine_deck, front_of

from headforge.formats.decks.writing import write_dyna
from headforge.physics.voxeliser import Voxeliser
from headforge.studies import hood
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.grid import Top


def show_scores(folder):
    scores = json.loads((folder / "metrics.json").read_text())
    for name, one in {"default": scores["metrics"], **scores["baselines"]}.items():
        about = "MAE {mae:.0f}, RMSE {rmse:.0f}, colour {band_agreement:.3f}, covered {interval_coverage:.3f}"
        folds = one["cross_validation"].get("relative_error", [])
        show(f"{name}: {about.format(**one)}", one["relative_error"], f"folds {np.round(folds, 3).tolist()}")


def demo(runs):
    seconds, gigabytes = timed_command("run", "hood", "-o", runs / "hood")
    show(f"run hood, in {gigabytes:.1f} GB: minutes", seconds / 60, "≤ 10")
    show_scores(runs / "hood")


def full(runs):
    show(
        "run hood-full: minutes", timed_command("run", "hood-full", "-o", runs / "hood-full")[0] / 60, "≤ 60"
    )
    show_scores(runs / "hood-full")


def large_front():
    """The first whose grid has 150 points."""
    return next(
        front
        for front in map(front_of, range(999))
        if abs(len(Top(Design(structure=front)).grid_mm()) - 152) <= 2
    )


def maps(runs):
    write_dyna(deck := runs / "hood.k", large_front(), "procedural")
    model = runs / "hood-full/model"
    for name, options, target in (
        ("maps", ["--model", model / "baselines/maps"], "≤ 3"),
        ("guided", ["--model", model], "≤ 3"),
        ("solver", [], "≤ 90"),
    ):
        shutil.rmtree(runs / f"map-{name}", ignore_errors=True)  # or it would resume
        seconds, _ = timed_command("hood", "map", deck, "-o", runs / f"map-{name}", *options)
        points = json.loads((runs / f"map-{name}/map.json").read_text())["points"]
        again, solved = (
            sum(bool(one["hic15_at_35"]) for one in points),
            sum(one["source"] == "solver" for one in points),
        )
        show(
            f"map by {name}: {len(points)} points ({solved} solved), {again} again at 35 km/h: s",
            seconds,
            target,
        )
    for _ in range(2):
        started = time.perf_counter()
        hood.map_hood(hood.load_design(deck), model=model / "baselines/maps")
    show("the same by maps in Python, once loaded: s", time.perf_counter() - started, "≤ 3")


def fine_map(runs):
    write_dyna(deck := runs / "hood-5mm.k", fine := as_fine_deck(large_front()), "procedural, 5 mm")
    shutil.rmtree(runs / "map-5mm", ignore_errors=True)
    seconds, gigabytes = timed_command("hood", "map", deck, "-o", runs / "map-5mm")
    show(f"map of {len(fine.shells):,} shells, in {gigabytes:.1f} GB: minutes", seconds / 60, "≤ 10")
    points = json.loads((runs / "map-5mm/map.json").read_text())["points"]
    show(f"points with no result, of {len(points)}", sum(one["hic15"] is None for one in points))


def voxels(_runs):
    import open3d

    deck = as_fine_deck(large_front(), 5.3)
    triangles, rng, top = deck.triangles()[0], np.random.default_rng(0), Top(Design(structure=deck))
    started = time.perf_counter()
    voxeliser = Voxeliser(deck.nodes_mm, triangles, np.ones(len(triangles), np.uint8))
    show(f"indexing {len(triangles):,} triangles, once: ms", 1000 * (time.perf_counter() - started))
    mesh = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(deck.nodes_mm), open3d.utility.Vector3iVector(triangles)
    )
    ours, theirs, differing = [], [], []
    for centre_mm in (top.random_point_mm(rng) for _ in range(9)):
        marks = [time.perf_counter()]
        marked = voxeliser.by_overlap(centre_mm, 400, 80)
        marks.append(time.perf_counter())
        near = mesh.crop(
            open3d.geometry.AxisAlignedBoundingBox(centre_mm - 290, centre_mm + 290)
        )  # its quicker way
        grid = open3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds(
            near, 5, centre_mm - 200, centre_mm + 200
        )
        marks.append(time.perf_counter())
        indices, other = np.array([voxel.grid_index for voxel in grid.get_voxels()]), np.zeros_like(marked)
        other[tuple(indices[((indices >= 0) & (indices < 80)).all(1)].T)] = 1
        ours.append(marks[1] - marks[0])
        theirs.append(marks[2] - marks[1])
        differing.append(np.sum(marked != other) / marked.sum())
    show("an exact 80³ window: ms", 1000 * np.median(ours), "≤ 2")
    show(
        f"times faster than Open3D ({1000 * np.median(theirs):.0f} ms)",
        np.median(theirs) / np.median(ours),
        "≥ 20",
    )
    show("share of marked voxels on which they differ", np.median(differing))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (demo, full, maps, fine_map, voxels)}
    folder, names = work_folder(__doc__, list(parts))
    for name in names:
        parts[name](folder)

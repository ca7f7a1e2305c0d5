"""`tms optimize`: the best placement for a target, with its navigation files and report."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, content_key, optional_path, write_atomically, write_json
from headforge.formats.placements import write_brainsight, write_localite, write_matrices
from headforge.formats.tables import write_table
from headforge.outputs import claim_folder, describe_job
from headforge.progress import log
from headforge.reports.page import Section, Table, write_page
from headforge.studies.tms.limits import DEEPEST_MM, LIMITS
from headforge.studies.tms.predict.field import require_distance, require_dose
from headforge.studies.tms.predict.routes import Head
from headforge.studies.tms.predict.search import (
    Candidates,
    Found,
    lay_out,
    search_by_network,
    search_by_solver,
)
from headforge.studies.tms.predict.targets import Target, inward_normal, target_points_mm, triple
from headforge.studies.tms.scenes.coils import DEFAULT_COIL, load_coil

MAX_POSITIONS = 100_000
_POSITIONS, _NETWORK_POSITIONS = 2790, 60
_REACHES_MM = (40.0, 80.0)
_EDGE_SHARE, _NEAR_CUT_MM, _RADIAL = 0.95, 35, 0.87


def optimize_placement(
    head: Head,
    target: Target,
    output: PathLike | None = None,
    *,
    space: str = "world",
    label: str | None = None,
    radius_mm: float = 5,
    objective: str = "magnitude",
    direction: Target | None = None,
    positions: int | None = None,
    reach_mm: float | None = None,
    distance_mm: float = 4,
    coil: PathLike = DEFAULT_COIL,
    didt_a_us: float = 1,
    voxel_mm: float = 2,
) -> dict[str, Any]:
    """`target` is a point, or a mask's or an atlas's file. The objective is a mean over its grey matter.

    `direction` is in the world's axes, and by default the cortex's inward normal. Without `reach_mm`,
    the search reaches 40 mm, and then 80 mm if the best placement is at its edge.
    """
    require_dose(didt_a_us)
    require_distance(distance_mm)
    if objective not in ("magnitude", "direction") or (direction is not None and objective != "direction"):
        raise InputError("--objective is magnitude or direction, and --direction goes with the second.")
    if head.network and objective == "direction":
        raise InputError(
            f"{head.network.model.folder} predicts no direction. Use labels, or a `segment` model."
        )
    positions = positions or (_NETWORK_POSITIONS if head.network else _POSITIONS)
    reaches_mm = _REACHES_MM if reach_mm is None else (reach_mm,)
    if not (0 < positions <= MAX_POSITIONS and 0 < reaches_mm[0] <= 150 and didt_a_us > 0):
        raise InputError(
            f"--positions may be 1 to {MAX_POSITIONS:,}, --reach up to 150 mm, and --didt is positive."
        )
    windings, spacing_mm = load_coil(coil), head.solver_spacing_mm(voxel_mm)
    points_mm = target_points_mm(head, target, space=space, label=label, radius_mm=radius_mm)
    along = None
    if objective == "direction":
        along = inward_normal(head, points_mm) if direction is None else triple(direction, "--direction")
        if not along.any():
            raise InputError("--direction 0,0,0 points nowhere.")
        along = along / np.linalg.norm(along)
    target_mm, direction_used = points_mm.mean(0).tolist(), None if along is None else along.tolist()
    inputs = head.as_inputs() | {
        "coil": f"{Path(coil).name} ({windings.key})",
        "target": f"around {np.round(target_mm, 1).tolist()} mm ({content_key(points_mm)})",
        "direction": direction_used,
        "search": {"positions": positions, "reach_mm": reaches_mm, "distance_mm": distance_mm},
        "dI/dt (A/µs)": didt_a_us,
        "solver's voxels (mm)": spacing_mm.tolist(),
    }
    folder = optional_path(output)
    with claim_folder(folder, describe_job("tms optimize", inputs)):
        searches = []
        for reach in reaches_mm:
            candidates = lay_out(
                head,
                windings,
                points_mm,
                positions=positions,
                reach_mm=reach,
                distance_mm=distance_mm,
                signed=along is not None,
            )
            if head.network:
                found = search_by_network(head, windings, candidates, points_mm)
            else:
                found = search_by_solver(head.conductor(spacing_mm), windings, candidates, points_mm, along)
            searches.append((candidates, found))
            if not _is_at_edge(candidates, found):
                break
        candidates, found = max(searches, key=lambda search: search[1].target_v_m)
        result: dict[str, Any] = {
            "matsimnibs": found.placement.tolist(),
            "target_v_per_m": didt_a_us * found.target_v_m,
            "objective": objective,
            "direction": direction_used,
            "didt_a_per_us": didt_a_us,
            "target_mm": target_mm,
            "target_depth_mm": candidates.depth_mm,
            "yaw_deg": found.yaw_deg,
            "placements_scored": int(candidates.clear.sum()),
            "confirmed_by_solver": not head.network,
            "warnings": _warnings(candidates, found, along, head.scalp.from_cuts_mm(points_mm.mean(0))),
        }
        for warning in result["warnings"]:
            log.warning("%s", warning)
        if folder:
            _write(folder, head, result | {"inputs": inputs}, candidates, found)
    return result


def _is_at_edge(candidates: Candidates, found: Found) -> bool:
    return found.position > _EDGE_SHARE * len(candidates.scalp_mm)


def _warnings(
    candidates: Candidates, found: Found, along: np.ndarray | None, from_cut_mm: np.ndarray
) -> list[str]:
    warnings = {
        f"The target is {candidates.depth_mm:.1f} mm deep, "
        f"beyond the {DEEPEST_MM} mm that a coil reaches well. "
        "The cortex above it gets a stronger field.": candidates.depth_mm > DEEPEST_MM,
        f"The image cuts the head off {from_cut_mm:.0f} mm from the target, which distorts the field "
        "and narrows the search. Give the whole head.": from_cut_mm < _NEAR_CUT_MM,
        "The direction points nearly at the coil, and no placement induces much field that way. "
        "Choose a sulcal wall, or give --direction.": along is not None
        and abs(along @ found.placement[:3, 2]) > _RADIAL,
        "The best placement is at the edge of the search. "
        "Raise --reach, and choose another output.": _is_at_edge(candidates, found),
    }
    return [text for text, applies in warnings.items() if applies]


def _write(folder: Path, head: Head, result: dict[str, Any], candidates: Candidates, found: Found) -> None:
    from headforge.studies.tms.predict.pictures import scalp_png  # matplotlib is slow to import

    write_json(folder / "placement.json", result)
    write_matrices(folder / "placement.txt", found.placement[None])
    write_brainsight(folder / "brainsight.txt", {"headforge": found.placement})
    for space in ("RAS", "LPS"):
        write_localite(folder / f"localite-{space.lower()}.xml", {"headforge": found.placement}, space)
    fits = candidates.clear.any(1)
    scalp_mm, scores = candidates.scalp_mm[fits], result["didt_a_per_us"] * found.scores[fits]
    columns = [*scalp_mm.T.tolist(), np.nanmax(scores, 1).tolist()]
    write_table(folder / "scalp.csv", columns, headings=["x_mm", "y_mm", "z_mm", "estimate_v_per_m"])
    by_yaw = result["didt_a_per_us"] * found.scores[found.position]
    picture = scalp_png(scalp_mm, np.nanmax(scores, 1), found.placement, candidates.yaws_deg, by_yaw)
    write_atomically(folder / "scalp.png", picture)
    summary = [
        f"The mean {result['objective']} in the target is {result['target_v_per_m']:.3g} V/m at "
        f"{result['didt_a_per_us']:g} A/µs, "
        f"by {'a network, unconfirmed' if head.network else 'a direct solve'}. "
        f"The target is {candidates.depth_mm:.0f} mm deep, "
        f"and {result['placements_scored']:,} placements were scored.",
        *result["warnings"],
        LIMITS,
    ]
    matrix = Table(
        ["x", "y", "z", "centre (mm)"], [[f"{value:.4f}" for value in row] for row in found.placement]
    )
    sections = [Section("Result", summary, [picture]), Section("matsimnibs", tables=[matrix])]
    write_page(folder / "report.html", f"Coil placement: {head.path.name}", sections)

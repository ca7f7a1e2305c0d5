"""`headforge hood map`: HIC15 over a hood's test grid, and its ratings."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, as_path, optional_path
from headforge.formats.cells import as_number, is_number
from headforge.formats.tables import Table
from headforge.learning.stored import read_model
from headforge.measures.ratings import COLOURS, bands, ncap_points, r127_areas
from headforge.outputs import claim_folder, describe_file, describe_job
from headforge.progress import log
from headforge.studies.hood.limits import LIMITS, mesh_error
from headforge.studies.hood.predict.points import Answer, Predictor
from headforge.studies.hood.synth.aiming import HEADFORMS, Shot
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.grid import FIRST_WAD_MM, Top
from headforge.studies.hood.synth.meshing import setting_named
from headforge.studies.hood.synth.plan import VERSIONS
from headforge.studies.hood.synth.points import onto_panel, read_point_table

NCAP_KM_H, R127_KM_H = 40, 35
_R127_LAST_WAD_MM = 2100


@dataclass(frozen=True, kw_only=True)
class _Job:
    shot: Shot
    top: Top  # of the first design, whose wrap-around distances count for both
    by_wrap: bool  # whether each point's headform follows from its wrap-around distance
    is_test_grid: bool  # only the whole grid, with the headforms that the tests prescribe, is rated
    r127: bool

    def shots(self, points_mm: np.ndarray) -> list[Shot]:
        return [
            replace(self.shot, headform=self.top.headform_at(one)) if self.by_wrap else self.shot
            for one in points_mm
        ]


def map_hood(
    design: Design,
    output: PathLike | None = None,
    *,
    points: PathLike | None = None,
    model: PathLike | None = None,
    compare: Design | None = None,
    setting: str | None = "standard",
    headform: str | None = None,
    speed_km_h: float = NCAP_KM_H,
    friction: float = 0.3,
    r127: bool = True,
) -> dict[str, Any]:
    """The headform's centreline aims at each point. `compare` is struck at the same points, seen from above.

    `setting` None solves the deck as meshed. With `r127`, points above 1000 are struck again at 35 km/h.
    """
    shot = Shot(headform=headform or "child", speed_km_h=speed_km_h, friction=friction).checked("The map")
    is_test_grid = not points and not headform
    job = _Job(
        shot=shot,
        top=Top(design),
        by_wrap=headform is None,
        is_test_grid=is_test_grid,
        r127=r127 and is_test_grid and speed_km_h >= R127_KM_H,
    )
    meshing, surrogate, notes = setting_named(setting) if setting else None, None, [mesh_error(setting)]
    if model:
        from headforge.studies.hood.predict.surrogate import Surrogate  # torch is slow to import

        surrogate = Surrogate(read_model(as_path(model), "hood"))
        if friction != (trained := surrogate.model.fitted["friction"]):
            raise InputError(
                f"{model} was trained with a friction of {trained:g}. Use that, or leave out --model."
            )
        labels = surrogate.model.data["recipe"].get("setting")
        notes = [
            "The model's 95% intervals leave out its labels' own error.",
            *[mesh_error(labels)] * bool(labels),
            *notes,
        ]
    points_mm = _points_mm(design, points, job)
    for note in design.notes + design.wrap_notes:
        log.info("%s", note)
    inputs = {
        **design.as_inputs(),
        **(compare.as_inputs("compared ") if compare else {}),
        "comparison": bool(compare),
        "points": describe_file(optional_path(points)),
        "model": surrogate and surrogate.model.identity(),
        "setting": setting or "as meshed",
        "headform": headform or "by wrap-around distance",
        "speed (km/h)": speed_km_h,
        "friction": friction,
        "UN R127": job.r127,
        "version of the solver": VERSIONS,
    }
    folder = optional_path(output)
    with claim_folder(folder, describe_job("hood map", inputs)) as claim:
        other_mm = _same_points_on(compare, points_mm) if compare else points_mm
        result = _map_design(design, points_mm, job, Predictor(design, meshing, surrogate, claim))
        result["notes"] += [*design.wrap_notes, *dict.fromkeys(notes), LIMITS]
        if compare:
            result["compared"] = _map_design(
                compare, other_mm, job, Predictor(compare, meshing, surrogate, claim)
            )
        if folder:
            from headforge.studies.hood.predict.map_report import write_map  # matplotlib is slow to import

            write_map(folder, result | {"inputs": inputs}, [design, *filter(None, [compare])])
    return result


def _same_points_on(other: Design, points_mm: np.ndarray) -> np.ndarray:
    other_mm = Top(other).lift(points_mm)
    if np.isnan(other_mm).any(1).mean() > 0.5:
        raise InputError("The second design lies elsewhere: most points miss it. Put both in the same axes.")
    return other_mm


def _points_mm(design: Design, points: PathLike | None, job: _Job) -> np.ndarray:
    if points:
        table, points_mm = read_point_table(as_path(points))
        points_mm = onto_panel(design, points_mm, [f"{table.place}, line {line}" for line in table.lines])
        _require_same_shots(table, job.shots(points_mm))
        return points_mm
    if not len(grid_mm := job.top.grid_mm()):
        raise InputError(
            f"No grid point lies on the outer panel beyond a wrap-around distance of {FIRST_WAD_MM} mm. "
            "Check the ground and the axes in --roles, or give --points."
        )
    return grid_mm


def _require_same_shots(table: Table, shots: list[Shot]) -> None:
    """The options set the impacts. A table that asks for others must not pass for followed."""
    for column, heading in enumerate(table.headings):
        if asked := re.search("speed|headform|angle", heading.lower()):
            for line, cell, shot in zip(table.lines, map(str.lower, table.cells(column)), shots, strict=True):
                used = {
                    "speed": shot.speed_km_h,
                    "headform": shot.headform,
                    "angle": HEADFORMS[shot.headform].angle_deg,
                }[asked[0]]
                if cell and (as_number(cell) if is_number(cell) else cell) != used:
                    raise InputError(
                        f"{table.place}, line {line}: its {asked[0]} is not the map's, {used}. "
                        "Set --speed and --headform to match, or remove that column."
                    )


def _map_design(design: Design, points_mm: np.ndarray, job: _Job, predictor: Predictor) -> dict[str, Any]:
    wraps_mm = job.top.wrap_mm(points_mm[:, 0])
    shots = job.shots(points_mm)
    again = job.r127 and job.shot.speed_km_h > R127_KM_H
    answers = predictor.answer(points_mm, shots, may_repeat=again)
    hic15 = np.array([answer.hic15 for answer in answers])
    known, slower = np.isfinite(hic15), np.full(len(shots), np.nan)
    if not known.any():
        raise InputError(f"No point could be solved. {answers[0].note}")
    in_r127 = wraps_mm < _R127_LAST_WAD_MM + 0.5
    least, most = np.where(known, hic15, 0), np.where(known, hic15, np.inf)
    # A point's HIC at 35 km/h is taken to be no higher than at the higher speed.
    least_at_35, most_at_35 = least.copy(), most.copy()
    if again and len(high := np.flatnonzero(in_r127 & (hic15 > 1000))):
        repeated = predictor.answer(
            points_mm[high], [replace(shots[index], speed_km_h=R127_KM_H) for index in high]
        )
        slower[high] = [answer.hic15 for answer in repeated]
        least_at_35[high] = np.nan_to_num(slower[high])
        most_at_35[high] = np.where(np.isnan(slower[high]), hic15[high], slower[high])
    is_child = np.array([shot.headform == "child" for shot in shots])
    ncap = ncap_points(least, most) if job.is_test_grid and job.shot.speed_km_h == NCAP_KM_H else None
    r127 = r127_areas(least_at_35[in_r127], is_child[in_r127], most_at_35[in_r127]) if job.r127 else None
    rows = list(
        map(_row, np.nan_to_num(points_mm) @ design.turn, wraps_mm, shots, answers, slower, strict=True)
    )
    notes = list(design.notes)
    if not known.all():
        notes.append(
            f"{np.sum(~known)} points have no result, so a rating is given by its bounds: see their notes."
        )
    if not job.is_test_grid:
        notes.append("There is no rating: one needs the whole test grid, each point with its own headform.")
    return {
        "deck": str(design.files[0]) if design.files else "",
        "speed_km_h": job.shot.speed_km_h,
        "failed_points": int(np.sum(~known)),
        "colours": {colour: sum(row["colour"] == colour for row in rows) for colour in COLOURS},
        "euro_ncap": ncap,
        "c_ncap": ncap,
        "un_r127": r127,
        "points": rows,
        "notes": notes,
    }


def _row(point_mm: np.ndarray, wrap_mm: float, shot: Shot, answer: Answer, at_35: float) -> dict[str, Any]:
    return {
        **dict(zip(("x_mm", "y_mm", "z_mm"), point_mm.round(2).tolist(), strict=True)),
        "wad_mm": round(float(wrap_mm), 1),
        "headform": shot.headform,
        "hic15": _rounded(answer.hic15),
        "low": _rounded(answer.low),
        "high": _rounded(answer.high),
        "colour": COLOURS[bands(np.array(answer.hic15))] if np.isfinite(answer.hic15) else None,
        "hic15_at_35": _rounded(at_35),
        "source": answer.source,
        "note": answer.note,
    }


def _rounded(value: float) -> float | None:
    """Down, so that no value is shown in a band that it has not reached."""
    return float(np.floor(10 * value) / 10) if np.isfinite(value) else None

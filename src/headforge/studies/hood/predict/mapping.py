"""`headforge hood map`: HIC15 over a hood's test grid, and its ratings."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, claim_export, content_key
from headforge.formats.cells import as_number, is_number
from headforge.formats.tables import Table
from headforge.learning.stored import read_model
from headforge.measures.ratings import COLOURS, bands, ncap_points, r127_areas
from headforge.progress import log
from headforge.studies.hood.limits import LIMITS, mesh_error
from headforge.studies.hood.predict.points import Answer, Predictor
from headforge.studies.hood.synth.aiming import HEADFORMS, Shot
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.grid import FIRST_WAD_MM, Top
from headforge.studies.hood.synth.meshing import setting_named
from headforge.studies.hood.synth.points import onto_panel, read_point_table

NCAP_KM_H, R127_KM_H = 40, 35
_R127_LAST_WAD_MM = 2100


@dataclass(frozen=True, kw_only=True)
class _Job:
    shot: Shot
    top: Top  # of the first design, whose wrap-around distances count for both
    by_wrap: bool  # whether each point's headform follows from its wrap-around distance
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
    job = _Job(
        shot=shot,
        top=Top(design),
        by_wrap=headform is None,
        r127=r127 and not points and not headform and speed_km_h >= R127_KM_H,
    )
    meshing, surrogate, notes = setting_named(setting) if setting else None, None, [mesh_error(setting)]
    files = [str(Path(path).resolve()) for path in (points, model) if path]
    source = content_key(
        [design.paths, compare and compare.paths, files, shot.identity, job.by_wrap, job.r127]
    )
    if output:
        claim_export(Path(output), Path(output, "map.json"), source)
    if model:
        from headforge.studies.hood.predict.surrogate import Surrogate  # torch is slow to import

        surrogate = Surrogate(read_model(Path(model), "hood"))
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
    result = _map_design(design, points_mm, job, Predictor(design, meshing, surrogate))
    result["notes"] += [*design.wrap_notes, *dict.fromkeys(notes), LIMITS]
    if compare:
        other_mm = Top(compare).lift(points_mm)
        if np.isnan(other_mm).any(1).mean() > 0.5:
            raise InputError(
                "The second design lies elsewhere: most points miss it. Put both in the same axes."
            )
        result["compared"] = _map_design(compare, other_mm, job, Predictor(compare, meshing, surrogate))
    if output:
        from headforge.studies.hood.predict.map_report import write_map  # matplotlib is slow to import

        write_map(Path(output), result | {"source": source}, [design, *filter(None, [compare])])
    return result


def _points_mm(design: Design, points: PathLike | None, job: _Job) -> np.ndarray:
    if points:
        table, points_mm = read_point_table(Path(points))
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
    in_r127 = known & (wraps_mm < _R127_LAST_WAD_MM + 0.5)
    if again and len(high := np.flatnonzero(in_r127 & (hic15 > 1000))):
        repeated = predictor.answer(
            points_mm[high], [replace(shots[index], speed_km_h=R127_KM_H) for index in high]
        )
        slower[high] = [answer.hic15 for answer in repeated]
    # A point that stays within 1000 at the higher speed is taken to do so at 35 km/h.
    at_35 = np.where(np.isfinite(slower), slower, hic15)
    is_child = np.array([shot.headform == "child" for shot in shots])
    ncap = ncap_points(hic15[known]) if job.shot.speed_km_h == NCAP_KM_H else None
    rows = list(
        map(_row, np.nan_to_num(points_mm) @ design.turn, wraps_mm, shots, answers, slower, strict=True)
    )
    notes = list(design.notes)
    if not known.all():
        notes.append(f"{np.sum(~known)} points have no result, and count towards no rating: see their notes.")
    return {
        "deck": str(design.files[0]) if design.files else "",
        "speed_km_h": job.shot.speed_km_h,
        "colours": {colour: sum(row["colour"] == colour for row in rows) for colour in COLOURS},
        "euro_ncap": ncap,
        "c_ncap": ncap,
        "un_r127": r127_areas(at_35[in_r127], is_child[in_r127]) if job.r127 else None,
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

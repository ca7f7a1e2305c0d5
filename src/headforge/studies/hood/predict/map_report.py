"""A map's files: JSON, CSV, the picture and the report."""

from pathlib import Path
from typing import Any

import numpy as np

from headforge.files import write_atomically, write_json
from headforge.formats.tables import write_table
from headforge.measures.ratings import COLOURS
from headforge.reports.page import Section, Table, write_page
from headforge.studies.hood.predict.pictures import map_png
from headforge.studies.hood.synth.design import Design

_RATINGS = (
    "Euro NCAP and C-NCAP give each grid point 1, 0.75, 0.5, 0.25 or 0 by its colour, at 40 km/h. "
    "These are the hood's "
    "points only: a rating also needs those on the fenders and the windscreen. "
    "The UN R127 areas are estimated from "
    "the same grid at 35 km/h, at 0.01 m² a point. "
    "It asks for 1000 or less on two thirds of the area and on half of "
    "the child's, and for 1700 or less on the rest."
)


def write_map(folder: Path, result: dict[str, Any], designs: list[Design]) -> None:
    maps = [result, *filter(None, [result.get("compared")])]
    titles = [
        f"{letter}{Path(one['deck']).name}"
        for letter, one in zip(("A: ", "B: ") if len(maps) > 1 else ("",), maps, strict=True)
    ]
    columns = {key: [row[key] for row in result["points"]] for key in result["points"][0]}
    values = [np.array([row["hic15"] for row in one["points"]], float) for one in maps]
    if len(maps) > 1:
        columns |= {"compared_hic15": values[1].tolist(), "change": (values[1] - values[0]).tolist()}
    panels = {
        title: (
            design.structure,
            np.array([[row[f"{axis}_mm"] for axis in "xyz"] for row in one["points"]]) @ design.turn.T,
            hic15,
        )
        for title, design, one, hic15 in zip(titles, designs, maps, values, strict=True)
    }
    picture = map_png(panels)
    write_json(folder / "map.json", result)
    write_table(folder / "map.csv", list(columns.values()), headings=list(columns), missing="")
    write_atomically(folder / "map.png", picture)
    summary = Table(
        ["deck", *COLOURS, "NCAP points", "R127: m² ≤ 1000", "≤ 1700", "over", "within its limits"],
        [[title, *one["colours"].values(), *_ratings(one)] for title, one in zip(titles, maps, strict=True)],
    )
    about = [
        f"HIC15 at {result['speed_km_h']:g} km/h, from above. "
        "Grey lines are the inner panel, and blue ones hard parts."
    ]
    if len(maps) > 1:
        change = values[1] / values[0] - 1
        about.append(
            f"B is {np.nanmedian(change):+.0%} against A at the median. It is over 10% lower at "
            f"{np.sum(change < -0.1)} points, and over 10% higher at {np.sum(change > 0.1)}."
        )
    rows = [list(map(_shown, row)) for row in zip(*columns.values(), strict=True)]
    notes = [*result["notes"], *(f"B: {note}" for one in maps[1:] for note in one["notes"])]
    sections = [
        Section("Map", about, [picture]),
        Section("Ratings", [_RATINGS], tables=[summary]),
        Section("Assumptions and limits", notes),
        Section("Points", tables=[Table(list(columns), rows)]),
    ]
    write_page(folder / "report.html", "Pedestrian head impact map", sections)


def _shown(cell: Any) -> Any:
    """Cut, not rounded, so that no HIC is shown in a band that it has not reached."""
    return (str(int(cell)) if np.isfinite(cell) else "") if isinstance(cell, float) else cell or ""


def _ratings(one: dict[str, Any]) -> list[Any]:
    ncap = one["euro_ncap"]
    r127 = one["un_r127"]
    score = (
        f"{_figure(ncap, 'points', 'g')} of {ncap['of']} ({_figure(ncap, 'share', '.0%')})" if ncap else ""
    )
    if not r127:
        return [score, "", "", "", ""]
    areas = [_figure(r127, name, "g") for name in ("hic1000_m2", "hic1700_m2", "over_1700_m2")]
    verdict = {True: "yes", False: "no", None: "unknown, since points failed"}[r127["within_limits"]]
    return [score, *areas, verdict]


def _figure(rating: dict[str, Any], name: str, style: str) -> str:
    """The figure, or else its bounds."""
    return " to ".join(format(value, style) for value in rating.get(f"{name}_range", [rating[name]]))

"""`headforge hood import`: the user's own decks and results as a dataset."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from headforge.datasets.description import new_stage
from headforge.errors import InputError
from headforge.files import PathLike, as_path, content_key, file_sha256
from headforge.formats.accelerations import read_acceleration
from headforge.formats.tables import Table
from headforge.formats.units import split_heading
from headforge.jobs.recipes import Overrides, study_layers
from headforge.jobs.runner import Fields, Plan, describe_dataset, generate, stacked
from headforge.jobs.workers import Cores
from headforge.progress import progress
from headforge.studies.hood.fields import CURVE_SAMPLES, SITE_FIELDS, as_curve
from headforge.studies.hood.pulse import Pulse
from headforge.studies.hood.scenes.recipe import resolve_recipe
from headforge.studies.hood.synth.aiming import Shot, Target
from headforge.studies.hood.synth.design import Design, load_design
from headforge.studies.hood.synth.plan import SHARD_IMPACTS, VERSIONS, input_stages
from headforge.studies.hood.synth.points import onto_panel, read_point_table
from headforge.studies.hood.synth.sites import Sites
from headforge.studies.hood.synth.stages import site_fields

_TOUCH_G = 3  # a curve starts just before it first passes this
_Source = tuple[Path, Path | None, str | None]  # a deck, its roles and its units


@lru_cache(maxsize=1)
def _design(source: _Source) -> Design:
    return load_design(source[0], roles=source[1], units=source[2])


@dataclass(frozen=True)
class _Imported:
    source: _Source
    points_mm: np.ndarray
    shots: list[Shot]
    results: list[dict]

    def sites(self) -> Iterator[Sites]:
        yield _design(self.source), self.points_mm, self.shots


def import_results(
    table: PathLike, output: PathLike, *, units: str | None = None, overrides: Overrides = ()
) -> dict[str, Any]:
    """Each row has a `deck`, the point that the centreline aims at, and `hic15` or a `result` file.

    It may have `vehicle`, `roles`, `headform`, `speed` in km/h, `angle` and `node`. Paths start at the table.
    """
    path, recipe = as_path(table), resolve_recipe(study_layers("hood", overrides), "--set")
    rows, points_mm = read_point_table(path)
    places = [f"{rows.place}, line {line}" for line in rows.lines]
    decks, roles, vehicles = (_words(rows, name) for name in ("deck", "roles", "vehicle"))
    if not all(decks):
        raise InputError(f"{places[decks.index('')]} names no `deck`. Give each impact's.")
    spellings: dict[str, str] = {}  # one vehicle, spelled in two ways, must not stand in two splits
    vehicles = [
        spellings.setdefault((vehicle or deck).casefold(), vehicle or deck)
        for vehicle, deck in zip(vehicles, decks, strict=True)
    ]
    names = list(dict.fromkeys(vehicles))
    if len(names) < 3 and recipe.split.by == "vehicle":
        raise InputError(
            f"{path} has {len(names)} vehicles, and a split needs three. "
            "Add more, or use the leaky --set split.by=random."
        )
    shots, results = _shots(rows, places, recipe.friction), _results(rows, places, path.parent, units)
    rank = {name: index for index, name in enumerate(names)}
    order = sorted(range(len(places)), key=lambda row: (rank[vehicles[row]], decks[row], roles[row]))
    tasks, checksums = [], []
    _design.cache_clear()
    for (deck, role), group in progress(
        groupby(order, lambda row: (decks[row], roles[row])), "Checking decks"
    ):
        own, source = list(group), (path.parent / deck, path.parent / role if role else None, units)
        design = _design(source)
        checksums.append([file_sha256(file) for file in (*design.files, *filter(None, source[1:2]))])
        points_mm[own], target = (
            onto_panel(design, points_mm[own], [places[row] for row in own]),
            Target(design.structure, design.turn),
        )
        for row in own:
            target.along_centreline(points_mm[row], shots[row])
        for some in (own[first : first + SHARD_IMPACTS] for first in range(0, len(own), SHARD_IMPACTS)):
            tasks.append(
                _Imported(
                    source, points_mm[some], [shots[row] for row in some], [results[row] for row in some]
                )
            )

    sites = [[task.points_mm.tolist(), list(map(vars, task.shots))] for task in tasks]
    sites_key = content_key([checksums, units, sites, VERSIONS["imported"]])
    labels = [[np.asarray(value).tolist() for value in results[row].values()] for row in order]
    stages, makers = input_stages(sites_key, recipe.voxels)
    impacts = new_stage("impacts", VERSIONS["imported"], [sites_key, labels], SITE_FIELDS)
    description = describe_dataset(
        recipe, Counter(vehicles), [impacts, *stages], [len(task.shots) for task in tasks]
    )
    kept = ("study", "friction", "voxels", "split", "train")  # the rest is about generated vehicles
    description.recipe = {key: description.recipe[key] for key in kept} | {"imported": sites_key}
    plan = Plan(description=description, makers=[_store_results, *makers], tasks=tasks)
    with Cores() as cores:
        generate(plan, as_path(output), cores)
    return {"dataset": str(output), "samples": len(order), "vehicles": len(names)}


def _store_results(task: _Imported, _before: Fields, _threads: int) -> Fields:
    return stacked(list(map(site_fields, task.points_mm, task.shots, strict=True))) | stacked(task.results)


def _words(rows: Table, name: str) -> list[str]:
    return [cell.replace("\\", "/") for cell in rows.cells(rows.find(name))]


def _numbers(rows: Table, *names: str) -> np.ndarray:
    return np.full(len(rows.rows), np.nan) if (column := rows.find(*names)) is None else rows.numbers(column)


def _shots(rows: Table, places: list[str], friction: float) -> list[Shot]:
    speeds = np.nan_to_num(_numbers(rows, "speed", "speed km h", "speed kph", "speed kmh"), nan=40).tolist()
    angles = [None if np.isnan(angle) else angle for angle in _numbers(rows, "angle").tolist()]
    known = {
        rows.find(name) for name in ("speed", "speed km h", "speed kph", "speed kmh", "angle", "headform")
    }
    for column, heading in enumerate(rows.headings):
        if re.search(r"speed|veloc|angle|impactor|head ?form", heading, re.I) and (
            column not in known or "rad" in heading or split_heading(heading)[1] not in (None, "deg")
        ):
            raise InputError(
                f"{rows.place}: `{heading}` would be passed over. "
                "Name it `headform`, `speed` (km/h) or `angle` (°)."
            )
    return [
        Shot(
            headform=headform.lower() or "child", speed_km_h=speed, angle_deg=angle, friction=friction
        ).checked(place)
        for headform, speed, angle, place in zip(
            _words(rows, "headform"), speeds, angles, places, strict=True
        )
    ]


def _results(rows: Table, places: list[str], folder: Path, units: str | None) -> list[dict]:
    results = []
    for place, hic15, file, node in zip(
        places, _numbers(rows, "hic15", "hic"), _words(rows, "result"), _numbers(rows, "node"), strict=True
    ):
        curve = np.full(CURVE_SAMPLES, np.nan, np.float32)
        if file:
            read = read_acceleration(folder / file, units=units, node=None if np.isnan(node) else int(node))
            pulse = Pulse.of(read.values_m_s2, read.step_s, read.start_s)
            hic15 = pulse.hic15
            curve = as_curve(pulse, pulse.times_ms[np.argmax(pulse.resultant_g > _TOUCH_G)] - 0.2)
        if not 1 <= hic15 <= 1e6:
            raise InputError(
                f"{place} needs a `hic15` or a `result` file that gives one from 1 to 1,000,000, not "
                f"{hic15:.3g}."
            )
        results.append({"hic15": float(hic15), "acceleration": curve})
    return results

"""The user's table of cases, as blows, people and injuries."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headforge.errors import InputError
from headforge.studies.assault.fields import INJURIES, PEOPLE
from headforge.studies.assault.scenes.blows import SITES_DEG, Blow, impactor_named, lowest_site_deg, site_deg
from headforge.studies.assault.scenes.case import ADULT_YEARS, ADULTS_ONLY, pad_of
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.scenes.speeds import (
    FLOOR_KG,
    SEVERITIES_M_S,
    speed_after_falling,
    speed_by_severity,
)
from headforge.studies.assault.synth.case_columns import CaseColumns

_ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), 1.0) | dict.fromkeys(("no", "n", "false", "0"), 0.0)
_SEXES = {"female": 0.0, "f": 0.0, "male": 1.0, "m": 1.0}


@dataclass(frozen=True)
class Cases:
    blows: list[Blow]
    people: np.ndarray  # (case, PEOPLE), with NaN for what is unknown
    injuries: np.ndarray  # (case, INJURIES), likewise
    stated: dict[str, int]  # how many cases fill each column that was read
    ignored_columns: list[int]


def read_case_table(path: Path, recipe: Recipe) -> Cases:
    columns = CaseColumns(path)
    if "victim_age" not in columns.places:
        raise InputError(f"{path} needs a column `victim_age`. {ADULTS_ONLY}.")
    people = np.column_stack(
        [columns.coded(name, _SEXES) if name.endswith("sex") else columns.numbers(name) for name in PEOPLE]
    )
    columns.refuse(
        people[:, 0] < ADULT_YEARS, f"the victim is under {ADULT_YEARS}. {ADULTS_ONLY}: remove that row"
    )
    seen: dict[str, int] = {}
    repeats = [
        bool(name) and seen.setdefault(name, row) != row for row, name in enumerate(columns.words("case"))
    ]
    columns.refuse(
        np.array(repeats),
        "an earlier row has the same case, which would leak between folds. Keep one blow a case",
    )
    blows = _blows(columns, recipe, people)
    injuries = np.column_stack([columns.coded(name, _ANSWERS) for name in INJURIES])
    if np.isnan(injuries).all():
        raise InputError(f"{path} has no injuries. Give it one of the columns {', '.join(INJURIES)}.")
    stated = {name: sum(map(bool, columns.words(name))) for name in columns.places}
    return Cases(blows, people, injuries, stated, columns.ignored)


def _blows(columns: CaseColumns, recipe: Recipe, people: np.ndarray) -> list[Blow]:
    kinds = columns.read(
        "impactor",
        lambda word: word if word == "floor" else impactor_named(word, recipe),
        f"one of floor, {', '.join(recipe.impactors)}",
    )
    columns.refuse(
        np.array([kind is None for kind in kinds]),
        "it has no impactor. Give one, or remove a row of totals or notes",
    )
    on_floor, fall_m = np.array(kinds) == "floor", columns.numbers("fall_height_m")
    columns.refuse(~on_floor & np.isfinite(fall_m), "only the impactor `floor` takes a fall height")
    soft = np.array(
        [bool(pad) for pad in columns.read("surface", pad_of, "a surface in scenes/surfaces.yaml")]
    )
    columns.refuse(
        on_floor & (soft | np.isfinite(columns.numbers("mass_kg"))),
        "the first layer knows only a rigid floor, which takes no mass. Remove that row",
    )
    severities = columns.read(
        "severity", {name: name for name in SEVERITIES_M_S}.__getitem__, "low, medium or heavy"
    )
    by_rule = [
        speed_after_falling(height) if fell else speed_by_severity(severity, *own[6:]) if severity else np.nan
        for fell, height, severity, own in zip(on_floor, fall_m, severities, people, strict=True)
    ]
    speeds = columns.numbers("speed_m_s", np.array(by_rule))
    columns.refuse(np.isnan(speeds), "give its speed_m_s or its severity, or for a floor its fall_height_m")
    sites = np.array(
        [
            site or (np.nan, np.nan)
            for site in columns.read("site", site_deg, f"one of {', '.join(SITES_DEG)}")
        ]
    )
    azimuths = columns.numbers("azimuth_deg", sites[:, 0])
    elevations = columns.numbers("elevation_deg", sites[:, 1])
    columns.refuse(np.isnan(azimuths + elevations), "give its site, or its azimuth_deg and elevation_deg")
    columns.refuse(
        elevations < np.array(list(map(lowest_site_deg, azimuths))),
        "that site is on the neck, which is not modelled",
    )
    names = [impactor_named("plate", recipe) if kind == "floor" else str(kind) for kind in kinds]
    masses = np.where(
        on_floor,
        FLOOR_KG,
        columns.numbers("mass_kg", np.array([recipe.impactors[name].mass_kg for name in names])),
    )
    angles = [columns.numbers(name, getattr(Blow, name)) for name in ("tilt_deg", "heading_deg", "roll_deg")]
    return list(
        map(
            Blow.from_numbers,
            names,
            np.column_stack([speeds, masses, azimuths, elevations, *angles]),
            strict=True,
        )
    )

"""`assault simulate`: one blow, by the solver."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from headforge import __version__
from headforge.errors import InputError
from headforge.files import PathLike, optional_path, write_json
from headforge.formats.tables import write_table
from headforge.jobs.recipes import Overrides, Settings, study_layers, validate
from headforge.measures.criteria import GRAVITY_M_S2
from headforge.measures.risk import fracture_force_n
from headforge.outputs import claim_folder, describe_job
from headforge.physics.solid.solver import DivergedError
from headforge.studies.assault.fields import by_name
from headforge.studies.assault.limits import LIMITS, unconverged
from headforge.studies.assault.scenes.blows import Blow, impactor_named, lowest_site_deg, site_deg
from headforge.studies.assault.scenes.case import Angle
from headforge.studies.assault.scenes.recipe import Elevation, Mass, Recipe, Speed, Tilt, resolve_recipe
from headforge.studies.assault.synth.impact import Impact, strike
from headforge.studies.assault.synth.kinematics import FRAME_S, Recording
from headforge.studies.assault.synth.plan import VERSIONS


class _Options(Settings):
    speed_m_s: Speed
    mass_kg: Mass
    azimuth_deg: Angle
    elevation_deg: Elevation
    tilt_deg: Tilt
    heading_deg: Angle
    roll_deg: Angle


def simulate(
    impactor: str,
    site: str | tuple[float, float],
    speed_m_s: float,
    output: PathLike | None = None,
    *,
    mass_kg: float | None = None,
    tilt_deg: float = 0,
    heading_deg: float = 0,
    roll_deg: float = 90,
    neck: str | None = None,
    overrides: Overrides = (),
) -> dict[str, Any]:
    """`site` is a name, or an azimuth and an elevation. With `output`, write a report there."""
    layers = [*study_layers("assault", overrides), (Path(), {"neck": neck} if neck else {})]
    recipe = resolve_recipe(layers, "--set or --neck")
    impactor, (azimuth_deg, elevation_deg) = impactor_named(impactor, recipe), _site_of(site)
    numbers = {
        "speed_m_s": speed_m_s,
        "mass_kg": recipe.impactors[impactor].mass_kg if mass_kg is None else mass_kg,
        "azimuth_deg": azimuth_deg,
        "elevation_deg": elevation_deg,
        "tilt_deg": tilt_deg,
        "heading_deg": heading_deg,
        "roll_deg": roll_deg,
    }
    blow = Blow(impactor=impactor, **validate(_Options, numbers, "The blow").model_dump())
    if blow.elevation_deg < lowest_site_deg(blow.azimuth_deg):
        raise InputError(
            "That site is on the neck. "
            f"Give an elevation of {lowest_site_deg(blow.azimuth_deg):.0f}° or more."
        )
    inputs = {"blow": asdict(blow), **solver_inputs(recipe)}
    folder = optional_path(output)
    with claim_folder(folder, describe_job("assault simulate", inputs)):
        impact = solve(recipe, blow)
        result = _summarise(recipe, blow, impact)
        if folder:
            from headforge.studies.assault.predict.pictures import (
                write_impact,  # matplotlib is slow to import
            )

            write_json(folder / "impact.json", result | {"physics": recipe.physics(), "version": __version__})
            _write_recording(folder / "kinematics.csv", impact.recording)
            write_impact(folder, recipe, blow, impact, result)
    return result


def solver_inputs(recipe: Recipe) -> dict[str, Any]:
    """The head, neck and impactors as inputs of a job."""
    return {"physics": recipe.physics(), "version of the solver": VERSIONS["impacts"]}


def _summarise(recipe: Recipe, blow: Blow, impact: Impact) -> dict[str, Any]:
    loads = by_name(impact.outputs.tolist())
    return loads.pop("head") | {
        "past_fracture": bool(is_past_fracture(impact.outputs)),
        "loads": loads,
        "limits": LIMITS,
        "not_converged": unconverged(recipe.impactors[blow.impactor], recipe.head.voxel_mm),
        "energy_error": impact.energy_error,
        "momentum_error": impact.momentum_error,
        "blow": asdict(blow) | {"neck": recipe.neck},
    }


def solve(recipe: Recipe, blow: Blow) -> Impact:
    try:
        return strike(recipe, blow)
    except DivergedError:
        raise InputError(
            f"A blow by the {blow.impactor} at {blow.speed_m_s:.1f} m/s fails the solver's audit, "
            "even with a small time step. Check its speed and mass."
        ) from None


def is_past_fracture(outputs: np.ndarray) -> np.ndarray:
    head = by_name(outputs.T)["head"]
    return head["peak_force_n"] > fracture_force_n(head["contact_area_mm2"])


def _site_of(site: str | tuple[float, float]) -> tuple:
    if not isinstance(site, str):
        return tuple(site)
    return tuple(site.split(",")) if site.count(",") == 1 else site_deg(site)


def _write_recording(path: Path, recording: Recording) -> None:
    columns = {
        "time_ms": 1000 * FRAME_S * (np.arange(len(recording.force_n)) + 0.5),
        "force_n": recording.force_n,
        "area_mm2": 1e6 * recording.area_m2,
    }
    for name, vectors in (
        ("lin_acc_{}_g", recording.acceleration_m_s2 / GRAVITY_M_S2),
        ("ang_vel_{}_rad_s", recording.spin_rad_s),
    ):
        columns |= dict(zip(map(name.format, "xyz"), vectors.T, strict=True))
    write_table(path, [column.tolist() for column in columns.values()], headings=list(columns))

"""`headforge hood impact`: one impact, with its curve and an animation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headforge.errors import InputError
from headforge.files import PathLike, optional_path, write_atomically, write_json
from headforge.formats.tables import write_table
from headforge.outputs import claim_folder, describe_job
from headforge.progress import log
from headforge.reports.page import Section, Table, write_page
from headforge.studies.hood.limits import LIMITS, mesh_error
from headforge.studies.hood.predict.pictures import animation_gif, curve_png
from headforge.studies.hood.synth.aiming import Launch, Shot, Target
from headforge.studies.hood.synth.design import Design
from headforge.studies.hood.synth.impact import MOST_ENERGY_ERROR, Impact, solve
from headforge.studies.hood.synth.meshing import setting_named
from headforge.studies.hood.synth.plan import VERSIONS

_LEAST_MS, _FRAME_MS = 20, 0.6


def strike_hood(
    design: Design,
    at_mm: Sequence[float],
    output: PathLike | None = None,
    *,
    headform: str = "child",
    speed_km_h: float = 40,
    angle_deg: float | None = None,
    friction: float = 0.3,
    setting: str | None = None,
) -> dict[str, Any]:
    """The headform first touches `at_mm`, in the deck's axes. With no `setting`, it is solved as meshed."""
    shot = Shot(headform=headform, speed_km_h=speed_km_h, angle_deg=angle_deg, friction=friction).checked(
        "The impact"
    )
    meshing = setting_named(setting) if setting else None
    launch = Target(design.structure, design.turn).first_touching(design.turn @ np.array(at_mm, float), shot)
    for note in design.notes:
        log.info("%s", note)
    inputs = design.as_inputs() | {
        "point (mm)": list(map(float, at_mm)),
        "impact": vars(shot),
        "setting": setting or "as meshed",
        "version of the solver": VERSIONS["impacts"],
    }
    folder = optional_path(output)
    with claim_folder(folder, describe_job("hood impact", inputs)):
        impact = solve(
            design.structure, launch, meshing, least_ms=_LEAST_MS, frame_ms=_FRAME_MS if folder else 0
        )
        result = _summarise(design, shot, launch, impact, setting)
        if folder:
            _write_files(folder, design, impact, result | {"inputs": inputs})
    return result


def _summarise(
    design: Design, shot: Shot, launch: Launch, impact: Impact, setting: str | None
) -> dict[str, Any]:
    if not impact.sound:
        raise InputError(
            "The impact fails its energy audit: "
            f"it is off by over {MOST_ENERGY_ERROR:.0%}, even with shorter steps. "
            "Look for parts that cross one another, and for collapsed shells."
        )
    return impact.pulse.summary() | {
        "headform": shot.headform,
        "speed_km_h": shot.speed_km_h,
        "angle_deg": round(float(np.degrees(np.arcsin(-shot.direction[2]))), 6),
        "first_contact_mm": (launch.contact_mm @ design.turn).round(2).tolist(),
        "shells": int(np.sum(~impact.structure.has_role("rigid"))),
        "step_us": round(1000 * impact.step_ms, 4),
        "added_mass": impact.added_mass,
        "energy_error": impact.energy_error,
        "energy_j": impact.energies_j,
        "notes": [*design.notes, mesh_error(setting), LIMITS],
    }


def _write_files(folder: Path, design: Design, impact: Impact, result: dict[str, Any]) -> None:
    pulse = impact.pulse
    gif = animation_gif(impact, _FRAME_MS)
    write_json(folder / "impact.json", result)
    columns = [pulse.times_ms, *(pulse.acceleration_g @ design.turn).T]
    write_table(
        folder / "acceleration.csv",
        [column.tolist() for column in columns],
        headings=["time_ms", "ax_g", "ay_g", "az_g"],
    )
    write_atomically(folder / "animation.gif", gif)
    _write_report(folder / "report.html", result, curve_png(pulse), gif)


def _write_report(path: Path, result: dict[str, Any], curve: bytes, animation: bytes) -> None:
    headline = (
        "HIC15 is {whole} ({colour}), and the peak {peak_g:.0f} g. "
        "The {headform} headform strikes at {speed_km_h:g} km/h "
        "and {angle_deg:g}°, first at {first_contact_mm} mm."
    )
    audit = (
        "At the end, in joules. "
        "Their sum strayed from the headform's first energy by {energy_error:.2%} at most. "
        "The {shells:,} shells took steps of {step_us:.2f} µs, for which scaling added {added_mass:.2%} to "
        "their mass."
    )
    energies = Table(list(result["energy_j"]), [list(result["energy_j"].values())])
    sections = [
        Section("Result", [headline.format(whole=int(result["hic15"]), **result)], [curve]),
        Section("Sections through the headform", gifs=[animation]),
        Section("Energy audit", [audit.format(**result)], tables=[energies]),
        Section("Assumptions and limits", result["notes"]),
    ]
    write_page(path, "Headform impact", sections)

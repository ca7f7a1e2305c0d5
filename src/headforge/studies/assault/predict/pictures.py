"""The report of one blow."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from headforge.files import write_atomically
from headforge.measures.criteria import GRAVITY_M_S2
from headforge.physics.solid.survey import VON_MISES
from headforge.reports.page import Section, Table, write_page
from headforge.reports.plots import as_png
from headforge.studies.assault.fields import KINEMATICS
from headforge.studies.assault.limits import LIMITS, MESH_NOTE, PAST_FRACTURE
from headforge.studies.assault.predict.tables import LOADS_NOTE, TITLES, loads_table, rough
from headforge.studies.assault.scenes.blows import Blow
from headforge.studies.assault.scenes.recipe import Recipe
from headforge.studies.assault.synth.head import WholeHead, build_head
from headforge.studies.assault.synth.impact import Impact
from headforge.studies.assault.synth.kinematics import FRAME_S
from headforge.studies.assault.synth.launch import launch

_CUTS = ((1, "sagittal; forward is right"), (0, "coronal; left is right"), (2, "axial; forward is right"))


def write_impact(folder: Path, recipe: Recipe, blow: Blow, impact: Impact, result: dict[str, Any]) -> None:
    marked, warning = result["not_converged"], [PAST_FRACTURE] * result["past_fracture"]
    write_atomically(folder / "impact.png", picture := draw_impact(recipe, blow, impact))
    about = (
        f"{blow.impactor.replace('_', ' ').capitalize()} of {blow.mass_kg:g} kg at {blow.speed_m_s:g} "
        f"m/s, at azimuth {blow.azimuth_deg:g}° "
        f"and elevation {blow.elevation_deg:g}°, tilted by {blow.tilt_deg:g}°, with the {recipe.neck} neck."
    )
    audit = f"Energy balances to {impact.energy_error:.2%}, and momentum to {impact.momentum_error:.2%}."
    head = Table(
        ["", "peak"], [[TITLES[name], rough(result[name]) + "†" * (name in marked)] for name in KINEMATICS]
    )
    sections = [
        Section("The blow", [about, *warning, LIMITS], [picture]),
        Section("The head's motion", tables=[head]),
        Section(
            "Tissue loads" + " (invalid)" * len(warning),
            [LOADS_NOTE, MESH_NOTE],
            tables=[loads_table(result["loads"], marked, rough)],
        ),
        Section("The simulation", [f"{recipe.head.voxel_mm:g} mm voxels. {audit}"]),
    ]
    write_page(folder / "report.html", "A blow to the head", sections)


def draw_impact(recipe: Recipe, blow: Blow, impact: Impact) -> bytes:
    head, figure = build_head(recipe.head, recipe.necks[recipe.neck]), Figure((12, 9.5), layout="constrained")
    start, rows = launch(recipe, head, blow), figure.subplots(3, 3, height_ratios=[3, 3, 2])
    arrow_mm = 1000 * start.aim_m, 45 * start.velocity_m_s / blow.speed_m_s
    pressure_kpa, stress_kpa = impact.pressure_pa / 1000, impact.peaks[VON_MISES] / 1000
    top, most = (np.quantile(np.abs(values[head.in_cavity]), 0.995) for values in (pressure_kpa, stress_kpa))
    _draw_cuts(
        rows[0],
        head,
        pressure_kpa,
        arrow_mm,
        "pressure at the peak force, kPa",
        cmap="RdBu_r",
        vmin=-top,
        vmax=top,
    )
    _draw_cuts(
        rows[1], head, stress_kpa, arrow_mm, "peak von Mises stress, kPa", cmap="inferno", vmin=0, vmax=most
    )
    recording = impact.recording
    curves = {
        TITLES["peak_force_n"]: recording.force_n,
        TITLES["peak_linear_g"]: np.linalg.norm(recording.acceleration_m_s2, axis=1) / GRAVITY_M_S2,
        TITLES["peak_rotational_rad_s"]: np.linalg.norm(recording.spin_rad_s, axis=1),
    }
    for axis, (name, values) in zip(rows[2], curves.items(), strict=True):
        axis.plot(1000 * FRAME_S * (np.arange(len(values)) + 0.5), values)
        axis.set(xlabel="ms", ylabel=name)
    return as_png(figure)


def _draw_cuts(
    axes: np.ndarray, head: WholeHead, values: np.ndarray, arrow_mm: tuple, label: str, **colours: Any
) -> None:
    """Through the brain. The arrow is the blow, seen from that side."""
    mesh = head.target.body.mesh
    around, inside = (
        mesh.volume(own, outside=np.nan) for own in (head.bone, np.where(head.in_cavity, values, np.nan))
    )
    ends_mm = np.c_[mesh.corner_mm, mesh.corner_mm + mesh.voxel_mm * np.array(mesh.mask.shape)]
    for axis, (across, title) in zip(axes, _CUTS, strict=True):
        layer = int((10 - head.centre_mm[across] - ends_mm[across, 0]) / mesh.voxel_mm)
        (tip, length) = np.delete(arrow_mm, across, 1)
        placing = {
            "origin": "lower",
            "extent": np.delete(ends_mm, across, 0).ravel(),
            "interpolation": "nearest",
        }
        axis.imshow(around.take(layer, across).T, "Greys", vmin=-0.25, vmax=1.8, **placing)
        shown = axis.imshow(inside.take(layer, across).T, **placing, **colours)
        axis.arrow(*(tip - length), *length, width=3, color="tab:green", length_includes_head=True)
        axis.set(xlim=(-150, 150), ylim=(-130, 130), xticks=[], yticks=[], frame_on=False, xlabel=title)
    axes[0].figure.colorbar(shown, ax=axes, label=label, shrink=0.85)
